// Linked into a program's host code. It runs `main` on a thread, and hands each of its calls to host_thread.py.
//
// The two threads take turns, so a run is as repeatable as the program. `main` has a stack of its own because the
// rank's cores are greenlets, which overwrite each other's. A crash is one more call, which is never answered.
#include <cxxabi.h>
#include <errno.h>
#include <execinfo.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <exception>
#include <random>
#include <typeinfo>

#define EXPORTED extern "C" __attribute__((visibility("default")))
#define HIDDEN extern "C" __attribute__((visibility("hidden")))

using Constructor = void (*)();
HIDDEN char __ehdr_start[], _etext[], _end[];
HIDDEN void* __dso_handle;
// Those of the program's global variables, which host_library.py has taken from the loader.
HIDDEN __attribute__((weak)) Constructor __start_commsim_constructors[], __stop_commsim_constructors[];
int program_main(int, char**, char**) asm("main");

constexpr int MOST_WORDS = 16, MOST_FRAMES = 64;

struct Mailbox {
    const char* name;
    int64_t count, words[MOST_WORDS], result;
    int64_t depth, return_offsets[MOST_FRAMES];
    int64_t is_other_thread, thread_id;
    uint64_t steps, most_steps; // since the last call. A step is a run of C++ without a branch
    uint64_t watched[2][2];     // the device's addresses, and the host's that streams are using
    int64_t reports_step;       // whether the next step is a call, so that pages can be protected again
    int64_t is_stopping;        // whether the rank has ended, so that `main` is to be left as by an exception
};

namespace {

constexpr int FATAL_SIGNALS[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT};
constexpr size_t STACK_BYTES = 64 << 20;

Mailbox mailbox;
sem_t asked, answered, is_free;
pthread_t host_thread, engine_thread;
char** arguments;
volatile bool stops_anywhere;

int look_signal() { return SIGRTMIN + 4; }
bool is_programs(const void* code) { return code >= __ehdr_start && code < _etext; }

void await(sem_t& semaphore)
{
    while (sem_wait(&semaphore)) {}
}

// `interrupted` is where a signal came, if one did. The stack has that very address, and not a return address.
int64_t ask(const char* name, const int64_t* words, int count, const void* interrupted = nullptr)
{
    const int error = errno;
    void* frames[MOST_FRAMES];
    const int depth = backtrace(frames, MOST_FRAMES);
    await(is_free);
    mailbox.name = name;
    mailbox.count = count;
    for (int i = 0; i < count; i++) mailbox.words[i] = words[i];
    mailbox.depth = 0;
    for (int i = 0; i < depth; i++) {
        const char* at = static_cast<const char*>(frames[i]) + (frames[i] == interrupted);
        if (is_programs(at)) mailbox.return_offsets[mailbox.depth++] = at - __ehdr_start;
    }
    mailbox.is_other_thread = !pthread_equal(pthread_self(), host_thread);
    if (!ftrylockfile(stdout)) fflush(stdout), funlockfile(stdout);
    sem_post(&asked);
    await(answered);
    const int64_t result = mailbox.result;
    mailbox.steps = mailbox.reports_step ? mailbox.most_steps - 1 : 0;
    sem_post(&is_free);
    errno = error;
    return result;
}

template <typename... Words>
int64_t tell(const char* name, const void* interrupted, Words... each)
{
    const int64_t words[] = {(int64_t)each..., 0};
    return ask(name, words, sizeof...(each), interrupted);
}

const void* interrupted_at(void* context)
{
    const mcontext_t& registers = static_cast<ucontext_t*>(context)->uc_mcontext;
#if defined(__x86_64__)
    return reinterpret_cast<const void*>(registers.gregs[REG_RIP]);
#else
    return reinterpret_cast<const void*>(registers.pc);
#endif
}

// For a fault. Where the processor's state does not say, it counts as a write if the page can be read.
bool is_write(void* context)
{
    const mcontext_t& registers = static_cast<ucontext_t*>(context)->uc_mcontext;
#if defined(__x86_64__)
    return registers.gregs[REG_ERR] & 2;
#else
    return access(reinterpret_cast<const char*>(registers.fault_address), F_OK) == 0 || errno != EFAULT;
#endif
}

// Whether to trap after the next instruction; returns whether that was so. Without it, the next step has to do.
bool step_once(void* context, bool is_on)
{
#if defined(__x86_64__)
    constexpr greg_t TRAP_FLAG = 0x100;
    greg_t& flags = static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_EFL];
    const bool was_on = flags & TRAP_FLAG;
    flags = is_on ? flags | TRAP_FLAG : flags & ~TRAP_FLAG;
    return was_on;
#else
    return false;
#endif
}

