// The blocks that a program's host code has from `malloc` and `new`. It is a part of host_runtime.cpp.
//
// A margin of known bytes follows each block. So a short overrun harms nothing, and shows when the block is freed.
#pragma once

#include <malloc.h>

#include <map>
#include <mutex>

extern "C" {
void *__real_malloc(size_t), *__real_calloc(size_t, size_t), *__real_realloc(void*, size_t), __real_free(void*);
void *__real__Znwm(size_t), *__real__Znam(size_t), __real__ZdlPv(void*), __real__ZdaPv(void*);
ssize_t __real_getdelim(char**, size_t*, int, FILE*);
}

namespace {

constexpr size_t MARGIN_BYTES = 64;
constexpr char MARGIN_BYTE = '\xA5';

struct Block {
    size_t size, usable; // a library may have freed it, and the address may be another block's by now
};

template <typename T>
struct Unrecorded {
    using value_type = T;
    Unrecorded() = default;
    template <typename Other>
    Unrecorded(const Unrecorded<Other>&) {}
    T* allocate(size_t count) { return static_cast<T*>(__real_malloc(count * sizeof(T))); }
    void deallocate(T* nodes, size_t) { __real_free(nodes); }
};

// Never destroyed, since the program's own destructors still free blocks.
auto& blocks()
{
    using Blocks = std::map<char*, Block, std::less<>, Unrecorded<std::pair<char* const, Block>>>;
    static Blocks* all = new (__real_malloc(sizeof(Blocks))) Blocks;
    return *all;
}

std::mutex blocks_in_use;

size_t with_margin(size_t size) { return size + MARGIN_BYTES < size ? size : size + MARGIN_BYTES; }

void* record(void* address, size_t size)
{
    char* start = static_cast<char*>(address);
    if (!start) return start;
    for (size_t i = 0; i < MARGIN_BYTES; i++) static_cast<volatile char*>(start)[size + i] = MARGIN_BYTE;
    const std::lock_guard lock(blocks_in_use);
    const auto next = blocks().erase(blocks().lower_bound(start), blocks().lower_bound(start + with_margin(size)));
    blocks().insert(next, {start, {size, malloc_usable_size(start)}});
    return start;
}

void* forget(void* address)
{
    char* start = static_cast<char*>(address);
    std::unique_lock lock(blocks_in_use);
    const auto found = blocks().find(start);
    if (found == blocks().end()) return start;
    const Block block = found->second;
    blocks().erase(found);
    lock.unlock();
    for (size_t at = block.size; block.usable == malloc_usable_size(start) && at < with_margin(block.size); at++) {
        if (start[at] != MARGIN_BYTE && !mailbox.is_stopping) tell("overrun", nullptr, block.size, at);
    }
    return start;
}

} // namespace

// The start and the size of the block that has this address, or has it in its margin.
EXPORTED bool commsim_block_at(char* address, size_t* found)
{
    const std::lock_guard lock(blocks_in_use);
    auto block = blocks().upper_bound(address);
    if (block == blocks().begin()) return false;
    --block;
    found[0] = reinterpret_cast<size_t>(block->first), found[1] = block->second.size;
    return address < block->first + with_margin(found[1]);
}

// Those of its blocks and of its global variables. Another thread may have been stopped while it had the lock.
EXPORTED size_t commsim_bytes_held()
{
    size_t bytes = _end - _etext;
    if (const std::unique_lock lock{blocks_in_use, std::try_to_lock}) {
        for (const auto& each : blocks()) bytes += each.second.size;
    }
    return bytes;
}

extern "C" {

void* __wrap_malloc(size_t size) { return record(__real_malloc(with_margin(size)), size); }
void* __wrap_realloc(void* old, size_t size) { return record(__real_realloc(forget(old), with_margin(size)), size); }
void __wrap_free(void* start) { __real_free(forget(start)); }

void* __wrap_calloc(size_t count, size_t each)
{
    size_t size;
    return __builtin_mul_overflow(count, each, &size) ? nullptr : record(__real_calloc(with_margin(size), 1), size);
}

// `new`, `new[]`, and each `delete` with and without a size.
void* __wrap__Znwm(size_t size) { return record(__real__Znwm(with_margin(size)), size); }
void* __wrap__Znam(size_t size) { return record(__real__Znam(with_margin(size)), size); }
void __wrap__ZdlPv(void* start) { __real__ZdlPv(forget(start)); }
void __wrap__ZdlPvm(void* start) { __real__ZdlPv(forget(start)); }
void __wrap__ZdaPv(void* start) { __real__ZdaPv(forget(start)); }
void __wrap__ZdaPvm(void* start) { __real__ZdaPv(forget(start)); }

// These enlarge the caller's block.
ssize_t __wrap_getdelim(char** line, size_t* size, int end, FILE* file)
{
    return forget(*line), __real_getdelim(line, size, end, file);
}
ssize_t __wrap_getline(char** line, size_t* size, FILE* file) { return __wrap_getdelim(line, size, '\n', file); }

} // extern "C"
