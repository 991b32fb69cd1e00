// One core-local memory (UB, L1, L0A, ...): its bytes, which of them are uninitialised, and its allocations.
#pragma once

#include "machine/taint.h"
#include "memory/poison.h"

#include <sys/mman.h>

#include <cstring>
#include <memory>
#include <string>

namespace engine {

constexpr int64_t BLOCK = 32;

inline int64_t aligned(int64_t value, int64_t unit) { return (value + unit - 1) / unit * unit; }

// Made once and reused from launch to launch, since first touching a page costs more than filling it. Kernels allocate
// far more than they use, so a page gets its poison only when it is first looked at.
class LocalMemory {
public:
    // What a compiled monitor keeps about a memory.
    struct Notes {
        virtual ~Notes() = default;
    };

    const std::string space;
    const int64_t size, usable; // the rest is reserved
    const int64_t alignment;    // of an allocation
    uint8_t* data;
    uint8_t* valid;      // one byte for each: 1 if it is initialised
    uint32_t* tags;      // for bytes that are not valid: where their data came from, or 0 if nothing has written them
    int64_t touched = 0; // no page from here on has been looked at in this launch
    int64_t top = 0;     // of the allocations
    nb::list buffers;
    Taint taint;
    nb::dict notes; // what Python's monitors keep about it
    std::unique_ptr<Notes> in_flight;

    LocalMemory(const char* space, int64_t size, int64_t usable, int64_t alignment)
        : space(space),
          size(size),
          usable(usable),
          alignment(std::max<int64_t>(alignment, 1)),
          pages_(aligned(size, PAGE) / PAGE),
          valid_blocks_(aligned(size, BLOCK) / BLOCK)
    {
        void* pages = mmap(nullptr, mapped(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (pages == MAP_FAILED) throw std::bad_alloc();
        data = static_cast<uint8_t*>(pages), valid = data + aligned(size, BLOCK);
        tags = reinterpret_cast<uint32_t*>(valid + aligned(size, BLOCK));
    }
    LocalMemory(const LocalMemory&) = delete;
    ~LocalMemory() { munmap(data, mapped()); }

    void reset()
    {
        for (int64_t at = 0; at < touched; at += PAGE) {
            const Page state = std::exchange(pages_[at / PAGE], UNTOUCHED);
            if (state != UNTOUCHED) std::memset(valid + at, 0, std::min(PAGE, size - at));
            if (state == TAGGED) std::fill_n(tags + at, std::min(PAGE, size - at), 0);
        }
        std::fill_n(valid_blocks_.begin(), aligned(touched, BLOCK) / BLOCK, 0);
        top = touched = 0;
        buffers = nb::list(), notes = nb::dict(), taint = {};
        in_flight.reset();
    }

    // Every access to the bytes [start, end) begins here.
    uint8_t* bytes(int64_t start, int64_t end)
    {
        if (start < 0 || end < start || end > size) throw nb::index_error("these bytes lie outside their memory");
        for (int64_t page = start / PAGE; page * PAGE < end; page++) {
            if (pages_[page] != UNTOUCHED) continue;
            const int64_t high = std::min((page + 1) * PAGE, size);
            std::memset(data + page * PAGE, POISON_BYTE, high - page * PAGE);
            pages_[page] = POISONED, touched = std::max(touched, high);
        }
        return data + start;
    }

    // These three come after `bytes`.
    void note_tags(int64_t start, int64_t end)
    {
        for (int64_t page = start / PAGE; page * PAGE < end; page++) pages_[page] = TAGGED;
        std::fill(valid_blocks_.begin() + start / BLOCK, valid_blocks_.begin() + aligned(end, BLOCK) / BLOCK, 0);
    }

    void make_valid(int64_t start, int64_t bytes)
    {
        if (are_blocks_valid(start, bytes)) return;
        std::memset(valid + start, 1, bytes);
        const int64_t first = aligned(start, BLOCK) / BLOCK;
        std::fill_n(valid_blocks_.begin() + first, (start + bytes) / BLOCK - first, 1);
    }

    bool is_valid(int64_t start, int64_t bytes) const
    {
        return are_blocks_valid(start, bytes) || !std::memchr(valid + start, 0, bytes);
    }

private:
    static constexpr int64_t PAGE = 4096;
    enum Page : uint8_t { UNTOUCHED, POISONED, TAGGED };

    size_t mapped() const { return aligned(size, BLOCK) * (2 + sizeof *tags); }

    bool are_blocks_valid(int64_t start, int64_t bytes) const
    {
        const int64_t first = start / BLOCK;
        return !std::memchr(valid_blocks_.data() + first, 0, aligned(start + bytes, BLOCK) / BLOCK - first);
    }

    std::vector<Page> pages_;
    std::vector<uint8_t> valid_blocks_; // 1 if a whole block is known to be valid, which spares a look at its bytes
};

} // namespace engine