void on_fatal_signal(int number, siginfo_t* info, void* context)
{
    if (pthread_equal(pthread_self(), engine_thread)) {
        signal(number, SIG_DFL);
        raise(number);
        return;
    }
    if (number == SIGTRAP && step_once(context, false)) {
        tell("step", nullptr);
        return;
    }
    const char* here = static_cast<const char*>(info->si_addr);
    pthread_attr_t attributes;
    void* stack = nullptr;
    size_t size;
    if (number == SIGSEGV && !pthread_getattr_np(pthread_self(), &attributes))
        pthread_attr_getstack(&attributes, &stack, &size);
    const bool is_overflow = stack && here < stack && here >= static_cast<const char*>(stack) - (1 << 20);
    tell("signal", interrupted_at(context), number, here, is_overflow, is_write(context));
    step_once(context, true); // it was answered, so the page is open for this access
}

// Before a library's function uses a range of memory. A system call would not fault, but fail.
void touch(const void* start, size_t size, bool is_write)
{
    const uint64_t address = reinterpret_cast<uint64_t>(start);
    for (const auto& [low, high] : mailbox.watched) {
        if (size && address >= low && address < high) tell("touch", nullptr, start, size, is_write);
    }
}

// g++ puts no hook into a loop with an empty body and no condition, and none into a library's wait.
void on_look(int, siginfo_t*, void* context)
{
    const void* at = interrupted_at(context);
    if (stops_anywhere || is_programs(at)) tell(stops_anywhere ? "idle" : "empty_loop", at);
}

void on_uncaught_exception()
{
    const std::type_info* type = abi::__cxa_current_exception_type();
    const char *name = type ? abi::__cxa_demangle(type->name(), nullptr, nullptr, nullptr) : nullptr, *what = "";
    if (!name) __builtin_abort();
    try {
        throw;
    } catch (const std::exception& error) {
        what = error.what();
    } catch (...) {
    }
    tell("uncaught", nullptr, name, what);
}

// A kernel's library has handlers of its own, so these are in place only while the program has its turn.
void watch_signals(bool is_on)
{
    static struct sigaction earlier[NSIG];
    struct sigaction ours {};
    ours.sa_sigaction = on_fatal_signal;
    ours.sa_flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK;
    for (int number : FATAL_SIGNALS)
        sigaction(number, is_on ? &ours : &earlier[number], is_on ? &earlier[number] : nullptr);
}

[[noreturn]] void end(int status, bool runs_handlers)
{
    if (runs_handlers) abi::__cxa_finalize(&__dso_handle), fflush(nullptr);
    for (;;) tell("exit", nullptr, status & 0xFF);
}

void* run(void*)
{
    static char spare_stack[1 << 17];
    const stack_t spare{spare_stack, 0, sizeof spare_stack};
    sigaltstack(&spare, nullptr);
    sigset_t kernels;
    sigemptyset(&kernels);
    sigaddset(&kernels, SIGVTALRM);
    pthread_sigmask(SIG_BLOCK, &kernels, nullptr);
    host_thread = pthread_self();
    mailbox.thread_id = syscall(SYS_gettid);
    struct Unwound {
        ~Unwound() { end(0, true); }
    } unwound;
    for (Constructor* each = __start_commsim_constructors; each != __stop_commsim_constructors; each++) (*each)();
    int count = 0;
    while (arguments[count]) count++;
    end(program_main(count, arguments, environ), true);
}

} // namespace

#include "host_heap.h"

EXPORTED Mailbox* commsim_mailbox() { return &mailbox; }

