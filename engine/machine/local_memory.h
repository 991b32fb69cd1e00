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

// Made once and reused from launch to launch, since first touching a page costs more than filling it.
class LocalMemory {
public:
    // What a compiled monitor keeps about a memory.
    struct Notes {
        virtual ~Notes() = default;
    };

    const std::string space;
    const int64_t size;
    uint8_t* data;
    uint8_t* valid;       // one byte for each: 1 if it is initialised
    uint32_t* tags;       // for bytes that are not valid: where their data came from, or 0 if nothing has written them
    int64_t poisoned = 0; // bytes from here on have not been looked at in this launch
    int64_t tagged = 0;   // all tags from here on are 0
    int64_t top = 0;      // of the allocations
    nb::list buffers;
    Taint taint;
    nb::dict notes; // what Python's monitors keep about it
    std::unique_ptr<Notes> in_flight;

    LocalMemory(const char* space, int64_t size) : space(space), size(size)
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
        std::memset(valid, 0, poisoned);
        std::fill_n(tags, tagged, 0);
        top = poisoned = tagged = 0;
        buffers = nb::list(), notes = nb::dict(), taint = {};
        in_flight.reset();
    }

    void poison_up_to(int64_t end)
    {
        end = std::min(aligned(end, BLOCK), size);
        if (end > poisoned) std::memset(data + poisoned, POISON_BYTE, end - poisoned), poisoned = end;
    }

    bool is_valid(int64_t start, int64_t bytes) const { return !std::memchr(valid + start, 0, bytes); }

private:
    size_t mapped() const { return aligned(size, BLOCK) * (2 + sizeof *tags); }
};

} // namespace engine
