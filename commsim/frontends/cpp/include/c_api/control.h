// The C API's synchronisation, modes and queries.
#pragma once

#include "../ascendc/dump.h"
#include "../ascendc/printing.h"
#include "../ascendc/sync.h"

inline void asc_init()
{
    if (!commsim::this_core().is_cube) set_atomic_none(), set_mask_norm(), set_vector_mask(-1, -1);
}

inline int64_t asc_get_block_idx() { return get_block_idx(); }
inline int64_t asc_get_block_num() { return get_block_num(); }
inline int64_t asc_get_sub_block_id() { return get_subblockid(); }
inline int64_t asc_get_sub_block_num() { return get_subblockdim(); }
inline int64_t asc_get_system_cycle() { return commsim::engine::instructions(); }
inline uint64_t asc_get_phy_buf_addr(uint64_t offset) { return get_imm(offset); }
inline int64_t asc_get_ctrl() { return get_ctrl(); }
inline void asc_set_ctrl(uint64_t bits) { set_ctrl(bits); }

inline void asc_sync() { pipe_barrier(PIPE_ALL); }
inline void asc_sync_vec() { pipe_barrier(PIPE_ALL); }
inline void asc_sync_pipe(pipe_t pipe) { pipe_barrier(pipe); }
inline void asc_sync_notify(pipe_t from, pipe_t to, int id) { set_flag(from, to, id); }
inline void asc_sync_wait(pipe_t from, pipe_t to, int id) { wait_flag(from, to, id); }
template <typename Scope>
void asc_sync_data_barrier(Scope scope) { dsb(scope); }

namespace commsim {

// The pipe's later work follows its earlier work, and so does that of V and of the other pipe of copies.
inline void finish_copies(pipe_t pipe, pipe_t other, int id)
{
    set_flag(pipe, other, id), set_flag(pipe, PIPE_V, id);
    wait_flag(pipe, other, id), wait_flag(pipe, PIPE_V, id);
    pipe_barrier(pipe);
}

} // namespace commsim

inline void asc_sync_mte2(int id) { commsim::finish_copies(PIPE_MTE2, PIPE_MTE3, id); }
inline void asc_sync_mte3(int id) { commsim::finish_copies(PIPE_MTE3, PIPE_MTE2, id); }

// Cross-core flags of modes 0, 1 and 2. Before the 950, a wait holds every pipe.
#define COMMSIM_BETWEEN_CORES(name, mode)                                                                     \
    inline void asc_sync_##name##_arrive(pipe_t pipe, int id) { ffts_cross_core_sync(pipe, 1 | mode << 4 | (id & 15) << 8); } \
    inline void asc_sync_##name##_wait(pipe_t pipe, int id)                                                   \
    {                                                                                                         \
        commsim::engine::is_950() ? wait_flag_dev(pipe, id) : wait_flag_dev(id);                              \
    }
COMMSIM_BETWEEN_CORES(inter, 0)
COMMSIM_BETWEEN_CORES(subblock, 1)
COMMSIM_BETWEEN_CORES(block, 2)
#undef COMMSIM_BETWEEN_CORES
inline void asc_sync_intra_arrive(pipe_t pipe, int id) { set_intra_block(pipe, id); }
inline void asc_sync_intra_wait(pipe_t pipe, int id) { wait_intra_block(pipe, id); }

enum ascMutexExecuteMode { ASC_LOCK_BLOCK, ASC_LOCK_NON_BLOCK };
inline void asc_lock(pipe_t pipe, int id, ascMutexExecuteMode mode = ASC_LOCK_BLOCK) { get_buf(pipe, id, mode); }
inline void asc_unlock(pipe_t pipe, int id, ascMutexExecuteMode mode = ASC_LOCK_BLOCK) { rls_buf(pipe, id, mode); }

inline void asc_set_atomic_none() { set_atomic_none(); }
#define COMMSIM_ATOMIC(name, type)                                                                            \
    inline void asc_set_atomic_add_##name() { set_atomic_add(), set_atomic_##type(); }                        \
    inline void asc_set_atomic_max_##name() { set_atomic_max(), set_atomic_##type(); }                        \
    inline void asc_set_atomic_min_##name() { set_atomic_min(), set_atomic_##type(); }
COMMSIM_ATOMIC(float, f32) COMMSIM_ATOMIC(float16, f16) COMMSIM_ATOMIC(bfloat, bf16)
COMMSIM_ATOMIC(int, s32) COMMSIM_ATOMIC(int16, s16) COMMSIM_ATOMIC(int8, s8)
#undef COMMSIM_ATOMIC
