// A core's place in its launch, and the calls around a kernel's entry.
#pragma once

#include <cassert>
#include <cstdio>

#include "arithmetic.h"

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

// `fault` is a code in diagnostics/faults, followed by the names of the numbers that its words show.
inline void require(bool condition, const char* fault, int64_t first = 0, int64_t second = 0)
{
    if (!condition) engine::fault(fault, first, second);
}

// A parameter of this type takes no part in deducing T.
template <typename T>
using Exactly = std::enable_if_t<true, T>;

} // namespace commsim

namespace AscendC {

constexpr int32_t MIX = 0, AIC = 1, AIV = 2;
constexpr uint16_t ONE_BLK_SIZE = 32, ONE_REPEAT_BYTE_SIZE = 256;
constexpr uint8_t DEFAULT_BLK_NUM = 8, DEFAULT_BLK_STRIDE = 1, DEFAULT_REPEAT_STRIDE = 8, MAX_REPEAT_TIMES = 255;
constexpr int32_t BLOCK_CUBE = 16, DEFAULT_C0_SIZE = 32;
constexpr uint64_t MASK_PLACEHOLDER = 0, FULL_MASK = ~0ULL;

// Vector cores are counted one by one, so those of a mixed launch have twice as many indices as it has blocks.
inline int64_t GetBlockIdx() { return get_block_idx() * get_subblockdim() + get_subblockid(); }
inline int64_t GetBlockNum() { return get_block_num(); }
inline int64_t GetSubBlockIdx() { return get_subblockid(); }
inline int64_t GetSubBlockNum() { return get_subblockdim(); }
inline int64_t GetTaskRatio() { return get_subblockdim(); }
inline int64_t GetTaskRation() { return get_subblockdim(); }
constexpr int16_t GetDataBlockSizeInBytes() { return ONE_BLK_SIZE; }

// A workspace starts with the part that the vendor's libraries keep for themselves.
constexpr uint32_t RESERVED_WORKSPACE = 16 << 20;
inline GM_ADDR GetSysWorkSpacePtr() { return commsim::this_core().workspace; }
inline void SetSysWorkspaceForce(GM_ADDR workspace) { commsim::this_core().workspace = workspace; }
inline void SetSysWorkspace(GM_ADDR workspace) { SetSysWorkspaceForce(GetSysWorkSpacePtr() ?: workspace); }
inline GM_ADDR GetUserWorkspace(GM_ADDR workspace) { return (GetSysWorkSpacePtr() ?: workspace) + RESERVED_WORKSPACE; }

inline void ICachePreLoad(int64_t) {}

// There is no clock, so a time-out counts the core's instructions.
inline int64_t GetSystemCycle() { return commsim::engine::instructions(); }

template <typename T>
float ToFloat(const T& value) { return value; }
inline bfloat16_t ToBfloat16(float value) { return value; }

inline void InitSocState()
{
    set_atomic_none();
    set_mask_norm();
    if (!commsim::this_core().is_cube) set_vector_mask(-1, -1);
}

inline void Trap() { __builtin_abort(); }

using std::printf;
template <typename... Values>
void PRINTF(const char* format, Values... values) { std::printf(format, values...); }

} // namespace AscendC

using AscendC::GetSysWorkSpacePtr;

#ifdef __DAV_CUBE__
constexpr int32_t g_coreType = AscendC::AIC;
#else
constexpr int32_t g_coreType = AscendC::AIV;
#endif
