// Private pages at a C++ kernel's own addresses, where the compiled code makes its loads and stores.
// All of a rank's cores share them.
#pragma once

#include "objects.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <unordered_set>

namespace engine {

class Scratch {
public:
    static Scratch& of_process()
    {
        static auto& only = *new Scratch;
        return only;
    }

    // The bytes at `address` itself, in this process.
    uint8_t* at(uint64_t address, uint64_t size)
    {
        for (uint64_t page = address / page_bytes_; page <= (address + std::max<uint64_t>(size, 1) - 1) / page_bytes_;
             page++) {
            if (!pages_.count(page)) map(page);
        }
        return reinterpret_cast<uint8_t*>(address);
    }

    size_t pages() const { return pages_.size(); }

    void set_usable(bool is_usable) const
    {
        for (const uint64_t page : pages_)
            mprotect(start_of(page), page_bytes_, is_usable ? PROT_READ | PROT_WRITE : PROT_NONE);
    }

    void unmap_all()
    {
        for (const uint64_t page : pages_) munmap(start_of(page), page_bytes_);
        pages_.clear();
    }

private:
    void* start_of(uint64_t page) const { return reinterpret_cast<void*>(page * page_bytes_); }

    void map(uint64_t page)
    {
        const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;
        if (mmap(start_of(page), page_bytes_, PROT_READ | PROT_WRITE, flags, -1, 0) != start_of(page)) {
            const bool is_short_of_memory = errno == ENOMEM;
            raise(IMPORTED("frontends.cpp.scratch", "cannot_map")(page * page_bytes_, is_short_of_memory));
        }
        pages_.insert(page);
    }

    const uint64_t page_bytes_ = sysconf(_SC_PAGESIZE);
    std::unordered_set<uint64_t> pages_;
};

} // namespace engine
