// The 950's calls that compute on registers and masks. A first template argument names the element type, and is not
// used.
#pragma once

#include "reg_types.h"

namespace AscendC::Reg {

enum class IndexOrder { INCREASE_ORDER, DECREASE_ORDER };
enum class HistogramsBinType { BIN0, BIN1 };
enum class HistogramsType { FREQUENCY, ACCUMULATE };
enum class GatherMaskMode { NO_STORE_REG, STORE_REG };
enum class PairReduce { SUM };

struct CastTrait {
    RegLayout layoutMode = RegLayout::UNKNOWN;
    SatMode satMode = SatMode::UNKNOWN;
    MaskMergeMode mrgMode = MaskMergeMode::ZEROING;
    RoundMode roundMode = RoundMode::UNKNOWN;
};
inline constexpr CastTrait castTrait{RegLayout::ZERO, SatMode::SAT, MaskMergeMode::ZEROING, RoundMode::CAST_RINT};

#define COMMSIM_OPTIONS(Name, ...)                      \
    struct Name##SpecificMode {                         \
        MaskMergeMode mrgMode = MaskMergeMode::ZEROING; \
        __VA_ARGS__;                                    \
        Name##Algo algo = Name##Algo::INTRINSIC;        \
    };
COMMSIM_OPTIONS(Exp) COMMSIM_OPTIONS(Ln) COMMSIM_OPTIONS(Log) COMMSIM_OPTIONS(Log2) COMMSIM_OPTIONS(Log10)
COMMSIM_OPTIONS(Div, bool precisionMode = false) COMMSIM_OPTIONS(Sqrt, bool precisionMode = false)
#undef COMMSIM_OPTIONS

} // namespace AscendC::Reg

namespace commsim {

constexpr RoundMode rounding(AscendC::RoundMode mode)
{
    constexpr RoundMode BY_MODE[] = {RoundMode::CAST_RINT,  RoundMode::CAST_RINT,  RoundMode::CAST_FLOOR,
        RoundMode::CAST_CEIL,
                                     RoundMode::CAST_ROUND, RoundMode::CAST_TRUNC, RoundMode::CAST_ODD};
    return BY_MODE[static_cast<int>(mode)];
}

// These calls take either a mode or a pointer to their options.
constexpr MaskMergeMode merging(MaskMergeMode mode) { return mode; }
constexpr bool keeps_subnormals(MaskMergeMode) { return false; }
template <typename Options>
constexpr MaskMergeMode merging(const Options* options) { return options->mrgMode; }
template <typename Options>
constexpr bool keeps_subnormals(const Options* options) { return keeps_subnormals(options->algo); }

template <typename Instruction, typename Register, typename Other>
void compare(Instruction instruction, AscendC::Reg::MaskReg& dst, const Register& src, const Other& other,
             AscendC::Reg::MaskReg mask, CMPMODE mode)
{
    if constexpr (IS_PAIR<Register>) {
        AscendC::Reg::MaskReg halves[2], odd;
        for (int i = 0; i < 2; i++) instruction(halves[i].Renewed(), half_of(src, i), half_of(other, i),
            half_of(mask, i), mode);
        reg::MaskDeInterleave(TYPE<uint32_t>, dst.Renewed(), odd.Renewed(), halves[0], halves[1]);
    } else {
        instruction(dst.Renewed(), src, other, mask, mode);
    }
}

} // namespace commsim

