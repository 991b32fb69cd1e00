// The 950's SIMT threads. Their instructions are those of `commsim.simt`.
#pragma once

#include "../commsim/indices.h"
#include "../commsim/prelude.h"
#include "conversions.h"
#include "short_vectors.h"
#include "thread_arithmetic.h"

extern "C" uint64_t commsim_request(commsim::Request, const char* name, int64_t type = 0, uint64_t a = 0,
                                    uint64_t b = 0, uint64_t c = 0);

using commsim::dim3;

namespace commsim {

// It takes no part in deducing T, so that a literal of any type will do.
template <typename T>
using Given = std::enable_if_t<true, std::remove_cv_t<T>>;

// What threads exchange or update as a whole. A pointer or a pair travels as its bits.
template <typename T>
inline constexpr int64_t WORD_TYPE = std::is_pointer_v<T> ? TYPE<uint64_t> : TYPE<T>;
template <typename T>
inline constexpr int64_t WORD_TYPE<Pair<T>> = std::enable_if_t<sizeof(T) <= 4, int>('u') << 8 | 2 * sizeof(T);

template <typename T>
COMMSIM_UNWATCHED uint64_t as_bits(T value)
{
    uint64_t bits = 0;
    *reinterpret_cast<T*>(&bits) = value;
    return bits;
}

template <typename T>
COMMSIM_UNWATCHED Given<T> from_bits(uint64_t bits) { return *reinterpret_cast<const Given<T>*>(&bits); }

template <typename T>
Given<T> update(const char* name, T* address, Given<T> value, Given<T> other = {})
{
    const uint64_t place = reinterpret_cast<uint64_t>(address);
    return from_bits<T>(commsim_request(Request::ATOMIC, name, WORD_TYPE<T>, place, as_bits(value), as_bits(other)));
}

template <typename Result, typename T>
Result of_warp(const char* name, T value, int64_t lane = 0, int64_t width = 0)
{
    return from_bits<Result>(commsim_request(Request::OF_WARP, name, WORD_TYPE<T>, as_bits(value), lane, width));
}

template <typename Closure>
COMMSIM_UNWATCHED void call_closure(const char* closure) { (*reinterpret_cast<const Closure*>(closure))(); }

} // namespace commsim

template <auto function, typename... Arguments>
void asc_vf_call(dim3 threads, Arguments... arguments)
{
    if (commsim::this_core().is_mixed && commsim::this_core().is_cube) return;
    const auto closure = [=]() COMMSIM_UNWATCHED { function(arguments...); };
    const uint64_t call = reinterpret_cast<uint64_t>(commsim::call_closure<decltype(closure)>);
    commsim::engine::start_threads(call, reinterpret_cast<uint64_t>(&closure), sizeof closure, threads.x, threads.y,
                                   threads.z);
}

inline void asc_syncthreads() { commsim_request(commsim::Request::BARRIER, ""); }
inline void asc_threadfence() { commsim_request(commsim::Request::PLAIN, "asc_threadfence"); }
inline void asc_threadfence_block() { commsim_request(commsim::Request::PLAIN, "asc_threadfence_block"); }
inline void asc_dcci_entire(const volatile void* = {}) { commsim_request(commsim::Request::PLAIN, "asc_dcci_entire"); }
inline void asc_dcci_single(const volatile void*) { asc_dcci_entire(); }
inline void asc_nop() {}

template <typename T>
commsim::Given<T> asc_ldcg(T* address)
{
    if constexpr (std::is_scalar_v<T>) return *static_cast<volatile T*>(address);
    else return commsim::from_bits<T>(*reinterpret_cast<const volatile uint16_t*>(address));
}
template <typename T, int count>
commsim::ShortVector<T, count> asc_ldcg(const commsim::ShortVector<T, count>* address)
{
    const T* each = &address->x;
    if constexpr (count == 2) return {asc_ldcg(each), asc_ldcg(each + 1)};
    else return {asc_ldcg(each), asc_ldcg(each + 1), asc_ldcg(each + 2), asc_ldcg(each + 3)};
}
template <typename T, int count>
auto asc_ldcg(commsim::ShortVector<T, count>* address)
{
    return asc_ldcg(static_cast<const commsim::ShortVector<T, count>*>(address));
}
template <typename T>
commsim::Given<T> asc_ldca(T* address) { return *address; }
template <typename T>
void asc_stcg(T* address, commsim::Given<T> value) { *address = value; }
template <typename T>
void asc_stwt(T* address, commsim::Given<T> value) { *address = value; }

