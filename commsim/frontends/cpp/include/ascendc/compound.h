// Vector calls that do several steps at once, or whose results have another type than their sources.
#pragma once

#include "selection.h"

namespace commsim {

template <typename Instruction, typename T, typename U, typename... More>
void on_two(Instruction instruction, const AscendC::LocalTensor<T>& dst, const AscendC::LocalTensor<U>& src0,
            const AscendC::LocalTensor<U>& src1, uint8_t repeat, const AscendC::BinaryRepeatParams& p, More... more)
{
    instruction(dst.Pointer(), src0.Pointer(), src1.Pointer(), repeat, p.dstBlkStride, p.src0BlkStride, p.src1BlkStride,
                p.dstRepStride, p.src0RepStride, p.src1RepStride, more...);
}

// Of three instructions, the one for sources of float, half or int16_t.
template <typename U, typename Instruction>
Instruction by_source(Instruction f32, Instruction f16, Instruction s16)
{
    return SIZE<U> == 4 ? f32 : std::is_same_v<Exactly<U>, half> ? f16 : s16;
}

inline uint64_t quantization_word(float scale, int16_t offset, bool is_signed)
{
    return (bits_of(scale) & 0xFFFFE000) | (offset & 0x1FFULL) << 37 | uint64_t{is_signed} << 46;
}

} // namespace commsim

