// The vector calls that work lane by lane. Each comes in three forms: with a count, with a number of lanes and
// repeats, and with a mask's bits and repeats.
#pragma once

#include "scalar_casts.h"
#include "tensors.h"

namespace AscendC {

struct UnaryRepeatParams {
    UnaryRepeatParams() = default;
    UnaryRepeatParams(uint16_t dstBlk, uint16_t srcBlk, uint8_t dstRep, uint8_t srcRep, bool isHalf = false)
        : dstBlkStride(dstBlk), srcBlkStride(srcBlk), dstRepStride(dstRep), srcRepStride(srcRep), halfBlock(isHalf) {}

    uint16_t dstBlkStride = 1, srcBlkStride = 1;
    uint8_t dstRepStride = 8, srcRepStride = 8, blockNumber = DEFAULT_BLK_NUM;
    bool halfBlock = false, repeatStrideMode = false, strideSizeMode = false; // no call reads the last four
};

struct BinaryRepeatParams {
    BinaryRepeatParams() = default;
    BinaryRepeatParams(uint8_t dstBlk, uint8_t src0Blk, uint8_t src1Blk, uint8_t dstRep, uint8_t src0Rep,
                       uint8_t src1Rep)
        : dstBlkStride(dstBlk),
          src0BlkStride(src0Blk),
          src1BlkStride(src1Blk),
          dstRepStride(dstRep),
          src0RepStride(src0Rep),
          src1RepStride(src1Rep)
    {
    }

    uint8_t dstBlkStride = 1, src0BlkStride = 1, src1BlkStride = 1;
    uint8_t dstRepStride = 8, src0RepStride = 8, src1RepStride = 8, blockNumber = DEFAULT_BLK_NUM;
    bool repeatStrideMode = false, strideSizeMode = false; // no call reads the last three
};

struct CopyRepeatParams {
    CopyRepeatParams() = default;
    CopyRepeatParams(uint16_t dstBlk, uint16_t srcBlk, uint16_t dstRep, uint16_t srcRep)
        : dstStride(dstBlk), srcStride(srcBlk), dstRepeatSize(dstRep), srcRepeatSize(srcRep) {}

    uint16_t dstStride = 0, srcStride = 0, dstRepeatSize = 8, srcRepeatSize = 8;
};

enum class MaskMode : uint8_t { NORMAL, COUNTER };

} // namespace AscendC

namespace commsim {

// Which lanes a call works on.
class Lanes {
public:
    template <typename Integer, std::enable_if_t<std::is_integral_v<Integer>, int> = 0>
    Lanes(Integer first) : count(first) {}
    Lanes(const uint64_t* bits) : bits(bits) {}

    static Lanes counted(int64_t count)
    {
        Lanes lanes(count);
        lanes.is_counted = true;
        return lanes;
    }

    // In count mode, a number is the count of all elements. In normal mode, 128 or more enables all lanes.
    void load() const
    {
        if (bits) return set_vector_mask(bits[1], bits[0]);
        if (is_counted || engine::is_counting()) return set_vector_mask(0, count);
        set_vector_mask(count > 64 ? ones(count - 64) : 0, ones(count));
    }

    // Runs instructions under this mask. The form with a count leaves the mask full; the others leave it as set.
    template <typename Work>
    void apply(bool is_set, Work work) const
    {
        if (skips_vector_work()) return;
        require(count >= 0, "negative-count");
        if (AUTO_SYNC) pipe_barrier(PIPE_V);
        if (is_set && is_counted) set_mask_count();
        if (is_set) load();
        work();
        if (is_set && is_counted) {
            set_mask_norm();
            set_vector_mask(-1, -1);
        }
    }

private:
    static uint64_t ones(int64_t number) { return number < 64 ? (1ULL << number) - 1 : ~0ULL; }

