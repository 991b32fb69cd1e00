// SIMT threads. Each runs until it needs the engine, leaves a request, and is put aside. compiled_block.py answers.
//
// All threads run on one stack. The part that a thread has used is copied away while it waits, so a block costs a few
// hundred bytes for each thread, and that copy is all of a thread's state.
#pragma once

#include <stdlib.h>
#include <sys/mman.h>

#include "../runtime.h"

using commsim::Request;

// A row of the engine's table. An answer comes back in `operands[0]`.
struct Thread {
    int64_t request, frame, name, type, operands[3];
    char* stack;
    int64_t stack_bytes, capacity;
    void** resume;
};

// What the threads of one block have in common.
struct Team {
    void (*function)(const char*); // or null for kernel number `kernel`
    int64_t kernel;
    const char* arguments;
    int64_t argument_bytes, frame, local_base, is_mixed, threads[3], block[3], blocks[3];
};

extern "C" void* __real_memmove(void*, const void*, size_t);

namespace {

constexpr size_t THREAD_STACK_BYTES = 1 << 20, GUARD_BYTES = 1 << 16;
constexpr int WARP_SIZE = 32;

// As for the scalar unit, a hook comes before its store, so the value is collected later; see scalars.py.
struct Store {
    char* address;
    size_t size;
    uint64_t frame, digest;
};

char *stack_bottom, *stack_top;
void *at_start[5], *at_engine[5];
const Team* team;
Store pending;
// A function takes a last step after it has announced its exit. That step is no jump back in its caller.
const void* left_frame;

[[noreturn]] __attribute__((noinline)) void jump(void** to) { __builtin_longjmp(to, 1); }

[[noreturn]] __attribute__((noinline)) void put_aside(Thread& thread)
{
    const char* low = static_cast<const char*>(__builtin_frame_address(0));
    thread.stack_bytes = stack_top - low;
    if (thread.stack_bytes > thread.capacity) {
        thread.capacity = 2 * thread.stack_bytes;
        if (!(thread.stack = static_cast<char*>(realloc(thread.stack, thread.capacity)))) __builtin_trap();
    }
    __real_memmove(thread.stack, low, thread.stack_bytes);
    jump(at_engine);
}

__attribute__((noinline)) uint64_t stop(Request request, int64_t frame, int64_t name = 0, int64_t type = 0,
                                        uint64_t a = 0, uint64_t b = 0, uint64_t c = 0)
{
    const volatile uint32_t own_frame = running->frame, depth = running->depth;
    const void* const volatile last_step = running->last_step;
    void* here[5] = {};
    Thread& thread = *running->thread;
    thread.request = static_cast<int>(request), thread.frame = frame, thread.name = name, thread.type = type;
    thread.operands[0] = a, thread.operands[1] = b, thread.operands[2] = c, thread.resume = here;
    if (!__builtin_setjmp(here)) put_aside(thread);
    running->frame = own_frame, running->depth = depth, running->last_step = last_step;
    return running->thread->operands[0];
}

// Carries bytes between a copy and the engine, in the largest words that their place allows.
void exchange(Request request, int64_t frame, const char* address, size_t size, char* copy)
{
    const size_t both = reinterpret_cast<size_t>(address) | size | 8, unit = both & -both;
    for (size_t at = 0; at < size; at += unit) {
        uint64_t value = 0;
        if (request == Request::STORE) __real_memmove(&value, copy + at, unit);
        value = stop(request, frame, 0, 'u' << 8 | unit, reinterpret_cast<uint64_t>(address + at), value);
        __real_memmove(copy + at, &value, unit);
    }
}

uint64_t digest_of(const char* bytes, size_t size)
{
    uint64_t digest = 0;
    while (size--) digest = (digest ^ static_cast<uint8_t>(*bytes++)) * 0x9E3779B97F4A7C15;
    return digest;
}

void settle()
{
    if (!pending.size) return;
    const Store store = pending;
    pending = {};
    char* copy = static_cast<char*>(__real_memmove(__builtin_alloca(store.size), store.address, store.size));
    exchange(Request::STORE, store.frame, store.address, store.size, copy);
}

// A word must be aligned, so the engine is left to refuse one that is not.
void fetch(Request request, int64_t frame, char* address, size_t size, Access kind)
{
    if (kind != Access::BYTES && reinterpret_cast<size_t>(address) % size) {
        stop(request, frame, 0, 'u' << 8 | size, reinterpret_cast<uint64_t>(address));
    }
    char* copy = static_cast<char*>(__builtin_alloca(size));
    exchange(request, frame, address, size, copy);
    __real_memmove(address, copy, size);
}

void thread_access(Call call, const void* from, const void* place, size_t size, Access kind)
{
    char* address = static_cast<char*>(const_cast<void*>(place));
    if (!size || is_within(address, size, stack_bottom, stack_top) || is_within(address, size, running, running + 1)) {
        return;
    }
    if (is_within(address, size, __ehdr_start, _end)) {
        if (call == Call::store) trap(commsim::Trap::GLOBAL_STORE, from);
        return;
    }
    const uint32_t frame = frame_at(running->frame, running->last_step = from);
    if (call == Call::store) {
        settle();
        fetch(Request::PREPARE, frame, address, size, kind);
        pending = {address, size, frame, digest_of(address, size)};
        return;
    }
    // A copy of a struct announces its store before its load. So a store that has changed nothing may be yet to come.
    if (pending.size != size || pending.digest != digest_of(pending.address, size)) settle();
    const Store store = pending;
    pending = {};
    char* kept = static_cast<char*>(__real_memmove(__builtin_alloca(store.size), store.address, store.size));
    fetch(kind == Access::VOLATILE ? Request::VOLATILE_LOAD : Request::LOAD, frame, address, size, kind);
    if (store.address != address) __real_memmove(store.address, kept, store.size);
    pending = store;
}

Word thread_call(int call, const void* from, const Word* operands, int count)
{
    settle();
    const auto operand = [&](int place) { return place < count ? operands[place].bits : 0; };
    const uint32_t frame = frame_at(running->frame, running->last_step = from);
    return {static_cast<int64_t>(stop(Request::CALL, frame, call, 0, operand(0), operand(1), operand(2))), 0};
}

// Threads that took different paths through a loop's body meet again here, at its end.
void turn()
{
    settle();
    stop(Request::TURN, frame_at(running->frame, running->last_step));
}

[[noreturn]] __attribute__((noinline)) void live()
{
    char* arguments = static_cast<char*>(__builtin_alloca_with_align(team->argument_bytes, 512));
    __real_memmove(arguments, team->arguments, team->argument_bytes);
    running->frame = team->frame, running->depth = 0, running->last_step = nullptr;
    team->function ? team->function(arguments) : commsim_enter(team->kernel, arguments);
    settle();
    Thread& thread = *running->thread;
    free(thread.stack);
    thread = {static_cast<int>(Request::END)};
    jump(at_engine);
}

// Its frame stays at the top of the threads' stack, and every thread starts from there.
void stand_by()
{
    if (!__builtin_setjmp(at_start)) jump(at_engine);
    live();
}

__attribute__((noinline)) void make_stack()
{
    void* pages = mmap(nullptr, THREAD_STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED || mprotect(pages, GUARD_BYTES, PROT_NONE)) __builtin_trap();
    stack_bottom = static_cast<char*>(pages), stack_top = stack_bottom + THREAD_STACK_BYTES;
    static ucontext_t context;
    getcontext(&context);
    context.uc_stack = {stack_bottom, 0, THREAD_STACK_BYTES};
    makecontext(&context, stand_by, 0);
    if (!__builtin_setjmp(at_engine)) setcontext(&context);
}

__attribute__((noinline)) void resume(Thread& thread)
{
    running->thread = &thread, left_frame = nullptr;
    __real_memmove(stack_top - thread.stack_bytes, thread.stack, thread.stack_bytes);
    if (!__builtin_setjmp(at_engine)) jump(thread.stack ? thread.resume : at_start);
}

commsim::dim3 as_dim3(const int64_t* sizes) { return commsim::dim3(sizes[0], sizes[1], sizes[2]); }

} // namespace

