// Sums, maxima and minima.
#pragma once

#include "vector.h"

namespace commsim {

// The vendor's calls finish a reduction on the scalar unit, between these flags.
template <typename Work>
void on_scalar_unit(Work work)
{
    join(PIPE_V, PIPE_S);
    work();
    join(PIPE_S, PIPE_V);
    join(PIPE_S, PIPE_MTE3);
}

// Folds each repeat into `work`, and then those results, until one is left.
template <typename T>
void fold(decltype(&vcmax) extreme, T* dst, T* src, T* work, int32_t count)
{
    constexpr int32_t LANES = 256 / sizeof(T), PER_BLOCK = 32 / sizeof(T);
    for (; count > LANES; src = work, work += (count + PER_BLOCK - 1) / PER_BLOCK * PER_BLOCK) {
        Lanes::counted(count).apply(true, [&] { extreme(work, src, 1, 1, 1, 8, ONLY_VALUE); });
        pipe_barrier(PIPE_V);
        count = (count + LANES - 1) / LANES;
    }
    Lanes::counted(count).apply(true, [&] { extreme(dst, src, 1, 1, 1, 8, ONLY_VALUE); });
}

// Leaves the value in dst[0], and the bits of its first index in dst[1].
template <typename T>
void find(decltype(&vcmax) extreme, T* dst, T* src, T* work, int32_t count)
{
    using Index = std::conditional_t<sizeof(T) == 2, uint16_t, uint32_t>;
    constexpr int32_t LANES = 256 / sizeof(T);
    Lanes::counted(count).apply(true, [&] {
        extreme(work, src, 1, 1, 1, 8, VALUE_INDEX);
        on_scalar_unit([&] {
            int32_t best = 0;
            for (int32_t repeat = 1; repeat * LANES < count; repeat++) {
                const float value = work[2 * repeat], record = work[2 * best];
                if (record == record && !(extreme == vcmax ? value <= record : value >= record)) best = repeat;
            }
            const Index index = best * LANES + reinterpret_cast<Index*>(work)[2 * best + 1];
            dst[0] = work[2 * best];
            reinterpret_cast<Index*>(dst)[1] = index;
        });
    });
}

} // namespace commsim

namespace AscendC {

enum class ReduceOrder {
    ORDER_VALUE_INDEX = VALUE_INDEX, ORDER_INDEX_VALUE = INDEX_VALUE, ORDER_ONLY_VALUE = ONLY_VALUE,
    ORDER_ONLY_INDEX = ONLY_INDEX,
};

template <typename T, bool isSetMask = true>
void ReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>&, commsim::Lanes mask,
               int32_t repeat, int32_t srcRepStride)
{
    mask.apply(isSetMask, [&] {
        vcadd(dst.Pointer(), src.Pointer(), repeat, 1, 1, srcRepStride, 1);
        commsim::on_scalar_unit([&] {
            const int64_t total = get_acc_val();
            *dst.Pointer() = *reinterpret_cast<const T*>(&total);
        });
    });
}

template <typename T, bool isSetMask = true>
void ReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& work, int32_t count)
{
    if (count) ReduceSum<T, isSetMask>(dst, src, work, commsim::Lanes::counted(count), 1, 8);
}

template <typename T, bool isSetMask = true>
void WholeReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, commsim::Lanes mask, int32_t repeat,
                    int32_t dstRepStride, int32_t srcBlkStride, int32_t srcRepStride)
{
    mask.apply(isSetMask,
               [&] { vcadd(dst.Pointer(), src.Pointer(), repeat, dstRepStride, srcBlkStride, srcRepStride); });
}

template <typename T, bool isSetMask = true>
void RepeatReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t repeat, int32_t mask, int32_t,
                     int32_t srcBlkStride, int32_t dstRepStride, int32_t srcRepStride)
{
    WholeReduceSum<T, isSetMask>(dst, src, mask, repeat, dstRepStride, srcBlkStride, srcRepStride);
}

#define COMMSIM_EXTREME(Name, instruction)                                                                             \
    template <typename T>                                                                                              \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& work, int32_t count,         \
              bool withIndex = false)                                                                                  \
    {                                                                                                                  \
        const auto reduce = withIndex ? commsim::find<T> : commsim::fold<T>;                                           \
        if (count) reduce(instruction, dst.Pointer(), src.Pointer(), work.Pointer(), count);                  \
    }                                                                                                                  \
    template <typename T, bool isSetMask = true>                                                                       \
    void Whole##Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, commsim::Lanes mask, int32_t repeat,        \
                     int32_t dstRepStride, int32_t srcBlkStride, int32_t srcRepStride,                                 \
                     ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX)                                               \
    {                                                                                                                  \
        mask.apply(isSetMask, [&] {                                                                                    \
            instruction(dst.Pointer(), src.Pointer(), repeat, dstRepStride, srcBlkStride, srcRepStride,          \
                        static_cast<int>(order));                                                                      \
        });                                                                                                            \
    }

// In these, unlike the others, the repeats come before the mask.
#define COMMSIM_PARTS(Name, instruction)                                                                               \
    template <typename T, bool isSetMask = true>                                                                       \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t repeat, commsim::Lanes mask,               \
              int32_t dstRepStride, int32_t srcBlkStride, int32_t srcRepStride)                                        \
    {                                                                                                                  \
        mask.apply(isSetMask, [&] {                                                                                    \
            instruction(dst.Pointer(), src.Pointer(), repeat, dstRepStride, srcBlkStride, srcRepStride);         \
        });                                                                                                            \
    }

COMMSIM_EXTREME(ReduceMax, vcmax)
COMMSIM_EXTREME(ReduceMin, vcmin)
COMMSIM_PARTS(BlockReduceSum, vcgadd)
COMMSIM_PARTS(BlockReduceMax, vcgmax)
COMMSIM_PARTS(BlockReduceMin, vcgmin)
COMMSIM_PARTS(PairReduceSum, vcpadd)
#undef COMMSIM_EXTREME
#undef COMMSIM_PARTS

} // namespace AscendC
