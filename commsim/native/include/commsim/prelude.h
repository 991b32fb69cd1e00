// What the vendor's compiler knows without any #include. It comes before the first line of every source file.
#pragma once

#include "wire.h"

#include "commsim_instructions.h" // generated from commsim.cce

// g++ has no address spaces. The engine tells them apart by the address.
#define __gm__
#define __ubuf__
#define __local_mem__
#define __cbuf__
#define __ca__
#define __cb__
#define __cc__
#define __fbuf__

#define __global__
#define __aicore__
#define __aicore_host__
#define __host_aicore__
#define __vector__
#define __cube__
#define __mix__(...)
#define __simd_vf__ __attribute__((noinline))
#define __simd_callee__
#define TILEOP __attribute__((always_inline)) // not static, since addr2line cannot name such a function inlined
#define GM_ADDR __gm__ uint8_t*

using std::size_t;

// The address of byte `offset` of local memory. It belongs to no allocation.
inline uint64_t get_imm(uint64_t offset) { return commsim::seat().local_base + offset; }
