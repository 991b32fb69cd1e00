// CumSum. The vendor's transposes its rows, and this spreads each element over a block. Both add in float, from the
// first element on, use only the vector pipe, and end in a barrier.
#pragma once

#include "queues.h"
#include "reductions.h"
#include "selection.h"

namespace AscendC {

enum class CumSumAlgorithm { CUMSUM_ALGORITHM_LINEBYLINE, CUMSUM_ALGORITHM_SKLANSKY };

struct CumSumConfig {
    bool isLastAxis = true, isReuseSource = false, outputLastRow = false;
    CumSumAlgorithm algorithm = CumSumAlgorithm::CUMSUM_ALGORITHM_LINEBYLINE;
};
inline constexpr CumSumConfig defaultCumSumConfig = {true, false, true};

// There are `outter` rows of `inner` elements.
struct CumSumInfo {
    uint32_t outter = 0, inner = 0;
};

} // namespace AscendC

namespace commsim {

template <typename To, typename From>
void convert_and_wait(const AscendC::LocalTensor<To>& dst, const AscendC::LocalTensor<From>& src, uint32_t count)
{
    if constexpr (std::is_same_v<To, From>) AscendC::Adds(dst, src, To(0), count);
    else AscendC::Cast(dst, src, AscendC::RoundMode::CAST_NONE, count);
    pipe_barrier(PIPE_V);
}

// In place. `blocks` has room for a block for each element.
inline void running_sum(const AscendC::LocalTensor<float>& row, const AscendC::LocalTensor<float>& blocks,
                        uint32_t count)
{
    constexpr uint32_t WIDTH = 8, MOST = 248 * WIDTH;
    for (uint32_t i = 0; i < count; i += MOST) {
        AscendC::Brcb(blocks[i * WIDTH], row[i], AscendC::Std::min(MOST, count - i) / WIDTH, {1, WIDTH});
    }
    for (uint32_t i = 1; i <= count; i++) {
        pipe_barrier(PIPE_V);
        if (i < count) AscendC::Add(blocks[i * WIDTH], blocks[(i - 1) * WIDTH], blocks[i * WIDTH], WIDTH);
    }
    for (uint32_t i = 0; i < count; i += MOST) {
        AscendC::BlockReduceMax(row[i], blocks[i * WIDTH], AscendC::Std::min(MOST, count - i) / WIDTH, 64, 1, 1, WIDTH);
    }
    pipe_barrier(PIPE_V);
}

} // namespace commsim

namespace AscendC {

template <typename T, const CumSumConfig& config = defaultCumSumConfig>
void CumSum(const LocalTensor<T>& dst, const LocalTensor<T>& lastRow, const LocalTensor<T>& src,
            const LocalTensor<uint8_t>& work, const CumSumInfo& info)
{
    if (commsim::this_core().is_cube) return;
    const uint32_t width = info.inner;
    commsim::require(width && width * commsim::SIZE<T> % ONE_BLK_SIZE == 0, "cumsum-rows");
    commsim::require(!config.isLastAxis || work.GetSize() >= 16 * width * (commsim::SIZE<T> == 2 ? 6 : 8),
        "cumsum-work");
    const LocalTensor<float> wide = work.ReinterpretCast<float>();
    for (uint32_t at = 0; at < info.outter * width; at += width) {
        if constexpr (config.isLastAxis) {
            commsim::convert_and_wait(wide, src[at], width);
            commsim::running_sum(wide, wide[width], width);
            commsim::convert_and_wait(dst[at], wide, width);
        } else if constexpr (std::is_same_v<T, float>) {
            at ? Add(dst[at], dst[at - width], src[at], width) : Adds(dst, src, 0.0f, width);
            pipe_barrier(PIPE_V);
        } else {
            commsim::convert_and_wait(wide[at], src[at], width);
            if (at) Add(wide[at], wide[at - width], wide[at], width);
            pipe_barrier(PIPE_V);
            commsim::convert_and_wait(dst[at], wide[at], width);
        }
    }
    if (config.outputLastRow) commsim::convert_and_wait(lastRow, dst[(info.outter - 1) * width], width);
    ResetMask();
}

template <typename T, const CumSumConfig& config = defaultCumSumConfig>
void CumSum(const LocalTensor<T>& dst, const LocalTensor<T>& lastRow, const LocalTensor<T>& src, const CumSumInfo& info)
{
    if (commsim::this_core().is_cube) return;
    const uint32_t bytes = info.inner * (config.isLastAxis ? 128 : info.outter * sizeof(float));
    CumSum<T, config>(dst, lastRow, src, GetTPipePtr()->Spare<uint8_t>(bytes), info);
}

} // namespace AscendC