// Returns an `errno`.
EXPORTED int commsim_start(char** given)
{
    void* frame;
    backtrace(&frame, 1); // its first call loads a library, which a signal's handler must not do
    sem_init(&asked, 0, 0), sem_init(&answered, 0, 0), sem_init(&is_free, 0, 1);
    arguments = given;
    engine_thread = pthread_self();
    std::set_terminate(on_uncaught_exception);
    struct sigaction look {};
    look.sa_sigaction = on_look;
    look.sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK;
    sigaction(look_signal(), &look, nullptr);
    watch_signals(true);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    return pthread_create(&host_thread, &attributes, run, nullptr);
}

// Whether the mailbox has a call.
EXPORTED bool commsim_await_call(int milliseconds)
{
    timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_nsec += milliseconds * 1000000L;
    until = {until.tv_sec + until.tv_nsec / 1000000000, until.tv_nsec % 1000000000};
    if (sem_timedwait(&asked, &until)) return false;
    watch_signals(false);
    return true;
}

EXPORTED void commsim_answer()
{
    watch_signals(true);
    sem_post(&answered);
}

EXPORTED void commsim_look(bool anywhere)
{
    stops_anywhere = anywhere;
    pthread_kill(host_thread, look_signal());
}

extern "C" {

int64_t commsim_ask(const char* name, const int64_t* words, int count)
{
    if (mailbox.is_stopping) return 0; // from a destructor
    const int64_t result = ask(name, words, count);
    if (mailbox.is_stopping) pthread_exit(nullptr);
    return result;
}

void __sanitizer_cov_trace_pc()
{
    if (++mailbox.steps == mailbox.most_steps) tell(mailbox.reports_step ? "step" : "limit", nullptr);
}

// The program's calls of these library functions come here; host_library.py finds them by their names.
void __wrap_exit(int status) { end(status, true); }
void __wrap__exit(int status) { end(status, false); }
void __wrap__Exit(int status) { end(status, false); }
void __wrap_quick_exit(int status) { end(status, false); }
void __wrap_fork() { tell("fork", nullptr); }
void __wrap___assert_fail(const char* condition) { tell("assertion", nullptr, condition); }

// std::random_device gives each rank other numbers, and the same in every run.
unsigned __wrap__ZNSt13random_device9_M_getvalEv()
{
    static std::mt19937 numbers(atoi(getenv("RANK") ?: "0"));
    return numbers();
}

// Each has the arguments `a` to `d`, as far as it takes any.
#define TOUCHING(name, ...)                                                   \
    size_t __real_##name(char*, char*, size_t, size_t);                       \
    size_t __wrap_##name(char* a, char* b, size_t c, size_t d)                \
    {                                                                         \
        __VA_ARGS__;                                                          \
        const size_t result = __real_##name(a, b, c, d);                      \
        if (mailbox.reports_step) tell("step", nullptr);                      \
        return result;                                                        \
    }
TOUCHING(memcpy, touch(b, c, false), touch(a, c, true))
TOUCHING(memmove, touch(b, c, false), touch(a, c, true))
TOUCHING(memcmp, touch(a, c, false), touch(b, c, false))
TOUCHING(memset, touch(a, c, true))
TOUCHING(read, touch(b, c, true))
TOUCHING(pread, touch(b, c, true))
TOUCHING(write, touch(b, c, false))
TOUCHING(pwrite, touch(b, c, false))
TOUCHING(fread, touch(a, reinterpret_cast<size_t>(b) * c, true))
TOUCHING(fwrite, touch(a, reinterpret_cast<size_t>(b) * c, false))
TOUCHING(_ZNSi4readEPcl, touch(b, c, true))                                           // istream::read
TOUCHING(_ZNSo5writeEPKcl, touch(b, c, false))                                        // ostream::write
TOUCHING(_ZNSt15basic_streambufIcSt11char_traitsIcEE5sgetnEPcl, touch(b, c, true))   // streambuf::sgetn
TOUCHING(_ZNSt15basic_streambufIcSt11char_traitsIcEE5sputnEPKcl, touch(b, c, false)) // streambuf::sputn

// Host code may call a function of Ascend C, since g++ does not know that it is the device's.
void commsim_issue() { tell("instruction", nullptr); }
void commsim_frame() __attribute__((alias("commsim_issue")));
void commsim_declare_register() __attribute__((alias("commsim_issue")));
void commsim_end_vector_function() __attribute__((alias("commsim_issue")));
void commsim_this_core() asm("_ZN7commsim9this_coreEv") __attribute__((alias("commsim_issue")));

} // extern "C"