    const uint64_t* bits = nullptr;
    int64_t count = 0;
    bool is_counted = false;
};

// For a call that sets no mask.
template <typename Work>
void unmasked(Work work) { Lanes(0).apply(false, work); }

// The repeat stride of a dense operand of type T, in an instruction that also has one of type U.
template <typename T, typename U>
constexpr uint8_t dense_stride() { return BITS<T> < BITS<U> ? 8 * BITS<T> / BITS<U> : 8; }

using Conversion = decltype(&vconv_f162f32);

// The instruction that converts From to To in one rounding mode, or null if there is none.
template <typename To, typename From, AscendC::RoundMode>
constexpr Conversion converter = nullptr;

// Before the 950, Cast takes CAST_NONE for a conversion that rounds only between these types.
template <typename To, typename From>
constexpr bool rounds_by_default()
{
    if (std::is_same_v<From, half>) return sizeof(To) == 1;
    if (std::is_same_v<From, float> || std::is_same_v<From, int16_t>) return std::is_same_v<To, half>;
    return std::is_same_v<From, int32_t> && std::is_same_v<To, float>;
}

// An exact conversion has one instruction. The 950 takes it for any mode, as all chips do that from int32_t to half.
template <typename To, typename From>
Conversion conversion(AscendC::RoundMode mode)
{
    using Mode = AscendC::RoundMode;
    const Conversion by_mode[] = {
        converter<To, From, Mode::CAST_NONE>, converter<To, From, Mode::CAST_RINT>,
        converter<To, From, Mode::CAST_FLOOR>, converter<To, From, Mode::CAST_CEIL>,
        converter<To, From, Mode::CAST_ROUND>, converter<To, From, Mode::CAST_TRUNC>,
        converter<To, From, Mode::CAST_ODD>,
    };
    const bool rounds = by_mode[1], is_none = mode == Mode::CAST_NONE;
    const bool is_scaled = std::is_same_v<From, int32_t> && std::is_same_v<To, half>;
    if (rounds && is_none && !rounds_by_default<To, From>()) require(engine::is_950(), "cast-needs-rounding");
    if (!rounds && !is_none && !is_scaled && by_mode[0]) require(engine::is_950(), "cast-takes-no-rounding");
    return by_mode[rounds ? static_cast<int>(mode) : 0];
}

} // namespace commsim

namespace AscendC {

inline void SetMaskCount() { set_mask_count(); }
inline void SetMaskNorm() { set_mask_norm(); }
inline void ResetMask() { set_vector_mask(-1, -1); }
inline void SetDeqScale(half scale) { set_deqscale(scale); }

template <typename T, MaskMode = MaskMode::NORMAL>
void SetVectorMask(uint64_t high, uint64_t low) { set_vector_mask(high, low); }

template <typename T, MaskMode mode = MaskMode::NORMAL>
void SetVectorMask(int32_t length)
{
    (mode == MaskMode::COUNTER ? commsim::Lanes::counted(length) : commsim::Lanes(length)).load();
}

#define COMMSIM_BINARY(Name, instruction)                                                                              \
    template <typename T, bool isSetMask = true>                                                                       \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1, commsim::Lanes mask,  \
              uint8_t repeat, const BinaryRepeatParams& p)                                                             \
    {                                                                                                                  \
        mask.apply(isSetMask, [&] {                                                                                    \
            instruction(dst.Pointer(), src0.Pointer(), src1.Pointer(), repeat, p.dstBlkStride,                         \
                        p.src0BlkStride, p.src1BlkStride, p.dstRepStride, p.src0RepStride, p.src1RepStride);           \
        });                                                                                                            \
    }                                                                                                                  \
    template <typename T>                                                                                              \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1, int32_t count)        \
    {                                                                                                                  \
        Name(dst, src0, src1, commsim::Lanes::counted(count), 1, {});                                                  \
    }

#define COMMSIM_UNARY(Name, instruction)                                                                               \
    template <typename T, bool isSetMask = true>                                                                       \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, commsim::Lanes mask, uint8_t repeat,               \
              const UnaryRepeatParams& p)                                                                              \
    {                                                                                                                  \
        mask.apply(isSetMask, [&] {                                                                                    \
            instruction(dst.Pointer(), src.Pointer(), repeat, p.dstBlkStride, p.srcBlkStride, p.dstRepStride,          \
                        p.srcRepStride);                                                                               \
        });                                                                                                            \
    }                                                                                                                  \
    template <typename T>                                                                                              \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t count)                                     \
    {                                                                                                                  \
        Name(dst, src, commsim::Lanes::counted(count), 1, {});                                                         \
    }

