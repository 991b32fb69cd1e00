// The hooks that -fsanitize and -fsanitize-coverage compile into a kernel. Each comes before what it announces.
#pragma once

#include "threads/threads.h"

#define CALLER __builtin_return_address(0)

// <iostream> names this function to demand the compiler's own C++ library, but Python may have loaded an older one.
namespace std {
void ios_base_library_init() {}
} // namespace std

extern "C" {

uint32_t commsim_frame() { return running ? running->frame : 0; }

void __tsan_init() {}
void __tsan_vptr_update(void*, void*) {}

// These three run a hundred times for each instruction, so each reads `running` once.
void __tsan_func_entry(const void* from)
{
    Core* const core = running;
    if (!core) return;
    const char* here = static_cast<const char*>(__builtin_frame_address(0));
    if (here < core->deepest) core->deepest = here;
    if (core->depth++) core->frame = frame_at(core->frame, from);
    if (core->thread) core->last_step = left_frame = nullptr;
    if (core->depth > commsim::MOST_DEPTH) trap(commsim::Trap::RECURSION, CALLER);
}

void __tsan_func_exit()
{
    Core* const core = running;
    if (!core) return;
    if (core->depth == core->vector_function_depth) commsim_end_vector_function(CALLER);
    if (core->thread) {
        core->last_step = __ehdr_start + frames[core->frame].return_offset;
        left_frame = __builtin_frame_address(0);
    }
    if (--core->depth) core->frame = frames[core->frame].caller;
}

void __sanitizer_cov_trace_pc()
{
    Core* const core = running;
    if (!core) return;
    progress = progress + 1;
    if (core->thread) {
        if (__builtin_frame_address(0) <= left_frame) return;
        if (CALLER <= core->last_step) turn();
        running->last_step = CALLER;
        return;
    }
    core->last_step = CALLER;
    if (++core->steps % commsim::STEPS_PER_REPORT == 0) tell(Call::steps, CALLER);
}

// A wait hides the value that it waits for, but must compare something with it.
#define COMPARISON(size, type)                                                                                \
    void __sanitizer_cov_trace_cmp##size(type a, type b) { compare(a, b); }                                   \
    void __sanitizer_cov_trace_const_cmp##size(type a, type b) { compare(a, b); }
COMPARISON(1, int8_t)
COMPARISON(2, int16_t)
COMPARISON(4, int32_t)
COMPARISON(8, int64_t)
void __sanitizer_cov_trace_cmpf(float a, float b) { compare(whole(a), whole(b)); }
void __sanitizer_cov_trace_cmpd(double a, double b) { compare(whole(a), whole(b)); }
void __sanitizer_cov_trace_switch(uint64_t value, uint64_t* cases)
{
    for (uint64_t i = 0; i < cases[0]; i++) compare(value, cases[2 + i]);
}

#define HOOKS(size, kind)                                                                                     \
    void __tsan_read##size(void* address) { access(Call::load, CALLER, address, size, kind); }                \
    void __tsan_write##size(void* address) { access(Call::store, CALLER, address, size, kind); }              \
    void __tsan_volatile_write##size(void* address) { access(Call::store, CALLER, address, size, kind); }     \
    void __tsan_volatile_read##size(void* address)                                                            \
    {                                                                                                         \
        access(Call::load, CALLER, address, size, kind == Access::WORD ? Access::VOLATILE : kind);            \
    }
HOOKS(1, Access::WORD)
HOOKS(2, Access::WORD)
HOOKS(4, Access::WORD)
HOOKS(8, Access::WORD)
HOOKS(16, Access::BYTES)

void __tsan_read_range(void* address, size_t size) { access(Call::load, CALLER, address, size); }
void __tsan_write_range(void* address, size_t size) { access(Call::store, CALLER, address, size); }

void __ubsan_handle_divrem_overflow_abort() { trap(commsim::Trap::DIVISION, CALLER); }
void __ubsan_handle_out_of_bounds_abort(void*, int64_t index) { trap(commsim::Trap::ARRAY_INDEX, CALLER, index); }
void __ubsan_handle_missing_return() { trap(commsim::Trap::NO_RETURN, CALLER); }
void __ubsan_handle_builtin_unreachable() { trap(commsim::Trap::ABORT, CALLER); }

// The kernel's calls of these library functions come here; see _WRAPPED in compiler.py.
void* __real_memmove(void*, const void*, size_t);
int __real_memcmp(const void*, const void*, size_t);

void* __wrap_memmove(void* to, const void* from, size_t size)
{
    access(Call::store, CALLER, to, size);
    access(Call::load, CALLER, from, size);
    return __real_memmove(reachable(to), reachable(from), size), to;
}

void* __wrap_memcpy(void*, const void*, size_t) __attribute__((alias("__wrap_memmove")));

void* __wrap_memset(void* to, int value, size_t size)
{
    access(Call::store, CALLER, to, size);
    return __real_memset(reachable(to), value, size), to;
}

int __wrap_memcmp(const void* a, const void* b, size_t size)
{
    access(Call::load, CALLER, a, size);
    access(Call::load, CALLER, b, size);
    return __real_memcmp(reachable(a), reachable(b), size);
}

// It takes the place of placement `new`; see constructions.py.
void* commsim_placement_new(size_t size, void* place) asm("_ZnwmPv");
void* commsim_placement_new(size_t size, void* place)
{
    void* start = reachable(place);
    if (running && !running->thread && !is_own(start, size)) tell(Call::construct, CALLER, reinterpret_cast<uint64_t>(start), size);
    return place;
}

void* commsim_placement_new_array(size_t, void*) asm("_ZnamPv") __attribute__((alias("_ZnwmPv")));

// In a kernel, `clock` counts the core's cycles.
long __wrap_clock() { return commsim_issue(static_cast<int>(Call::instructions), CALLER, nullptr, 0).bits; }

void __wrap_abort() { trap(commsim::Trap::ABORT, CALLER); }
void __wrap_exit() __attribute__((alias("__wrap_abort")));
void __wrap___assert_fail() __attribute__((alias("__wrap_abort")));

} // extern "C"