namespace AscendC::Reg {

#define COMMSIM_MODE MaskMergeMode mode = MaskMergeMode::ZEROING
#define COMMSIM_REGISTER(R) typename R, typename = typename R::ActualT
#define COMMSIM_UNARY(Name)                                                                                            \
    template <typename = DefaultType, COMMSIM_MODE, COMMSIM_REGISTER(R)>                                               \
    void Name(R& dst, const R& src, const MaskReg& mask) { commsim::by_lane(commsim::reg::Name, dst, src, mask, mode); }
#define COMMSIM_BINARY(Name, instruction)                                                                              \
    template <typename = DefaultType, COMMSIM_MODE, COMMSIM_REGISTER(R)>                                               \
    void Name(R& dst, const R& src0, const R& src1, const MaskReg& mask)                                               \
    {                                                                                                                  \
        commsim::by_lane(commsim::reg::instruction, dst, src0, src1, mask, mode);                                      \
    }
#define COMMSIM_SHIFT(Name)                                                                                            \
    template <typename = DefaultType, typename = DefaultType, COMMSIM_MODE, typename R, typename S>                    \
    void Name(R& dst, const R& src, const S& shifts, const MaskReg& mask)                                              \
    {                                                                                                                  \
        commsim::by_lane(commsim::reg::Name, dst, src, shifts, mask, mode);                                            \
    }
#define COMMSIM_WITH_SCALAR(Name)                                                                                      \
    template <typename = DefaultType, typename U, COMMSIM_MODE, typename R>                                            \
    void Name(R& dst, const R& src, U scalar, const MaskReg& mask)                                                     \
    {                                                                                                                  \
        commsim::by_lane(commsim::reg::Name, dst, src, scalar, mask, mode);                                            \
    }
#define COMMSIM_INEXACT(Name, instruction)                                                                             \
    template <typename = DefaultType, auto mode = MaskMergeMode::ZEROING, COMMSIM_REGISTER(R), typename... Rest>       \
    void Name(R& dst, const Rest&... rest)                                                                             \
    {                                                                                                                  \
        commsim::by_lane(commsim::reg::instruction, dst, rest..., commsim::merging(mode),                              \
            commsim::keeps_subnormals(mode));                                                                          \
    }
COMMSIM_UNARY(Abs) COMMSIM_UNARY(Neg) COMMSIM_UNARY(Not) COMMSIM_UNARY(Relu)
COMMSIM_BINARY(Add, Add) COMMSIM_BINARY(Sub, Sub) COMMSIM_BINARY(Mul, Mul) COMMSIM_BINARY(Max, Max)
COMMSIM_BINARY(Min, Min)
COMMSIM_BINARY(And, And) COMMSIM_BINARY(Or, Or) COMMSIM_BINARY(Xor, Xor) COMMSIM_BINARY(Prelu, Prelu)
COMMSIM_BINARY(MulAddDst, MulAddDst) COMMSIM_BINARY(Mula, MulAddDst) COMMSIM_BINARY(AbsSub, AbsSub)
COMMSIM_BINARY(FusedAbsSub, AbsSub) COMMSIM_BINARY(MulDstAdd, MulDstAdd) COMMSIM_BINARY(FusedMulDstAdd, MulDstAdd)
COMMSIM_SHIFT(ShiftLeft) COMMSIM_SHIFT(ShiftRight)
COMMSIM_WITH_SCALAR(Adds) COMMSIM_WITH_SCALAR(Axpy) COMMSIM_WITH_SCALAR(Maxs) COMMSIM_WITH_SCALAR(Mins)
COMMSIM_WITH_SCALAR(Muls) COMMSIM_WITH_SCALAR(ShiftLefts) COMMSIM_WITH_SCALAR(ShiftRights)
COMMSIM_WITH_SCALAR(LeakyRelu)
COMMSIM_INEXACT(Div, Div) COMMSIM_INEXACT(Exp, Exp) COMMSIM_INEXACT(Ln, Ln) COMMSIM_INEXACT(Log, Ln)
COMMSIM_INEXACT(Log2, Log2) COMMSIM_INEXACT(Log10, Log10) COMMSIM_INEXACT(Sqrt, Sqrt)
#undef COMMSIM_UNARY
#undef COMMSIM_BINARY
#undef COMMSIM_SHIFT
#undef COMMSIM_WITH_SCALAR
#undef COMMSIM_INEXACT

template <typename = DefaultType, typename R>
void Mull(R& low, R& high, const R& src0, const R& src1, const MaskReg& mask)
{
    commsim::reg::Mull(low, high, src0, src1, mask);
}

// A mask that is read is taken as a copy, since it may be the one that is written.
#define COMMSIM_WITH_CARRY(Name, NameWithIn, instruction)                                                              \
    template <typename = DefaultType, typename R>                                                                      \
    void Name(MaskReg& carry, R& dst, const R& src0, const R& src1, MaskReg mask)                                      \
    {                                                                                                                  \
        commsim::reg::instruction(carry.Renewed(), dst, src0, src1, mask);                                             \
    }                                                                                                                  \
    template <typename = DefaultType, typename R>                                                                      \
    void NameWithIn(MaskReg& carry, R& dst, const R& src0, const R& src1, MaskReg carryIn, MaskReg mask)               \
    {                                                                                                                  \
        commsim::reg::instruction(carry.Renewed(), dst, src0, src1, mask, carryIn);                                    \
    }
COMMSIM_WITH_CARRY(Add, AddC, AddC) COMMSIM_WITH_CARRY(AddCarryOut, AddCarryOuts, AddC)
COMMSIM_WITH_CARRY(Sub, SubC, SubC) COMMSIM_WITH_CARRY(SubCarryOut, SubCarryOuts, SubC)
#undef COMMSIM_WITH_CARRY

template <typename = DefaultType, COMMSIM_MODE, typename U, typename R>
std::enable_if_t<!std::is_same_v<U, R>> Duplicate(R& dst, U value, const MaskReg& mask)
{
    commsim::by_lane(commsim::engine::fill, dst, value, mask, mode);
}

template <typename = DefaultType, typename U, COMMSIM_REGISTER(R)>
void Duplicate(R& dst, U value) { Duplicate(dst, value, CreateMask<uint8_t>()); }

template <typename = DefaultType, HighLowPart part = HighLowPart::LOWEST, COMMSIM_MODE, COMMSIM_REGISTER(R)>
void Duplicate(R& dst, const R& src, const MaskReg& mask)
{
    const commsim::Word end = commsim::half_of(src, static_cast<int>(part));
    commsim::by_lane(commsim::engine::spread, dst, end, mask, mode, part);
}

template <typename = DefaultType, MaskMergeMode mode = MaskMergeMode::MERGING, COMMSIM_REGISTER(R)>
void Move(R& dst, const R& src, const MaskReg& mask) { commsim::by_lane(commsim::reg::Move, dst, src, mask, mode); }
template <typename = DefaultType, COMMSIM_REGISTER(R)>
void Move(R& dst, const R& src) { dst = src; }
template <typename T = DefaultType, MaskMergeMode mode = MaskMergeMode::MERGING, COMMSIM_REGISTER(R), typename... Mask>
void Copy(R& dst, const R& src, const Mask&... mask)
{
    if constexpr (sizeof...(mask)) Move<T, mode>(dst, src, mask...);
    else dst = src;
}

template <typename = DefaultType, IndexOrder order = IndexOrder::INCREASE_ORDER, typename U, typename R>
void Arange(R& dst, U start)
{
    constexpr bool descends = order == IndexOrder::DECREASE_ORDER;
    int half = 0;
    commsim::by_lane([&](commsim::Word part) {
        commsim::reg::Arange(part, commsim::IS_PAIR<R> ? U(start + U(32 * (half++ != descends))) : start, descends);
    }, dst);
}

template <typename = DefaultType, COMMSIM_REGISTER(R)>
void Select(R& dst, const R& src0, const R& src1, const MaskReg& mask)
{
    commsim::by_lane(commsim::reg::Select, dst, src0, src1, mask);
}

template <typename = DefaultType, CMPMODE mode = CMPMODE::EQ, typename R>
void Compare(MaskReg& dst, const R& src0, const R& src1, const MaskReg& mask)
{
    commsim::compare(commsim::reg::Compare, dst, src0, src1, mask, mode);
}

#define COMMSIM_WITH_SCALAR(Name)                                                            \
    template <typename = DefaultType, CMPMODE mode = CMPMODE::EQ, typename R, typename U>    \
    void Name(MaskReg& dst, const R& src, U scalar, const MaskReg& mask)                     \
    {                                                                                        \
        commsim::compare(commsim::reg::Compares, dst, src, scalar, mask, mode);              \
    }
COMMSIM_WITH_SCALAR(Compares) COMMSIM_WITH_SCALAR(CompareScalar)
#undef COMMSIM_WITH_SCALAR

// A pair of registers has as many lanes as one register of 32-bit types, so between these two no lane is skipped.
template <typename = DefaultType, typename = DefaultType, const CastTrait& trait = castTrait, typename R, typename S>
void Cast(R& dst, const S& src, const MaskReg& mask)
{
    static_assert(trait.mrgMode == MaskMergeMode::ZEROING, "a Cast has no MERGING mode");
    if (trait.roundMode == RoundMode::CAST_HYBRID) return commsim::engine::refuse("CAST_HYBRID");
    const auto cast = [](commsim::Word to, commsim::Word from, commsim::Word on, RegLayout layout = RegLayout::ZERO) {
        commsim::reg::Cast(to, from, on, commsim::RegLayout(layout), commsim::rounding(trait.roundMode), trait.satMode);
    };
    if constexpr (commsim::IS_PAIR<R>) {
        S spread[2];
        commsim::reg::Interleave(spread[0], spread[1], src, src);
        int half = 0;
        commsim::by_lane([&](commsim::Word to, commsim::Word on) { cast(to, spread[half++], on); }, dst, mask);
    } else if constexpr (commsim::IS_PAIR<S>) {
        R spread[2];
        for (int i = 0; i < 2; i++) cast(spread[i], commsim::half_of(src, i), commsim::half_of(mask, i));
        commsim::reg::DeInterleave(dst, spread[1], spread[0], spread[1]);
    } else {
        cast(dst, src, mask, trait.layoutMode);
    }
}

template <typename = DefaultType, RoundMode rounding = RoundMode::CAST_NONE, COMMSIM_MODE, typename R>
void Truncate(R& dst, const R& src, const MaskReg& mask)
{
    commsim::reg::Truncate(dst, src, mask, commsim::rounding(rounding));
}

#define COMMSIM_FUSED(Prefix)                                                                                          \
    template <typename = DefaultType, typename = DefaultType, typename U, RegLayout layout = RegLayout::ZERO,          \
              typename R, typename S>                                                                                  \
    void Prefix##MulsCast(R& dst, const S& src, U scalar, const MaskReg& mask)                                         \
    {                                                                                                                  \
        commsim::reg::MulsCast(dst, src, scalar, mask, commsim::RegLayout(layout));                                    \
    }                                                                                                                  \
    template <typename = DefaultType, typename = DefaultType, RegLayout layout = RegLayout::ZERO, COMMSIM_MODE,        \
              typename R, typename S>                                                                                  \
    void Prefix##ExpSub(R& dst, const S& src0, const S& src1, const MaskReg& mask)                                     \
    {                                                                                                                  \
        commsim::reg::ExpSub(dst, src0, src1, mask, commsim::RegLayout(layout));                                       \
    }
COMMSIM_FUSED() COMMSIM_FUSED(Fused)
#undef COMMSIM_FUSED

#define COMMSIM_REDUCTION(Name, instruction, ...)                                                                      \
    template <typename = DefaultType, COMMSIM_MODE, typename R, typename S>                                            \
    void Name(R& dst, const S& src, const MaskReg& mask) { commsim::reg::instruction(dst, src, mask, ##__VA_ARGS__); }
#define COMMSIM_KIND(Name, KIND)                                                                                       \
    COMMSIM_REDUCTION(Reduce##Name, Reduce, commsim::ReduceType::KIND)                                                 \
    COMMSIM_REDUCTION(Reduce##Name##WithDataBlock, ReduceDataBlock, commsim::ReduceType::KIND)
COMMSIM_KIND(Sum, SUM) COMMSIM_KIND(Max, MAX) COMMSIM_KIND(Min, MIN)
COMMSIM_REDUCTION(PairReduceSum, PairReduceElem)
#undef COMMSIM_KIND
#undef COMMSIM_REDUCTION

template <ReduceType kind = ReduceType::SUM, typename = DefaultType, typename = DefaultType, COMMSIM_MODE,
    typename R, typename S>
void Reduce(R& dst, const S& src, const MaskReg& mask)
{
    commsim::reg::Reduce(dst, src, mask, commsim::ReduceType(kind));
}
template <ReduceType kind = ReduceType::SUM, typename = DefaultType, COMMSIM_MODE, typename R>
void ReduceDataBlock(R& dst, const R& src, const MaskReg& mask)
{
    commsim::reg::ReduceDataBlock(dst, src, mask, commsim::ReduceType(kind));
}
template <ReduceType kind = ReduceType::SUM, typename = DefaultType, typename = DefaultType, COMMSIM_MODE,
    typename R, typename S>
std::enable_if_t<!std::is_same_v<R, S>> ReduceDataBlock(R& dst, const S& src, const MaskReg& mask)
{
    commsim::reg::ReduceDataBlock(dst, src, mask, kind);
}
template <PairReduce = PairReduce::SUM, typename = DefaultType, COMMSIM_MODE, typename R>
void PairReduceElem(R& dst, const R& src, const MaskReg& mask) { commsim::reg::PairReduceElem(dst, src, mask); }

template <typename = DefaultType, typename = DefaultType, HistogramsBinType bins, HistogramsType type, typename S,
    typename R>
void Histograms(R& dst, const S& src, const MaskReg& mask)
{
    commsim::reg::Histograms(dst, src, mask, bins == HistogramsBinType::BIN1, type == HistogramsType::ACCUMULATE);
}
#undef COMMSIM_REGISTER
#undef COMMSIM_MODE

// Each of these has an older name too.
#define COMMSIM_OF_TWO(Name, instruction) \
    inline void Name(MaskReg& dst, MaskReg src0, MaskReg src1, MaskReg mask)                                           \
    {                                                                                                                  \
        commsim::reg::instruction(dst.Renewed(), src0, src1, mask);                                                    \
    }
#define COMMSIM_OF_ONE(Name, instruction) \
    inline void Name(MaskReg& dst, MaskReg src, MaskReg mask) { commsim::reg::instruction(dst.Renewed(), src, mask); }
#define COMMSIM_BOTH(form, Name, Older) form(Name, Older) form(Older, Older)
COMMSIM_BOTH(COMMSIM_OF_TWO, And, MaskAnd) COMMSIM_BOTH(COMMSIM_OF_TWO, Or, MaskOr)
COMMSIM_BOTH(COMMSIM_OF_TWO, Xor, MaskXor)
COMMSIM_BOTH(COMMSIM_OF_TWO, Select, MaskSel) COMMSIM_BOTH(COMMSIM_OF_ONE, Not, MaskNot)
COMMSIM_BOTH(COMMSIM_OF_ONE, Move, MaskMov)
#undef COMMSIM_BOTH
#undef COMMSIM_OF_ONE
#undef COMMSIM_OF_TWO
inline void Move(MaskReg& dst, MaskReg src) { dst = src; }
inline void MaskMov(MaskReg& dst, MaskReg src) { dst = src; }

} // namespace AscendC::Reg
