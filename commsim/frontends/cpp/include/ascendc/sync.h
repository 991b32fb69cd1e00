// Flags, barriers, the data cache and the atomic mode.
#pragma once

#include "tensors.h"

namespace commsim {

constexpr int PIPES = 16;
constexpr uint8_t event(pipe_t from, pipe_t to) { return from * PIPES + to; }

} // namespace commsim

namespace AscendC {

#define COMMSIM_ONE(a, b) a##_##b = commsim::event(PIPE_##a, PIPE_##b)
#define COMMSIM_BOTH(a, b) COMMSIM_ONE(a, b), COMMSIM_ONE(b, a)
enum class HardEvent : uint8_t {
    COMMSIM_BOTH(S, V), COMMSIM_BOTH(S, MTE2), COMMSIM_BOTH(S, MTE3), COMMSIM_ONE(M, S), COMMSIM_ONE(FIX, S),
    COMMSIM_BOTH(V, MTE2), COMMSIM_BOTH(V, MTE3), COMMSIM_BOTH(MTE2, MTE3), COMMSIM_BOTH(V, M), COMMSIM_BOTH(V, MTE1),
    COMMSIM_BOTH(M, MTE1), COMMSIM_BOTH(M, MTE2), COMMSIM_BOTH(M, FIX),
    COMMSIM_BOTH(MTE1, MTE2), COMMSIM_BOTH(MTE1, MTE3), COMMSIM_BOTH(MTE1, FIX),
    COMMSIM_BOTH(MTE2, FIX), COMMSIM_ONE(FIX, MTE3), COMMSIM_ONE(V, V), COMMSIM_ONE(FIX, FIX),
};
#undef COMMSIM_BOTH
#undef COMMSIM_ONE

using TEventID = int8_t;

} // namespace AscendC

namespace commsim {

constexpr pipe_t source_of(AscendC::HardEvent event) { return pipe_t(static_cast<int>(event) / PIPES); }
constexpr pipe_t target_of(AscendC::HardEvent event) { return pipe_t(static_cast<int>(event) % PIPES); }

inline bool skips(pipe_t pipe)
{
    if (pipe == PIPE_V) return skips_vector_work();
    return (pipe == PIPE_M || pipe == PIPE_MTE1 || pipe == PIPE_FIX) && skips_cube_work();
}

inline bool has_mutexes(pipe_t pipe)
{
    return engine::is_950() && !skips(pipe) && !(pipe == PIPE_MTE3 && this_core().is_cube);
}

// No flag leads from a pipe to itself, so V_V or FIX_FIX is a barrier at the wait.
inline void set_event(AscendC::HardEvent event, int id)
{
    const pipe_t from = source_of(event), to = target_of(event);
    require(id >= 0 && id < 8, "no-such-event-id id", id);
    if (from != to && !skips(from) && !skips(to)) set_flag(from, to, id);
}

inline void wait_event(AscendC::HardEvent event, int id)
{
    const pipe_t from = source_of(event), to = target_of(event);
    require(id >= 0 && id < 8, "no-such-event-id id", id);
    if (skips(from) || skips(to)) return;
    from == to ? pipe_barrier(to) : wait_flag(from, to, id);
}

template <typename T>
void set_atomic_type()
{
    if constexpr (std::is_same_v<T, float>) set_atomic_f32();
    else if constexpr (std::is_same_v<T, half>) set_atomic_f16();
    else if constexpr (std::is_same_v<T, bfloat16_t>) set_atomic_bf16();
    else if constexpr (std::is_same_v<T, int32_t>) set_atomic_s32();
    else if constexpr (std::is_same_v<T, int16_t>) set_atomic_s16();
    else if constexpr (std::is_same_v<T, int8_t>) set_atomic_s8();
    else require(false, "atomic-copy-type");
}

} // namespace commsim

namespace AscendC {

template <HardEvent event>
void SetFlag(int32_t id) { commsim::set_event(event, id); }

template <HardEvent event>
void WaitFlag(int32_t id) { commsim::wait_event(event, id); }

template <pipe_t pipe>
void PipeBarrier() { pipe_barrier(pipe); }

template <pipe_t from, pipe_t to>
struct TQueSync {
    void SetFlag(TEventID id) { commsim::set_event(HardEvent(commsim::event(from, to)), id); }
    void WaitFlag(TEventID id) { commsim::wait_event(HardEvent(commsim::event(from, to)), id); }
};

template <bool isAIVOnly = true>
void SyncAll()
{
    commsim::require(isAIVOnly || commsim::this_core().is_mixed, "sync-all-needs-mix");
    sync_all(isAIVOnly);
}

// The 950 can leave pipes out of the barrier: one tells of the core's arrival, and one waits for the others.
struct SyncAllConfig {
    pipe_t triggerPipe, waitPipe;
};
inline constexpr SyncAllConfig DEFAULT_SYNC_ALL_CONFIG{PIPE_ALL, PIPE_ALL};

template <bool isAIVOnly, const SyncAllConfig& config>
void SyncAll()
{
    constexpr int FLAG = 14;
    constexpr pipe_t trigger = config.triggerPipe, held = config.waitPipe;
    if (!isAIVOnly || (trigger == PIPE_ALL && held == PIPE_ALL)) return SyncAll<isAIVOnly>();
    if (commsim::this_core().is_cube) return;
    pipe_barrier(trigger);
    ffts_cross_core_sync(trigger == PIPE_ALL ? PIPE_MTE3 : trigger, 1 | FLAG << 8);
    wait_flag_dev(held == PIPE_ALL ? PIPE_S : held, FLAG);
}

inline void SetSyncBaseAddr(uint64_t address) { set_ffts_base_addr(address); }

using MutexID = uint8_t;

// Before the 950 these do nothing.
struct Mutex {
    template <pipe_t pipe>
    static void Lock(MutexID id)
    {
        if (commsim::has_mutexes(pipe)) get_buf(pipe, id);
    }

