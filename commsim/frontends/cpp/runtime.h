// Linked into every kernel library. It stands where a sanitizer's runtime would, and passes what it sees to the engine.
//
// Cores are greenlets. All of them run on one stack, and one may be switched out whenever it calls the engine, so a
// core's state lives in its own frame, and `running` is set again after each call.
#pragma once

#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <sys/time.h>
#include <ucontext.h>

#include "commsim/indices.h"
#include "commsim/wire.h"
#include "commsim_calls.h"
#include "offsets.h"

#define EXPORTED extern "C" __attribute__((visibility("default")))

using commsim::Access;
using commsim::Call;
using commsim::Word;

// This library's start, the end of its code, and its end. Unless hidden, they would be those of another library.
extern "C" __attribute__((visibility("hidden"))) char __ehdr_start[], _etext[], _end[];
// The first of its variables, since the start-up code is linked first.
extern "C" __attribute__((visibility("hidden"))) void* __dso_handle;

extern "C" void* __real_memset(void*, int, size_t);

// Generated for each library, after this file; see entry.py.
__attribute__((noinline)) void commsim_enter(int kernel, const char* packed);

// Shared with the engine, which reads an operation from it and leaves the result in its first operand.
struct Mailbox {
    int64_t call, frame, stack_low, stack_high, bits[commsim::MOST_OPERANDS], types[commsim::MOST_OPERANDS];
};

struct Thread;
__attribute__((visibility("hidden"))) commsim::Indices commsim_indices;

// A call stack is a path in a tree of these. Frame 0 is the root, and stands for the launch.
struct Frame {
    uint32_t caller, return_offset, next_in_bucket;
    uint32_t follower; // the frame that was asked for after this one, the last time
};