namespace AscendC {

#define COMMSIM_MIXED(Name, instruction, ...)                                                                          \
    template <typename T, typename U, bool isSetMask = true>                                                           \
    void Name(const LocalTensor<T>& dst, const LocalTensor<U>& src0, const LocalTensor<U>& src1, commsim::Lanes mask,  \
              uint8_t repeat, const BinaryRepeatParams& p)                                                             \
    {                                                                                                                  \
        mask.apply(isSetMask, [&] { commsim::on_two(instruction, dst, src0, src1, repeat, p, ##__VA_ARGS__); });       \
    }                                                                                                                  \
    template <typename T, typename U>                                                                                  \
    void Name(const LocalTensor<T>& dst, const LocalTensor<U>& src0, const LocalTensor<U>& src1, uint32_t count)       \
    {                                                                                                                  \
        constexpr uint8_t TO = commsim::dense_stride<T, U>(), FROM = commsim::dense_stride<U, T>();                    \
        Name<T, U>(dst, src0, src1, commsim::Lanes::counted(count), 1, {1, 1, 1, TO, FROM, FROM});                     \
    }
COMMSIM_MIXED(MulAddDst, vmla)
COMMSIM_MIXED(AddDeqRelu, vadddeqrelu)
COMMSIM_MIXED(AddReluCast, commsim::by_source<U>(vaddreluconv_f322f16, vaddreluconv_f162s8, vaddreluconv_s162s8), false)
COMMSIM_MIXED(SubReluCast, commsim::by_source<U>(vsubreluconv_f322f16, vsubreluconv_f162s8, vsubreluconv_s162s8), false)
COMMSIM_MIXED(MulCast, std::is_signed_v<PrimT<T>> ? vmulconv_f162s8 : vmulconv_f162u8, false)
COMMSIM_MIXED(ExpSub, vexpdif)
COMMSIM_MIXED(FusedExpSub, vexpdif)
#undef COMMSIM_MIXED

template <bool isSetMask, typename... Arguments>
void AddDeqRelu(const LocalTensor<half>& dst, const Arguments&... rest)
{
    AddDeqRelu<half, int32_t, isSetMask>(dst, rest...);
}

struct VdeqInfo {
    VdeqInfo() = default;
    VdeqInfo(const float* scales, const int16_t* offsets, const bool* signs)
    {
        for (int i = 0; i < 16; i++) vdeqScale[i] = scales[i], vdeqOffset[i] = offsets[i], vdeqSignMode[i] = signs[i];
    }

    float vdeqScale[16] = {};
    int16_t vdeqOffset[16] = {};
    bool vdeqSignMode[16] = {};
};

inline void SetDeqScale(float scale, int16_t offset, bool isSigned)
{
    set_deqscale(commsim::quantization_word(scale, offset, isSigned));
}

template <typename T>
void SetDeqScale(const LocalTensor<T>& table, const VdeqInfo& info)
{
    if (commsim::skips_vector_work()) return;
    for (int i = 0; i < 16; i++) {
        table.SetValue(i, commsim::quantization_word(info.vdeqScale[i], info.vdeqOffset[i], info.vdeqSignMode[i]));
    }
    commsim::join(PIPE_S, PIPE_V);
    set_deqscale(table.GetPhyAddr() / ONE_BLK_SIZE);
}

#define COMMSIM_DEQUANTIZE(Name)                                                                                       \
    template <typename T, typename U, bool isSetMask = true, bool isVecDeq = true, bool halfBlock = true>              \
    void Name(const LocalTensor<T>& dst, const LocalTensor<U>& src, commsim::Lanes mask, uint8_t repeat,               \
              const UnaryRepeatParams& p)                                                                              \
    {                                                                                                                  \
        const auto convert = commsim::SIZE<U> == 4 ? vconv_deq                                                         \
            : isVecDeq ? (halfBlock ? vconv_vdeqs162b8h : vconv_vdeqs162b8l)                                           \
                       : (halfBlock ? vconv_deqs162b8h : vconv_deqs162b8l);                                            \
        mask.apply(isSetMask, [&] {                                                                                    \
            convert(dst.Pointer(), src.Pointer(), repeat, p.dstBlkStride, p.srcBlkStride, p.dstRepStride,              \
                    p.srcRepStride);                                                                                   \
        });                                                                                                            \
    }                                                                                                                  \
    template <typename T, typename U, bool isVecDeq = true, bool halfBlock = true>                                     \
    void Name(const LocalTensor<T>& dst, const LocalTensor<U>& src, uint32_t count)                                    \
    {                                                                                                                  \
        const UnaryRepeatParams p(1, 1, commsim::SIZE<U> == 4 ? 4 : 8, 8);                                             \
        Name<T, U, true, isVecDeq, halfBlock>(dst, src, commsim::Lanes::counted(count), 1, p);                         \
    }
COMMSIM_DEQUANTIZE(CastDequant)
COMMSIM_DEQUANTIZE(CastDeq)
#undef COMMSIM_DEQUANTIZE

template <typename T>
void Mull(const LocalTensor<T>& low, const LocalTensor<T>& high, const LocalTensor<T>& src0, const LocalTensor<T>& src1,
          uint32_t count)
{
    commsim::unmasked([&] { vmull(low.Pointer(), high.Pointer(), src0.Pointer(), src1.Pointer(), count); });
}

template <typename T, RoundMode mode>
void Truncate(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count)
{
    commsim::Lanes::counted(count).apply(true, [&] { vcvt(dst.Pointer(), src.Pointer(), static_cast<int>(mode), 1,
        1, 1, 8, 8); });
}

// `rows` results, `rowPitch` elements apart. Each is the weighted sum of `terms` repeats, whose blocks are gathered.
// A repeat has one weight, or with `isByBlock` eight. The products lie at the start of `work`, and the weights after
// them.
template <typename T>
void BilinearInterpolation(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint32_t>& offsets,
                           const LocalTensor<T>& weights, commsim::Lanes mask, uint8_t terms, bool isByBlock,
                           uint16_t dstBlkStride, uint16_t rowPitch, uint8_t rows, const LocalTensor<uint8_t>& work)
{
    constexpr uint32_t LANES = ONE_REPEAT_BYTE_SIZE / commsim::SIZE<T>;
    const uint32_t repeats = terms * rows;
    const LocalTensor<T> products = work.ReinterpretCast<T>(), spread = products[repeats * LANES];
    if (commsim::skips_vector_work() || !repeats) return;
    Gatherb(products, src, offsets, repeats, {});
    Brcb(spread, weights, isByBlock ? repeats : DivCeil(repeats, 8), {});
    pipe_barrier(PIPE_V);
    Mul(products, products, spread, mask, repeats, {1, 1, isByBlock, 8, 8, uint8_t(isByBlock ? 8 : 1)});
    for (uint32_t row = 0; row < rows; row++) {
        const LocalTensor<T> sum = products[row * terms * LANES];
        pipe_barrier(PIPE_V);
        Add(sum, sum[LANES], sum, mask, terms - 1, {1, 1, 1, 0, 8, 0});
        pipe_barrier(PIPE_V);
        Copy(dst[row * rowPitch], sum, mask, 1, {dstBlkStride, 1, 8, 8});
    }
}

} // namespace AscendC