#define COMMSIM_ATOMIC(name, Name)                                                                            \
    template <typename T>                                                                                     \
    auto name(T* address, commsim::Given<T> value) { return commsim::update(#name, address, value); }         \
    namespace AscendC::Simt {                                                                                 \
    template <typename T>                                                                                     \
    auto Name(T* address, commsim::Given<T> value) { return name(address, value); }                           \
    }
COMMSIM_ATOMIC(asc_atomic_add, AtomicAdd)
COMMSIM_ATOMIC(asc_atomic_sub, AtomicSub)
COMMSIM_ATOMIC(asc_atomic_max, AtomicMax)
COMMSIM_ATOMIC(asc_atomic_min, AtomicMin)
COMMSIM_ATOMIC(asc_atomic_exch, AtomicExch)
COMMSIM_ATOMIC(asc_atomic_and, AtomicAnd)
COMMSIM_ATOMIC(asc_atomic_or, AtomicOr)
COMMSIM_ATOMIC(asc_atomic_xor, AtomicXor)
COMMSIM_ATOMIC(asc_atomic_inc, AtomicInc)
COMMSIM_ATOMIC(asc_atomic_dec, AtomicDec)
#undef COMMSIM_ATOMIC

template <typename T>
auto asc_atomic_cas(T* address, commsim::Given<T> expected, commsim::Given<T> value)
{
    return commsim::update("asc_atomic_cas", address, expected, value);
}

#define COMMSIM_SHUFFLE(name, Name)                                                                           \
    template <typename T>                                                                                     \
    T name(T value, int64_t lane, int32_t width = 32) { return commsim::of_warp<T>(#name, value, lane, width); } \
    namespace AscendC::Simt {                                                                                 \
    template <typename T>                                                                                     \
    T Name(T value, int64_t lane, int32_t width = 32) { return name(value, lane, width); }                    \
    }
COMMSIM_SHUFFLE(asc_shfl, WarpShflSync)
COMMSIM_SHUFFLE(asc_shfl_up, WarpShflUpSync)
COMMSIM_SHUFFLE(asc_shfl_down, WarpShflDownSync)
COMMSIM_SHUFFLE(asc_shfl_xor, WarpShflXorSync)
#undef COMMSIM_SHUFFLE

#define COMMSIM_ACROSS(name, Name, Result, Operand)                                                           \
    template <typename T>                                                                                     \
    Result name(T value) { return commsim::of_warp<Result, Operand>(#name, value); }                          \
    namespace AscendC::Simt {                                                                                 \
    template <typename T>                                                                                     \
    Result Name(T value) { return name(value); }                                                              \
    }
COMMSIM_ACROSS(asc_all, WarpAllSync, int32_t, int32_t)
COMMSIM_ACROSS(asc_any, WarpAnySync, int32_t, int32_t)
COMMSIM_ACROSS(asc_ballot, WarpBallotSync, uint32_t, int32_t)
COMMSIM_ACROSS(asc_reduce_add, WarpReduceAddSync, T, T)
COMMSIM_ACROSS(asc_reduce_max, WarpReduceMaxSync, T, T)
COMMSIM_ACROSS(asc_reduce_min, WarpReduceMinSync, T, T)
#undef COMMSIM_ACROSS

inline uint32_t asc_activemask() { return asc_ballot(1); }
inline int32_t laneid() { return commsim_indices.lane; }
inline int32_t lanemask_eq() { return 1U << laneid(); }
inline int32_t lanemask_lt() { return lanemask_eq() - 1U; }
inline int32_t lanemask_le() { return lanemask_lt() | lanemask_eq(); }
inline int32_t lanemask_gt() { return ~lanemask_le(); }
inline int32_t lanemask_ge() { return ~lanemask_lt(); }

namespace AscendC::Simt {

using Dim3 = commsim::dim3;

template <auto function, typename... Arguments>
void VF_CALL(Dim3 threads, Arguments... arguments) { asc_vf_call<function>(threads, arguments...); }

template <int32_t axis = 0>
uint32_t GetThreadIdx() { return (&commsim_indices.thread.x)[axis]; }
template <int32_t axis = 0>
uint32_t GetThreadNum() { return (&commsim_indices.threads.x)[axis]; }
inline uint32_t GetBlockIdx() { return commsim_indices.block.x; }
inline uint32_t GetBlockNum() { return commsim_indices.blocks.x; }
inline int32_t GetWarpSize() { return commsim::on_demand::warpSize; }
inline void ThreadBarrier() { asc_syncthreads(); }
inline void ThreadFence() { asc_threadfence(); }
inline uint32_t WarpActiveMask() { return asc_activemask(); }
template <typename T>
auto AtomicCas(T* address, commsim::Given<T> old, commsim::Given<T> value) { return asc_atomic_cas(address, old, value); }

} // namespace AscendC::Simt