namespace {

constexpr uint32_t MOST_FRAMES = 1 << 22, BUCKETS = 1 << 14;
constexpr int QUIET_TICKS = 3, TICK_MICROSECONDS = 20000, HOOK_STACK_BYTES = 1024;

struct Core {
    commsim::CorePlacement placement; // first, since it is the only part that the kernel may touch
    int (*engine)(void*);
    void* execution; // what `engine` is given
    jmp_buf exit;
    uint32_t frame = 0, steps = 0;
    uint64_t global_accesses = 0;
    int depth = 0, vector_function_depth = 0;
    const void* last_step = nullptr;
    const char* deepest = reinterpret_cast<const char*>(this); // of the stack that the kernel has used
    Thread* thread = nullptr;                                  // the SIMT thread that runs; see threads.h
};

Core* volatile running; // null while the engine, or anything else that is no kernel, has the thread
Mailbox mailbox;
Frame frames[MOST_FRAMES];
uint32_t buckets[BUCKETS], frame_count = 1;
volatile uint64_t progress;
int64_t compared[1 + commsim::MOST_COMPARED]; // how many operands there have been, and a ring of the last

__attribute__((always_inline)) inline void compare(int64_t a, int64_t b)
{
    int64_t* pair = &compared[1 + static_cast<uint64_t>(compared[0]) % commsim::MOST_COMPARED];
    pair[0] = a, pair[1] = b, compared[0] += 2;
}

int64_t whole(double number) { return number > -1e18 && number < 1e18 ? static_cast<int64_t>(number) : 0; }

__attribute__((noinline)) uint32_t find_frame(uint32_t caller, const void* return_address)
{
    const uintptr_t offset = static_cast<const char*>(return_address) - __ehdr_start;
    if (offset >= static_cast<uintptr_t>(_etext - __ehdr_start)) return find_frame(caller, __ehdr_start);
    uint32_t& bucket = buckets[(caller * 0x9E3779B1u + offset) % BUCKETS];
    for (uint32_t each = bucket; each; each = frames[each].next_in_bucket) {
        if (frames[each].caller == caller && frames[each].return_offset == offset) return each;
    }
    if (frame_count == MOST_FRAMES) __builtin_trap();
    frames[frame_count] = {caller, static_cast<uint32_t>(offset), bucket, 0};
    return bucket = frame_count++;
}

// Unoptimised code calls a hundred functions for each instruction, and mostly in the same order as the last time.
__attribute__((always_inline)) inline uint32_t frame_at(uint32_t caller, const void* return_address)
{
    static uint32_t last;
    const uint32_t guess = frames[last].follower;
    if (guess && frames[guess].caller == caller && __ehdr_start + frames[guess].return_offset == return_address) {
        return last = guess;
    }
    const uint32_t found = find_frame(caller, return_address);
    return last = frames[last].follower = found;
}

// The engine proves a loop endless by comparing the kernel's stack, where unoptimised code keeps all its variables.
// The gaps in a frame hold whatever was there before, so what the engine leaves behind must be wiped.
__attribute__((noinline)) void wipe_dead_stack(const char* deepest)
{
    const ptrdiff_t used = static_cast<const char*>(__builtin_frame_address(0)) - deepest;
    const size_t words = (HOOK_STACK_BYTES + (used > 0 ? used : 0)) / sizeof(uint64_t);
    __real_memset(__builtin_alloca(words * sizeof(uint64_t)), 0, words * sizeof(uint64_t));
}

void tell(Call call, const void* from, uint64_t a = 0, uint64_t b = 0, uint64_t c = 0)
{
    const Word operands[] = {commsim::word(a), commsim::word(b), commsim::word(c)};
    commsim_issue(static_cast<int>(call), from, operands, 3);
}

// Leaves the kernel's frames first, since a signal's handler may be on another stack, which no greenlet may leave.
[[noreturn]] void trap(commsim::Trap cause, const void* at, int64_t detail = 0)
{
    Core* core = running;
    running = nullptr;
    mailbox = {static_cast<int>(Call::trap), frame_at(core->frame, at), 0, 0,
               {static_cast<int>(cause), detail}, {0, detail >> 63}};
    _longjmp(core->exit, 2);
}

__attribute__((always_inline)) inline bool is_within(const void* address, size_t size, const void* low, const void* high)
{
    return address >= low && address < high &&
           size <= static_cast<size_t>(static_cast<const char*>(high) - static_cast<const char*>(address));
}

// A kernel's own memory is its stack and its library. Every other address is the engine's to judge.
bool is_own(const void* address, size_t size)
{
    return !running || !size || is_within(address, size, __builtin_frame_address(0), &running->placement + 1) ||
           is_within(address, size, __ehdr_start, _end);
}

// Where this process has the bytes that a kernel's pointer stands for.
template <typename T>
T* reachable(T* pointer)
{
    const uint64_t address = reinterpret_cast<uint64_t>(pointer);
    return running && is_offset(address) ? reinterpret_cast<T*>(running->placement.local_base + address) : pointer;
}

// What takes the place of `access` and `commsim_issue` while a thread runs.
void thread_access(Call call, const void* from, const void* address, size_t size, Access kind);
Word thread_call(int call, const void* from, const Word* operands, int count);

__attribute__((noinline)) void access_elsewhere(Call call, const void* from, const void* address, size_t size, Access kind)
{
    address = reachable(address);
    if (running && running->thread) return thread_access(call, from, address, size, kind);
    if (running && is_within(address, size, &commsim_indices, &commsim_indices + 1)) trap(commsim::Trap::NO_THREAD, from);
    if (running && is_within(address, size, &__dso_handle, _end)) {
        running->global_accesses++;
        if (call == Call::store) tell(Call::store_global, from, reinterpret_cast<uint64_t>(address), size);
    }
    if (!is_own(address, size)) tell(call, from, reinterpret_cast<uint64_t>(address), size, static_cast<int>(kind));
}

// Nearly every access is to a variable on the kernel's stack.
__attribute__((always_inline)) inline void access(Call call, const void* from, const void* address, size_t size,
                                                  Access kind = Access::BYTES)
{
    const Core* core = running;
    if (core && !core->thread && is_within(address, size, __builtin_frame_address(0), &core->placement + 1)) return;
    access_elsewhere(call, from, address, size, kind);
}

// Where a signal interrupted the kernel, in the form of a return address; null if that was in other code.
const void* interrupted_at(void* context)
{
    const mcontext_t& registers = static_cast<ucontext_t*>(context)->uc_mcontext;
#if defined(__x86_64__)
    const char* at = reinterpret_cast<const char*>(registers.gregs[REG_RIP]);
#else
    const char* at = reinterpret_cast<const char*>(registers.pc);
#endif
    return is_within(at, 1, __ehdr_start, _etext) ? at + 1 : nullptr;
}

// g++ puts no hook into a loop with an empty body and no condition, so only a clock can notice one.
void on_tick(int, siginfo_t*, void* context)
{
    static uint64_t seen;
    static int quiet;
    const void* at = running ? interrupted_at(context) : nullptr;
    quiet = at && progress == seen ? quiet + 1 : 0;
    seen = progress;
    if (quiet >= QUIET_TICKS) trap(commsim::Trap::EMPTY_LOOP, at);
}

void on_fatal_signal(int number, siginfo_t* info, void* context)
{
    if (!running) {
        signal(number, SIG_DFL);
        raise(number);
        return;
    }
    const void* at = interrupted_at(context);
    const bool is_memory = number == SIGSEGV || number == SIGBUS;
    const bool is_local = at && is_memory && info->si_code != SI_KERNEL && reachable(info->si_addr) != info->si_addr;
    if (is_local && move_access(context, running->placement.local_base)) return;
    trap(is_memory ? commsim::Trap::UNSEEN_ACCESS : commsim::Trap::ABORT, at ? at : running->last_step,
         reinterpret_cast<int64_t>(info->si_addr));
}

// Only one library at a time has the handlers; see SignalWatch in library.py.
void watch_signals(bool is_on)
{
    static constexpr int SIGNALS[] = {SIGVTALRM, SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT};
    static struct sigaction earlier[NSIG];
    static stack_t earlier_stack;
    static char spare_stack[1 << 16];
    const timeval tick{0, is_on ? TICK_MICROSECONDS : 0};
    const itimerval timer{tick, tick};
    const stack_t spare{spare_stack, 0, sizeof spare_stack};
    if (!is_on) setitimer(ITIMER_VIRTUAL, &timer, nullptr);
    sigaltstack(is_on ? &spare : &earlier_stack, is_on ? &earlier_stack : nullptr);
    for (int number : SIGNALS) {
        struct sigaction ours {};
        ours.sa_sigaction = number == SIGVTALRM ? on_tick : on_fatal_signal;
        ours.sa_flags = SA_SIGINFO | SA_NODEFER | SA_RESTART | SA_ONSTACK;
        sigaction(number, is_on ? &ours : &earlier[number], is_on ? &earlier[number] : nullptr);
    }
    if (is_on) setitimer(ITIMER_VIRTUAL, &timer, nullptr);
}

} // namespace

