// Sums, maxima and minima.
#pragma once

#include "vector.h"

namespace AscendC {

enum class ReduceType { NONE = -1, SUM, MAX, MIN };

} // namespace AscendC

namespace commsim {

// Before the 950, most of the vendor's reductions end on the scalar unit, between these flags.
template <typename Work>
void on_scalar_unit(Work work)
{
    join(PIPE_V, PIPE_S);
    work();
    join(PIPE_S, PIPE_V);
    join(PIPE_S, PIPE_MTE3);
}

// The elements of its work buffer that a reduction of whole repeats overwrites, before the 950. A maximum has a value
// and a lane for each repeat. If the index is wanted, each further round has blocks of its own.
template <typename T>
int32_t work_count(AscendC::ReduceType kind, int32_t repeat, bool with_index)
{
    if (kind == AscendC::ReduceType::SUM) return repeat;
    if (!with_index) return 2 * repeat;
    int32_t start = 0;
    for (; repeat > 1; repeat = AscendC::DivCeil(2 * repeat, 256 / SIZE<T>)) {
        start = AscendC::AlignUp(start + 2 * repeat, 32 / SIZE<T>);
    }
    return start ? start + 2 : 0;
}

template <typename T>
void reduce_repeats(AscendC::ReduceType kind, T* dst, T* src, T* work, Lanes mask, int32_t repeat, int32_t stride,
                    bool with_index, bool is_mask_set = true)
{
    mask.apply(is_mask_set, [&] {
        const int32_t used = engine::is_950() ? 0 : work_count<T>(kind, repeat, with_index);
        engine::reduce_all(static_cast<int>(kind), dst, src, repeat, stride, with_index, work, used);
        const bool ends_on_vector_unit = kind == AscendC::ReduceType::SUM && repeat > 256 / SIZE<T>;
        if (used && !ends_on_vector_unit) on_scalar_unit([] {});
    });
}

// A last repeat that is not whole is joined to the others on the scalar unit, and needs no more work buffer.
template <typename T>
void find_extreme(AscendC::ReduceType kind, T* dst, T* src, T* work, int32_t count, bool with_index)
{
    constexpr int32_t LANES = 256 / SIZE<T>;
    if (!count) return;
    Lanes::counted(count).apply(true, [&] {
        int32_t used = work_count<T>(kind, count < LANES ? 1 : count / LANES, with_index);
        used = engine::is_950() ? 0 : count > LANES && !used ? 2 : used;
        engine::reduce_all(static_cast<int>(kind), dst, src, 1, 8, with_index, work, used);
        if (used) on_scalar_unit([] {});
    });
}

} // namespace commsim

namespace AscendC {

enum class ReduceOrder {
    ORDER_VALUE_INDEX = VALUE_INDEX, ORDER_INDEX_VALUE = INDEX_VALUE, ORDER_ONLY_VALUE = ONLY_VALUE,
    ORDER_ONLY_INDEX = ONLY_INDEX,
};

// The repeats' sums are added as a tree.
template <typename T, bool isSetMask = true>
void ReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& work, commsim::Lanes mask,
               int32_t repeat, int32_t srcRepStride)
{
    commsim::reduce_repeats(ReduceType::SUM, dst.Pointer(), src.Pointer(), work.Pointer(), mask, repeat, srcRepStride,
                            false, isSetMask);
}

