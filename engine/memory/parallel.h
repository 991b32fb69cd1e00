// A loop whose turns are shared out among threads. They end with it, so that the process can fork.
#pragma once

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>

namespace engine {

// Calls `turn` with each number below `count`, on at most `wanted` threads. If none can be started, this one does all.
template <typename Turn>
void in_parallel(size_t count, int64_t wanted, Turn turn)
{
    constexpr int64_t MOST_THREADS = 16;
    constexpr size_t STACK_BYTES = 256 << 10;
    std::atomic<size_t> next = 0;
    auto work = [&] {
        for (size_t at; (at = next++) < count;) turn(at);
    };
    cpu_set_t cores;
    if (wanted > 1 && !sched_getaffinity(0, sizeof cores, &cores))
        wanted = std::min<int64_t>(wanted, CPU_COUNT(&cores));
    pthread_t threads[MOST_THREADS];
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    const auto start = [](void* it) -> void* { return (*static_cast<decltype(work)*>(it))(), nullptr; };
    int64_t started = 0;
    while (started + 1 < std::min(wanted, MOST_THREADS) &&
           !pthread_create(&threads[started], &attributes, start, &work))
        ++started;
    work();
    while (started) pthread_join(threads[--started], nullptr);
    pthread_attr_destroy(&attributes);
}

} // namespace engine