#define COMMSIM_WITH_SCALAR(Name, instruction)                                                                         \
    template <typename T, bool isSetMask = true>                                                                       \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, commsim::Exactly<T> scalar, commsim::Lanes mask,   \
              uint8_t repeat, const UnaryRepeatParams& p)                                                              \
    {                                                                                                                  \
        mask.apply(isSetMask, [&] {                                                                                    \
            instruction(dst.Pointer(), src.Pointer(), scalar, repeat, p.dstBlkStride, p.srcBlkStride,                  \
                        p.dstRepStride, p.srcRepStride);                                                               \
        });                                                                                                            \
    }                                                                                                                  \
    template <typename T, bool isSetMask = true>                                                                       \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, commsim::Exactly<T> scalar, int32_t count)         \
    {                                                                                                                  \
        Name<T, isSetMask>(dst, src, scalar, commsim::Lanes::counted(count), 1, {});                                   \
    }                                                                                                                  \
    /* The same, with the scalar's type spelled out. */                                                                \
    template <typename T, typename U, bool isSetMask = true>                                                           \
    std::enable_if_t<std::is_same_v<T, U>> Name(const LocalTensor<T>& dst, const LocalTensor<T>& src,                  \
                                                commsim::Exactly<U> scalar, int32_t count)                             \
    {                                                                                                                  \
        Name<T, isSetMask>(dst, src, scalar, count);                                                                   \
    }                                                                                                                  \
    template <typename T, typename U, bool isSetMask = true>                                                           \
    std::enable_if_t<std::is_same_v<T, U>> Name(const LocalTensor<T>& dst, const LocalTensor<T>& src,                  \
                                                commsim::Exactly<U> scalar, commsim::Lanes mask, uint8_t repeat,       \
                                                const UnaryRepeatParams& p)                                            \
    {                                                                                                                  \
        Name<T, isSetMask>(dst, src, scalar, mask, repeat, p);                                                         \
    }

#define COMMSIM_CONVERSION(From, To, MODE, instruction) \
    }                                                   \
    template <>                                         \
    inline constexpr commsim::Conversion commsim::converter<To, From, AscendC::RoundMode::MODE> = instruction;         \
    namespace AscendC {

// One line for each instruction whose definition names an Ascend C call.
#include "commsim_vector_calls.h"
COMMSIM_BINARY(FusedMulAddRelu, vmaddrelu)
COMMSIM_BINARY(FusedAbsSub, vabsdif)
#undef COMMSIM_CONVERSION
#undef COMMSIM_BINARY
#undef COMMSIM_UNARY
#undef COMMSIM_WITH_SCALAR

// By count they also take 32-bit integers. Before the 950, the count is still one of 16-bit lanes.
#define COMMSIM_ON_HALVES(Name, T)                                                                                     \
    template <>                                                                                                        \
    inline void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1, int32_t count) \
    {                                                                                                                  \
        if (commsim::engine::is_950()) count *= 2;                                                                     \
        Name(dst.ReinterpretCast<int16_t>(), src0.ReinterpretCast<int16_t>(), src1.ReinterpretCast<int16_t>(), count); \
    }
COMMSIM_ON_HALVES(And, int32_t)
COMMSIM_ON_HALVES(And, uint32_t)
COMMSIM_ON_HALVES(Or, int32_t)
COMMSIM_ON_HALVES(Or, uint32_t)
#undef COMMSIM_ON_HALVES

template <typename T, bool isSetMask = true>
void ShiftRight(const LocalTensor<T>& dst, const LocalTensor<T>& src, commsim::Exactly<T> shift, commsim::Lanes mask,
                uint8_t repeat, const UnaryRepeatParams& p, bool roundEn)
{
    mask.apply(isSetMask, [&] {
        vshr(dst.Pointer(), src.Pointer(), shift, repeat, p.dstBlkStride, p.srcBlkStride, p.dstRepStride,
             p.srcRepStride, roundEn);
    });
}

// The 950 also shifts each lane by an amount of its own.
#define COMMSIM_BY_LANE(Name, instruction)                                                                             \
    template <typename T, typename U>                                                                                  \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<U>& shifts, int32_t count)       \
    {                                                                                                                  \
        const auto amounts = reinterpret_cast<PrimT<T>*>(shifts.Pointer());                                            \
        commsim::Lanes::counted(count).apply(true, [&] { instruction(dst.Pointer(), src.Pointer(), amounts, 1, 1,      \
            1, 1, 8, 8, 8); });                                                                                        \
    }
COMMSIM_BY_LANE(ShiftLeft, vshl_lanes)
COMMSIM_BY_LANE(ShiftRight, vshr_lanes)
#undef COMMSIM_BY_LANE

// It also adds products of halves to floats.
template <typename T, typename U, bool isSetMask = true>
std::enable_if_t<!std::is_same_v<T, U>> Axpy(const LocalTensor<T>& dst, const LocalTensor<U>& src,
                                             commsim::Exactly<U> scalar, commsim::Lanes mask, uint8_t repeat,
                                             const UnaryRepeatParams& p)
{
    mask.apply(isSetMask, [&] {
        vaxpy(dst.Pointer(), src.Pointer(), scalar, repeat, p.dstBlkStride, p.srcBlkStride, p.dstRepStride,
              p.srcRepStride);
    });
}

