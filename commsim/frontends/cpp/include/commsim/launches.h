// How a program's host code reaches commsim, and how `<<<...>>>` reaches a kernel. sides.py inserts the calls.
#pragma once

#include <typeinfo>

#include "indices.h"
#include "prelude.h"

// host_runtime.cpp passes the call to runtime/acl, and returns its answer.
extern "C" int64_t commsim_ask(const char* name, const int64_t* words, int count);

using commsim::dim3;

namespace commsim {

// A launch's arguments lie one after another, each in a whole number of slots.
constexpr size_t ARGUMENT_SLOT = 64;
template <typename T>
constexpr size_t PACKED_BYTES = (sizeof(T) + ARGUMENT_SLOT - 1) / ARGUMENT_SLOT * ARGUMENT_SLOT;

using KernelCaller = void (*)(void (*kernel)(), const char* packed);

template <typename... Parameters>
struct Unpacking {
    template <typename... Done>
    COMMSIM_UNWATCHED static void call(void (*kernel)(), const char*, Done*... done)
    {
        reinterpret_cast<void (*)(Done...)>(kernel)(*done...);
    }
};

template <typename Next, typename... Later>
struct Unpacking<Next, Later...> {
    static_assert(!std::is_reference_v<Next>, "a kernel takes its arguments by value");
    template <typename... Done>
    COMMSIM_UNWATCHED static void call(void (*kernel)(), const char* packed, Done*... done)
    {
        alignas(Next) char next[sizeof(Next)]; // on the core's stack, which the kernel may read
        for (size_t i = 0; i < sizeof next; i++) next[i] = packed[i];
        Unpacking<Later...>::call(kernel, packed + PACKED_BYTES<Next>, done..., reinterpret_cast<Next*>(next));
    }
};

template <typename... Parameters>
COMMSIM_UNWATCHED void call_kernel(void (*kernel)(), const char* packed)
{
    Unpacking<Parameters...>::call(kernel, packed);
}

namespace host {

template <typename... Arguments>
int64_t ask(const char* name, Arguments... arguments)
{
    const int64_t words[] = {(int64_t)arguments..., 0};
    return commsim_ask(name, words, sizeof...(arguments));
}

// The second place in `<<<blocks, ub, stream>>>`: bytes of UB, or a pointer that is kept for L2's control.
struct DynamicBytes {
    DynamicBytes(const void*) {}
    template <typename T, std::enable_if_t<std::is_integral_v<T>, int> = 0>
    DynamicBytes(T bytes) : bytes(bytes) {}
    int64_t bytes = 0;
};

inline void configure(dim3 grid, DynamicBytes ub = 0, void* stream = nullptr)
{
    ask("configure", stream, ub.bytes, grid.x, grid.y, grid.z);
}

inline void configure(dim3 grid, dim3 threads, DynamicBytes ub, void* stream)
{
    ask("configure", stream, ub.bytes, grid.x, grid.y, grid.z, threads.x, threads.y, threads.z);
}

// `Kernel` is a class within the kernel, so its name has that of the kernel's symbol in it.
template <typename Kernel, typename... Arguments>
void launch(const char* source, const Arguments&... arguments)
{
    char packed[(PACKED_BYTES<Arguments> + ... + 1)] = {}, *next = packed;
    bool has_null = false;
    const auto pack = [&](const auto& each) {
        using T = std::decay_t<decltype(each)>;
        if constexpr (std::is_pointer_v<T>) has_null |= !each;
        __commsim_move(next, (const void*)&each, sizeof each);
        next += PACKED_BYTES<T>;
    };
    (pack(arguments), ...);
    ask("launch", source, typeid(Kernel).name(), +packed, next - packed, has_null);
}

} // namespace host
} // namespace commsim