commsim::CorePlacement& commsim::this_core()
{
    static CorePlacement none; // for the constructors of global variables
    return running ? running->placement : none;
}

extern "C" Word commsim_issue(int call, const void* from, const Word* operands, int count)
{
    Core* core = running;
    if (!core) return {};
    if (core->thread) return thread_call(call, from, operands, count);
    __builtin_unwind_init(); // puts the registers on the stack too
    // A global variable may change unseen, so the stack of a loop that uses one must never repeat.
    const volatile uint64_t bottom = core->global_accesses;
    mailbox.stack_low = reinterpret_cast<int64_t>(&bottom);
    mailbox.stack_high = reinterpret_cast<int64_t>(core);
    mailbox.call = call;
    mailbox.frame = frame_at(core->frame, from);
    for (int i = 0; i < count; i++) {
        mailbox.bits[i] = operands[i].bits;
        mailbox.types[i] = operands[i].type;
    }
    running = nullptr;
    if (__fpending(stdout)) fflush(stdout); // what the kernel has printed shows even if the core never runs again
    if (core->engine(core->execution)) _longjmp(core->exit, 1);
    wipe_dead_stack(core->deepest);
    progress = progress + 1;
    running = core;
    return {mailbox.bits[0], mailbox.types[0]};
}

EXPORTED Mailbox* commsim_mailbox() { return &mailbox; }
EXPORTED void commsim_watch_signals(bool is_on) { watch_signals(is_on); }
EXPORTED int64_t* commsim_compared() { return compared; }
EXPORTED Frame* commsim_frames() { return frames; }
EXPORTED uint32_t commsim_frame_count() { return frame_count; }

// Runs one core's kernel. `engine` takes an operation from the mailbox, and returns whether the core must stop.
EXPORTED void commsim_run(int kernel, const char* arguments, int (*engine)(void*), void* execution, uint64_t local_base,
                          bool is_cube, bool is_mixed)
{
    Core core{{local_base, is_cube, is_mixed, nullptr}, engine, execution};
    switch (_setjmp(core.exit)) {
    case 0:
        running = &core;
        commsim_enter(kernel, arguments);
        running = nullptr;
        break;
    case 2:
        engine(execution);
    }
    fflush(stdout);
}

// The function that declares the first register is a vector function, which ends when that function returns.
extern "C" void commsim_declare_register(const void* from)
{
    if (!running || running->vector_function_depth) return;
    running->vector_function_depth = running->depth;
    tell(Call::begin_vector_function, from);
}

extern "C" void commsim_end_vector_function(const void* from)
{
    if (!running->vector_function_depth) return;
    running->vector_function_depth = 0;
    tell(Call::end_vector_function, from);
}