template <typename T, typename U>
std::enable_if_t<!std::is_same_v<T, U>> Axpy(const LocalTensor<T>& dst, const LocalTensor<U>& src,
                                             commsim::Exactly<U> scalar, int32_t count)
{
    Axpy(dst, src, scalar, commsim::Lanes::counted(count), 1, {1, 1, 8, commsim::dense_stride<U, T>()});
}

template <typename T, bool isSetMask = true>
void Duplicate(const LocalTensor<T>& dst, commsim::Exactly<T> scalar, commsim::Lanes mask, uint8_t repeat,
               uint16_t dstBlockStride, uint8_t dstRepeatStride)
{
    mask.apply(isSetMask, [&] { vector_dup(dst.Pointer(), scalar, repeat, dstBlockStride, 1, dstRepeatStride, 0); });
}

template <typename T>
void Duplicate(const LocalTensor<T>& dst, commsim::Exactly<T> scalar, int32_t count)
{
    Duplicate(dst, scalar, commsim::Lanes::counted(commsim::BITS<T> == 4 ? count / 2 : count), 1, 1, 8);
}

template <typename T, bool isSetMask = true>
void Copy(const LocalTensor<T>& dst, const LocalTensor<T>& src, commsim::Lanes mask, uint8_t repeat,
          const CopyRepeatParams& p)
{
    mask.apply(isSetMask, [&] {
        vcopy(dst.Pointer(), src.Pointer(), repeat, p.dstStride, p.srcStride, p.dstRepeatSize, p.srcRepeatSize);
    });
}

template <typename T, bool isSetMask = true>
void Copy(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count)
{
    Copy<T, isSetMask>(dst, src, commsim::Lanes::counted(commsim::BITS<T> == 4 ? count / 2 : count), 1, {1, 1, 8, 8});
}

template <typename T, typename U, bool isSetMask = true>
void Cast(const LocalTensor<T>& dst, const LocalTensor<U>& src, RoundMode mode, commsim::Lanes mask, uint8_t repeat,
          const UnaryRepeatParams& p)
{
    if (commsim::skips_vector_work()) return;
    if (mode == RoundMode::CAST_HYBRID) commsim::engine::refuse("CAST_HYBRID");
    const commsim::Conversion convert = commsim::conversion<PrimT<T>, PrimT<U>>(mode);
    commsim::require(convert || commsim::engine::is_950(), "no-such-cast");
    mask.apply(isSetMask, [&] {
        if (convert) convert(dst.Pointer(), src.Pointer(), repeat, p.dstBlkStride, p.srcBlkStride, p.dstRepStride,
            p.srcRepStride);
        else vcvt(dst.Pointer(), src.Pointer(), static_cast<int>(mode), repeat, p.dstBlkStride, p.srcBlkStride,
            p.dstRepStride, p.srcRepStride);
    });
}

template <typename T, typename U>
void Cast(const LocalTensor<T>& dst, const LocalTensor<U>& src, RoundMode mode, uint32_t count)
{
    const UnaryRepeatParams dense(1, 1, commsim::dense_stride<T, U>(), commsim::dense_stride<U, T>());
    Cast(dst, src, mode, commsim::Lanes::counted(count), 1, dense);
}

// The scalar unit writes the first block, and each vector step doubles what there is.
template <typename T>
void CreateVecIndex(const LocalTensor<T>& dst, commsim::Exactly<T> first, uint32_t count)
{
    if (commsim::skips_vector_work()) return;
    constexpr uint32_t LANES = ONE_REPEAT_BYTE_SIZE / commsim::SIZE<T>;
    const uint32_t tail = count > LANES ? count % LANES : 0, body = count - tail;
    uint32_t done = 0;
    for (; done < count && done < ONE_BLK_SIZE / commsim::SIZE<T>; done++) dst(done) = first + PrimT<T>(done);
    commsim::join(PIPE_S, PIPE_V);
    for (; done < body; done *= 2) {
        Adds(dst[done], dst, PrimT<T>(done), body - done < done ? body - done : done);
        pipe_barrier(PIPE_V);
    }
    if (tail) Adds(dst[body], dst, PrimT<T>(body), tail); // no barrier follows this one
}

// With a mask, each lane gets its own place among all lanes of all repeats. Lane 0 of the result is the seed.
template <typename T>
void CreateVecIndex(const LocalTensor<T>& dst, commsim::Exactly<T> first, commsim::Lanes mask, uint8_t repeat,
                    uint16_t dstBlkStride, uint8_t dstRepStride)
{
    mask.apply(true, [&] { vci(dst.Pointer(), first, repeat, dstBlkStride, dstRepStride); });
}

} // namespace AscendC