    template <pipe_t pipe>
    static void Unlock(MutexID id)
    {
        if (commsim::has_mutexes(pipe)) rls_buf(pipe, id);
    }
};

inline MutexID AllocMutexID()
{
    constexpr int KERNELS_IDS = 28;
    uint32_t& taken = commsim::this_core().mutex_ids;
    const int id = __builtin_ctz(~taken);
    commsim::require(id < KERNELS_IDS, "no-free-mutex-id");
    taken |= commsim::engine::is_950() << id;
    return id;
}

inline void ReleaseMutexID(MutexID id) { commsim::this_core().mutex_ids &= ~(1U << id); }

template <uint8_t mode, pipe_t pipe>
void CrossCoreSetFlag(uint16_t id)
{
    mode == 4 ? set_intra_block(pipe, id) : ffts_cross_core_sync(pipe, 1 | mode << 4 | (id & 15) << 8);
}

// Only the 950 heeds `pipe`; on other chips the wait holds the whole core.
template <uint8_t mode = 0, pipe_t pipe = PIPE_S>
void CrossCoreWaitFlag(uint16_t id)
{
    mode == 4 ? wait_intra_block(pipe, id) : wait_flag_dev(commsim::engine::is_950() ? pipe : PIPE_S, id);
}

enum class CacheLine : uint64_t { SINGLE_CACHE_LINE = ::SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE = ::ENTIRE_DATA_CACHE };
enum class DcciDst : uint64_t {
    CACHELINE_ALL = ::CACHELINE_ALL, CACHELINE_UB = ::CACHELINE_UB, CACHELINE_OUT = ::CACHELINE_OUT,
    CACHELINE_ATOMIC = ::CACHELINE_ATOMIC,
};
enum class MemDsbT { ALL = DSB_ALL, DDR = DSB_DDR, UB = DSB_UB, SEQ = DSB_SEQ };

template <typename T, CacheLine extent, DcciDst target = DcciDst::CACHELINE_ALL, template <typename> class Tensor>
void DataCacheCleanAndInvalid(const Tensor<T>& tensor)
{
    dcci(tensor.Pointer(), static_cast<int>(extent), static_cast<int>(target));
}

template <typename Offset>
void DataCachePreload(const GlobalTensor<uint64_t>& tensor, Offset bytes)
{
    commsim::engine::preload(reinterpret_cast<uint8_t*>(tensor.Pointer()) + bytes);
}

template <typename T>
void WriteGmByPassDCache(T* address, commsim::Exactly<T> value) { st_dev(value, address); }
template <typename T>
T ReadGmByPassDCache(T* address) { return ld_dev(const_cast<std::remove_cv_t<T>*>(address)); }

template <MemDsbT scope>
void DataSyncBarrier() { dsb(static_cast<int>(scope)); }

template <typename T>
void SetAtomicType() { commsim::set_atomic_type<T>(); }

#define COMMSIM_ATOMIC(Name, instruction) \
    template <typename T>                 \
    void Name()                           \
    {                                     \
        instruction();                    \
        commsim::set_atomic_type<T>();    \
    }
COMMSIM_ATOMIC(SetAtomicAdd, set_atomic_add)
COMMSIM_ATOMIC(SetAtomicMax, set_atomic_max)
COMMSIM_ATOMIC(SetAtomicMin, set_atomic_min)
#undef COMMSIM_ATOMIC

// The 950's scalar atomics. Each returns the value that it found.
template <typename T>
T AtomicAdd(T* address, commsim::Exactly<T> value) { return atomicAdd(address, value); }
template <typename T>
T AtomicMax(T* address, commsim::Exactly<T> value) { return atomicMax(address, value); }
template <typename T>
T AtomicMin(T* address, commsim::Exactly<T> value) { return atomicMin(address, value); }
template <typename T>
T AtomicExch(T* address, commsim::Exactly<T> value) { return atomicExch(address, value); }
template <typename T>
T AtomicCas(T* address, commsim::Exactly<T> expected, commsim::Exactly<T> value)
{
    return atomicCAS(address, expected, value);
}

enum class AtomicDtype { ATOMIC_NONE, ATOMIC_F32, ATOMIC_F16, ATOMIC_S16, ATOMIC_S32, ATOMIC_S8, ATOMIC_BF16 };
enum class AtomicOp { ATOMIC_SUM };

template <AtomicDtype type, AtomicOp op>
void SetStoreAtomicConfig() { set_st_atomic_cfg(static_cast<int>(type), static_cast<int>(op)); }
inline void GetStoreAtomicConfig(uint16_t& type, uint16_t& op) { type = get_st_atomic_cfg(), op = ATOMIC_SUM; }

inline void SetAtomicNone() { set_atomic_none(); }
inline void DisableDmaAtomic() { set_atomic_none(); }

} // namespace AscendC

// The short forms of the vendor's operator libraries.
#define SET_FLAG(from, to, id) __commsim_set_flag<__commsim_event::from##_##to>(id)
#define WAIT_FLAG(from, to, id) __commsim_wait_flag<__commsim_event::from##_##to>(id)
#define PIPE_BARRIER(pipe) __commsim_barrier<PIPE_##pipe>()
using __commsim_event = AscendC::HardEvent;
template <AscendC::HardEvent event>
void __commsim_set_flag(int32_t id) { AscendC::SetFlag<event>(id); }
template <AscendC::HardEvent event>
void __commsim_wait_flag(int32_t id) { AscendC::WaitFlag<event>(id); }
template <pipe_t pipe>
void __commsim_barrier() { AscendC::PipeBarrier<pipe>(); }