// Before the 950, they are added in order.
template <typename T, bool isSetMask = true>
void ReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& work, int32_t count)
{
    if (!count) return;
    commsim::Lanes::counted(count).apply(isSetMask, [&] {
        if (commsim::engine::is_950()) {
            commsim::engine::reduce_all(0, dst.Pointer(), src.Pointer(), 1, 8, false, work.Pointer(), 0);
            commsim::join(PIPE_V, PIPE_S);
            if constexpr (std::is_same_v<PrimT<T>, float> || std::is_same_v<PrimT<T>, half>) {
                const PrimT<T> total = *dst.Pointer();
                commsim::this_core().last_sums[commsim::SIZE<T> == 2] = commsim::bits_of(total);
            }
            return;
        }
        vcadd(dst.Pointer(), src.Pointer(), 1, 1, 1, 8, 1);
        commsim::on_scalar_unit([&] {
            const int64_t total = get_acc_val();
            *dst.Pointer() = GetScalarBitcodeValue<int64_t, PrimT<T>>(total);
        });
    });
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

#define COMMSIM_EXTREME(Name, kind, instruction)                                                                       \
    template <typename T>                                                                                              \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& work, int32_t count,         \
              bool withIndex = false)                                                                                  \
    {                                                                                                                  \
        commsim::find_extreme(kind, dst.Pointer(), src.Pointer(), work.Pointer(), count, withIndex);                   \
    }                                                                                                                  \
    template <typename T>                                                                                              \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& work, commsim::Lanes mask,   \
              int32_t repeat, int32_t srcRepStride, bool withIndex = false)                                            \
    {                                                                                                                  \
        commsim::reduce_repeats(kind, dst.Pointer(), src.Pointer(), work.Pointer(), mask, repeat, srcRepStride,        \
                                withIndex);                                                                            \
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

COMMSIM_EXTREME(ReduceMax, ReduceType::MAX, vcmax)
COMMSIM_EXTREME(ReduceMin, ReduceType::MIN, vcmin)
COMMSIM_PARTS(BlockReduceSum, vcgadd)
COMMSIM_PARTS(BlockReduceMax, vcgmax)
COMMSIM_PARTS(BlockReduceMin, vcgmin)
COMMSIM_PARTS(PairReduceSum, vcpadd)
#undef COMMSIM_EXTREME
#undef COMMSIM_PARTS

// These read registers that the vector pipe writes, so they need a flag from V to S.
template <typename T>
T GetAccVal()
{
    const bool is950 = commsim::engine::is_950();
    const int64_t bits = is950 ? commsim::this_core().last_sums[sizeof(T) == 2] : get_acc_val();
    return GetScalarBitcodeValue<int64_t, T>(bits);
}
template <typename T>
T GetReduceRepeatSumSpr() { return GetAccVal<T>(); }

template <typename T>
void GetReduceMaxMinCount(T& value) { value = GetScalarBitcodeValue<int64_t, T>(get_max_min_cnt()); }
template <typename T>
void GetReduceMaxMinCount(T& value, T& index)
{
    GetReduceMaxMinCount(value);
    index = GetScalarBitcodeValue<int64_t, T>(get_max_min_cnt() >> 32);
}
template <typename T, typename... Index>
void GetReduceRepeatMaxMinSpr(T& value, Index&... index) { GetReduceMaxMinCount(value, index...); }

// The newer spellings. In all of them the mask comes first.
template <ReduceType kind, typename T, typename U, bool isSetMask = true>
void ReduceRepeat(const LocalTensor<T>& dst, const LocalTensor<U>& src, commsim::Lanes mask, int32_t repeat,
                  int32_t dstRep, int32_t srcBlk, int32_t srcRep, ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX)
{
    if (kind == ReduceType::SUM) return WholeReduceSum<T, isSetMask>(dst, src, mask, repeat, dstRep, srcBlk, srcRep);
    if (kind == ReduceType::MAX) WholeReduceMax<T, isSetMask>(dst, src, mask, repeat, dstRep, srcBlk, srcRep, order);
    if (kind == ReduceType::MIN) WholeReduceMin<T, isSetMask>(dst, src, mask, repeat, dstRep, srcBlk, srcRep, order);
}

template <ReduceType kind, typename T, typename U, bool isSetMask = true>
void ReduceDataBlock(const LocalTensor<T>& dst, const LocalTensor<U>& src, commsim::Lanes mask, int32_t repeat,
                     int32_t dstRep, int32_t srcBlk, int32_t srcRep)
{
    const auto reduce = kind == ReduceType::SUM ? vcgadd : kind == ReduceType::MAX ? vcgmax : vcgmin;
    mask.apply(isSetMask, [&] { reduce(dst.Pointer(), src.Pointer(), repeat, dstRep, srcBlk, srcRep); });
}

template <ReduceType kind, typename T, typename U, bool isSetMask = true>
void ReducePairElem(const LocalTensor<T>& dst, const LocalTensor<U>& src, commsim::Lanes mask, int32_t repeat,
                    int32_t dstRep, int32_t srcBlk, int32_t srcRep)
{
    static_assert(kind == ReduceType::SUM, "pairs can only be added");
    PairReduceSum<T, isSetMask>(dst, src, repeat, mask, dstRep, srcBlk, srcRep);
}

} // namespace AscendC