// The SIMT instructions come here; see simt_api/asc_simt.h.
extern "C" uint64_t commsim_request(Request request, const char* name, int64_t type, uint64_t a, uint64_t b, uint64_t c)
{
    const void* from = __builtin_return_address(0);
    if (!running->thread) trap(commsim::Trap::NO_THREAD, from);
    settle();
    if (request == Request::ATOMIC) a = reinterpret_cast<uint64_t>(reachable(reinterpret_cast<char*>(a)));
    const uint32_t frame = frame_at(running->frame, running->last_step = from);
    return stop(request, frame, reinterpret_cast<int64_t>(name), type, a, b, c);
}

// Lets each chosen thread run to its next request. False if one has trapped, which the mailbox then describes.
EXPORTED bool commsim_resume_threads(const Team* common, Thread* threads, const int64_t* chosen, size_t count)
{
    Core core{{static_cast<uint64_t>(common->local_base), false, common->is_mixed != 0, nullptr}, nullptr};
    if (_setjmp(core.exit)) return pending = {}, false;
    running = &core, team = common;
    if (!stack_top) make_stack();
    const commsim::dim3 size = as_dim3(common->threads);
    commsim_indices = {{}, size, as_dim3(common->block), as_dim3(common->blocks)};
    for (size_t i = 0; i < count; i++) {
        const uint32_t linear = chosen[i], row = linear / size.x;
        commsim_indices.thread = {linear % size.x, row % size.y, row / size.y};
        commsim_indices.lane = linear % WARP_SIZE;
        resume(threads[linear]);
    }
    running = nullptr;
    fflush(stdout);
    return true;
}
