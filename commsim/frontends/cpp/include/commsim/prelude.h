// What the vendor's compiler knows without any #include. It comes before the first line of every source file.
//
// A macro of commsim's is expanded among the user's macros. So in every header, a macro's body has only keywords and
// names that start with two underscores.
#pragma once

#include "wire.h"

#include "commsim_instructions.h" // generated from commsim.cce

// g++ has no address spaces. The engine tells them apart by the address, and dialect.py chooses overloads by that.
#ifndef COMMSIM_KEEP_SPACES
#define __gm__
#define __ubuf__
#define __local_mem__
#define __cbuf__
#define __ca__
#define __cb__
#define __cc__
#define __fbuf__
#define __biasbuf__
#define __ssbuf__
#else
#define __gm__ __gm__
#define __ubuf__ __ubuf__
#define __local_mem__ __local_mem__
#define __cbuf__ __cbuf__
#define __ca__ __ca__
#define __cb__ __cb__
#define __cc__ __cc__
#define __fbuf__ __fbuf__
#define __biasbuf__ __biasbuf__
#define __ssbuf__ __ssbuf__
#endif

namespace commsim {

template <int number>
struct Overload {};

COMMSIM_UNWATCHED inline bool lies_in(const volatile void* address, int where)
{
    return engine::where(reinterpret_cast<uint64_t>(address)) == where;
}

} // namespace commsim

#define __global__
#define __aicore__
#define __aicore_host__
#define __host_aicore__
#define __BLOCK_LOCAL__ // each core has its own view of every global variable
#define __vector__
#define __cube__
#define __mix__(...)
#define __simd_vf__ __attribute__((__noinline__))
#define __simd_callee__
#define __simt_vf__
#define __simt_callee__
#ifdef __COMMSIM_HOST__ // for the device, thread_marks.py rewrites it
#define __launch_bounds__(...)
#endif
#define TILEOP __attribute__((__always_inline__)) // not static: addr2line cannot name such a function inlined
#define GM_ADDR __gm__ unsigned char*

using std::size_t;

// g++ expands these in place, with no hook. The library's functions are watched.
void* __commsim_move(void* to, const void* from, size_t size) asm("memmove");
void* __commsim_set(void* to, int value, size_t size) asm("memset");
#define __builtin_memcpy(...) __commsim_move(__VA_ARGS__)
#define __builtin_memmove(...) __commsim_move(__VA_ARGS__)
#define __builtin_memset(...) __commsim_set(__VA_ARGS__)

// The condition of a loop that has none. It gives the loop one end, where threads meet again.
constexpr bool __commsim_go_on() { return true; }

// What a variable that is declared `__ubuf__`, `__cbuf__` and so on refers to. All threads of a block have the same.
template <typename T, int space, typename Unique>
T& __commsim_local(Unique, const char* name)
{
    static const char key = 0;
    if constexpr (std::is_array_v<T> && !std::extent_v<T>) return *reinterpret_cast<T*>(commsim::engine::dynamic_ub());
    else if constexpr (space) return *reinterpret_cast<T*>(commsim::engine::static_on_cube(reinterpret_cast<uint64_t>(&key), space, sizeof(T), reinterpret_cast<uint64_t>(name)));
    else return *reinterpret_cast<T*>(commsim::engine::static_ub(reinterpret_cast<uint64_t>(&key), sizeof(T), reinterpret_cast<uint64_t>(name)));
}

// A pointer to local memory is its offset. The engine learns that a low address is not a null pointer.
inline uint64_t get_imm(uint64_t offset)
{
    commsim::CorePlacement& core = commsim::this_core();
    if (!core.has_used_offsets) commsim::engine::expose(core.local_base);
    core.has_used_offsets = true;
    return offset;
}

inline void set_va_reg_sb(int number, const uint64_t* addresses)
{
    const auto at = [=](int i) { return reinterpret_cast<uint8_t*>(addresses[i]); };
    set_va_reg_sb(number, at(0), at(1), at(2), at(3), at(4), at(5), at(6), at(7));
}
