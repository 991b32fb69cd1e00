// A core's place in its launch, and the calls around a kernel's entry.
#pragma once

#include <cassert>

#include "arithmetic.h"
#include "printing.h"

#define __kfc_workspace__
#define ASCEND_IS_AIC (__commsim_is_cube())
#define ASCEND_IS_AIV (!__commsim_is_cube())
#define ASCEND_IS_NOT_AIC (!__commsim_is_cube())
#define ASCEND_IS_NOT_AIV (__commsim_is_cube())
inline bool __commsim_is_cube() { return commsim::this_core().is_cube; }

namespace commsim {

// In a mixed launch both kinds of core run the same source, and each skips the calls that are the other's.
// In any other launch nothing is skipped, so that a call on the wrong kind of core is a finding.
inline bool skips_vector_work() { return this_core().is_mixed && this_core().is_cube; }
inline bool skips_cube_work() { return this_core().is_mixed && !this_core().is_cube; }

constexpr uint64_t FIRST_CTRL = 1ULL << 60 | 1 << 3; // on the 950

// `fault` is a code in diagnostics/faults, followed by the names of the numbers that its words show.
inline void require(bool condition, const char* fault, int64_t first = 0, int64_t second = 0)
{
    if (!condition) engine::fault(fault, first, second);
}

} // namespace commsim

namespace AscendC {

constexpr int32_t MIX = 0, AIC = 1, AIV = 2;
constexpr uint16_t ONE_BLK_SIZE = 32, ONE_REPEAT_BYTE_SIZE = 256;
constexpr uint8_t DEFAULT_BLK_NUM = 8, DEFAULT_BLK_STRIDE = 1, DEFAULT_REPEAT_STRIDE = 8, MAX_REPEAT_TIMES = 255;
constexpr int32_t BLOCK_CUBE = 16, DEFAULT_C0_SIZE = 32;
constexpr int32_t B16_DATA_NUM_PER_BLOCK = 16, B32_DATA_NUM_PER_BLOCK = 8, B16_DATA_NUM_PER_REPEAT = 128;
constexpr int32_t B32_DATA_NUM_PER_REPEAT = 64, ONE_BYTE_BIT_SIZE = 8;
constexpr uint32_t TOTAL_L0A_SIZE = 64 << 10, TOTAL_L0B_SIZE = 64 << 10, TMP_UB_SIZE = 8 << 10;
#if __NPU_ARCH__ == 3510
constexpr uint32_t TOTAL_UB_SIZE = 248 << 10, TMP_UB_OFFSET = TOTAL_UB_SIZE;
constexpr uint32_t TOTAL_L1_SIZE = 512 << 10, TOTAL_L0C_SIZE = 256 << 10;
#else
constexpr uint32_t TOTAL_UB_SIZE = 192 << 10, TMP_UB_OFFSET = TOTAL_UB_SIZE - TMP_UB_SIZE;
constexpr uint32_t TOTAL_L1_SIZE = (512 << 10) - 128, TOTAL_L0C_SIZE = 128 << 10;
#endif
constexpr int32_t TOTAL_VEC_LOCAL_SIZE = TMP_UB_OFFSET;
constexpr uint64_t MASK_PLACEHOLDER = 0, FULL_MASK = ~0ULL;

// Vector cores are counted one by one, so those of a mixed launch have twice as many indices as it has blocks.
inline int64_t GetBlockIdx() { return get_block_idx() * get_subblockdim() + get_subblockid(); }
inline int64_t GetBlockNum() { return get_block_num(); }
inline int64_t GetSubBlockIdx() { return get_subblockid(); }
inline int64_t GetSubBlockNum() { return get_subblockdim(); }
inline int64_t GetTaskRatio() { return get_subblockdim(); }
inline int64_t GetTaskRation() { return get_subblockdim(); }
constexpr int16_t GetDataBlockSizeInBytes() { return ONE_BLK_SIZE; }
constexpr uint32_t GetUBSizeInBytes() { return TOTAL_UB_SIZE; }
inline uint32_t GetRuntimeUBSize() { return commsim::engine::memory_size(static_cast<int>(commsim::Space::UB)); }

// A workspace starts with the part that the vendor's libraries keep for themselves.
constexpr uint32_t RESERVED_WORKSPACE = 16 << 20;
inline GM_ADDR GetSysWorkSpacePtr() { return commsim::this_core().workspace; }
inline void SetSysWorkspaceForce(GM_ADDR workspace) { commsim::this_core().workspace = workspace; }
inline void SetSysWorkspace(GM_ADDR workspace) { SetSysWorkspaceForce(GetSysWorkSpacePtr() ?: workspace); }
inline void SetSysWorkSpace(GM_ADDR workspace) { SetSysWorkspace(workspace); }
inline GM_ADDR GetUserWorkspace(GM_ADDR workspace) { return (GetSysWorkSpacePtr() ?: workspace) + RESERVED_WORKSPACE; }

inline void ICachePreLoad(int64_t) {}
inline int64_t GetICachePreloadStatus() { return 0; } // idle

// There is no clock, so a time-out counts the core's instructions.
inline int64_t GetSystemCycle() { return commsim::engine::instructions(); }

inline void InitSocState()
{
    set_atomic_none();
    set_mask_norm();
    if (!commsim::this_core().is_cube) set_vector_mask(-1, -1);
    if (commsim::engine::is_950()) set_ctrl((get_ctrl() & 1ULL << 48) | commsim::FIRST_CTRL);
}

inline void Trap() { __builtin_abort(); }

// Outside a SuperKernel, a kernel starts only when the one before it has ended.
template <pipe_t = PIPE_MTE3, pipe_t = PIPE_FIX, bool FORCE = false>
void SetNextTaskStart() { commsim::require(!FORCE, "early-start"); }
template <bool FORCE = false>
void WaitPreTaskEnd() { commsim::require(!FORCE, "early-start"); }

enum class EngineType : int32_t { AIC = 1, AIV };
template <EngineType engine, auto function, typename... Arguments>
void Async(Arguments... arguments)
{
    if (commsim::this_core().is_cube == (engine == EngineType::AIC)) function(arguments...);
}

template <int count = 1>
void Nop()
{
    if (count > 0 && commsim::engine::is_950()) pipe_barrier(PIPE_ALL);
}

} // namespace AscendC

using AscendC::GetSysWorkSpacePtr;

#ifdef __DAV_CUBE__
constexpr int32_t g_coreType = AscendC::AIC;
#else
constexpr int32_t g_coreType = AscendC::AIV;
#endif
