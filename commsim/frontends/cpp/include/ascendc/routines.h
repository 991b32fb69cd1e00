// Calls that are made of other calls: a fill of GM, and sums of rows.
#pragma once

#include "copies.h"
#include "queues.h"
#include "reductions.h"

namespace AscendC {

// The stores are still under way when it returns.
template <typename T>
void InitOutput(GlobalTensor<T> dst, uint32_t count, commsim::Exactly<T> value = 0)
{
    if (commsim::this_core().is_cube || !count) return;
    const uint32_t tile = Std::min<uint32_t>(count, MAX_REPEAT_TIMES * ONE_BLK_SIZE / commsim::SIZE<T>);
    const LocalTensor<T> filled = GetTPipePtr()->Spare<T>(tile);
    Duplicate(filled, value, tile);
    commsim::join(PIPE_V, PIPE_MTE3);
    for (uint32_t done = 0; done < count; done += tile) {
        DataCopyPad(dst[done], filled, DataCopyExtParams(1, Std::min(tile, count - done) * commsim::SIZE<T>, 0, 0, 0));
    }
}

template <typename T>
void Fill(GlobalTensor<T>& dst, uint64_t count, T value)
{
    InitOutput(dst, count, value);
    if (!commsim::this_core().is_cube) pipe_barrier(PIPE_MTE3);
}

template <typename T>
void InitGlobalMemory(GlobalTensor<T>& dst, uint64_t count, T value) { Fill(dst, count, value); }

// There are `outter` rows, `inner` elements apart. The first `n` of each count.
struct SumParams {
    uint32_t outter = 1, inner, n;
};

template <typename T, int32_t = -1, bool = false, bool = false>
void Sum(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>& work, const SumParams& p)
{
    constexpr uint32_t LANES = ONE_REPEAT_BYTE_SIZE / commsim::SIZE<T>;
    const bool are_rows_aligned = p.outter == 1 || p.inner * commsim::SIZE<T> % ONE_BLK_SIZE == 0;
    commsim::require(p.n && p.n <= p.inner && are_rows_aligned, "sum-rows");
    const auto add_up = [](const LocalTensor<T>& sums, const LocalTensor<T>& terms, uint32_t count) {
        WholeReduceSum(sums, terms, commsim::Lanes::counted(count), 1, 1, 1, DEFAULT_REPEAT_STRIDE);
    };
    for (uint32_t row = 0; row < p.outter; row++) {
        LocalTensor<T> terms = src[row * p.inner];
        uint32_t count = p.n;
        for (; count > LANES; count = DivCeil(count, LANES)) {
            add_up(work.ReinterpretCast<T>(), terms, count);
            terms = work.ReinterpretCast<T>();
            if (!commsim::skips_vector_work()) pipe_barrier(PIPE_V);
        }
        add_up(dst[row], terms, count);
        if (p.n > LANES && !commsim::skips_vector_work()) pipe_barrier(PIPE_V);
    }
}

template <typename T, int32_t = -1, bool = false, bool = false>
void Sum(const LocalTensor<T>& dst, const LocalTensor<T>& src, const SumParams& p)
{
    if (commsim::skips_vector_work()) return;
    const uint32_t repeats = DivCeil(p.n * commsim::SIZE<T>, ONE_REPEAT_BYTE_SIZE);
    Sum(dst, src, repeats > 1 ? GetTPipePtr()->Spare<uint8_t>(repeats * commsim::SIZE<T>) : LocalTensor<uint8_t>(), p);
}

} // namespace AscendC
