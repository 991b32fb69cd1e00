// Transposes, and other calls that deal elements out to new places.
#pragma once

#include "copies.h"
#include "vector.h"

namespace AscendC {

constexpr int32_t NCHW_CONV_ADDR_LIST_SIZE = 16;

enum class TransposeType : uint8_t {
    TRANSPOSE_TYPE_NONE, TRANSPOSE_ND2ND_B16 = 10, TRANSPOSE_NCHW2NHWC, TRANSPOSE_NHWC2NCHW,
};

struct TransposeParamsExt {
    TransposeParamsExt() = default;
    TransposeParamsExt(uint16_t n, uint16_t c, uint16_t h, uint16_t w, TransposeType type)
        : nSize(n), cSize(c), hSize(h), wSize(w), transposeType(type) {}

    uint16_t nSize = 0, cSize = 0, hSize = 0, wSize = 0;
    TransposeType transposeType = TransposeType::TRANSPOSE_ND2ND_B16;
};

struct TransDataTo5HDParams {
    TransDataTo5HDParams() = default;
    TransDataTo5HDParams(bool dstHigh, bool srcHigh, uint8_t repeats, uint16_t dstRep, uint16_t srcRep)
        : dstHighHalf(dstHigh), srcHighHalf(srcHigh), repeatTimes(repeats), dstRepStride(dstRep),
            srcRepStride(srcRep) {}

    bool dstHighHalf = false, srcHighHalf = false;
    uint8_t repeatTimes = 1;
    uint16_t dstRepStride = 0, srcRepStride = 0;
};

template <typename T>
void Transpose(const LocalTensor<T>& dst, const LocalTensor<T>& src)
{
    commsim::unmasked([&] { vtranspose(dst.Pointer(), src.Pointer()); });
}

template <typename T>
void Transpose(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>& work,
               const TransposeParamsExt& p)
{
    const uint32_t pixels = p.hSize * p.wSize, tile = (commsim::SIZE<T> == 1 ? 32 : 16) * ONE_BLK_SIZE;
    const bool toLast = p.transposeType == TransposeType::TRANSPOSE_NCHW2NHWC;
    if (p.transposeType == TransposeType::TRANSPOSE_TYPE_NONE) return;
    if (p.transposeType == TransposeType::TRANSPOSE_ND2ND_B16) {
        commsim::require(p.hSize == 16 && p.wSize == 16, "transpose-shape");
        return Transpose(dst, src);
    }
    commsim::require(pixels * commsim::SIZE<T> % ONE_BLK_SIZE == 0, "transpose-shape");
    if (!p.nSize || !p.cSize || !pixels) return;
    if (p.cSize == 1) return DataCopy(dst, src, p.nSize * pixels);
    commsim::unmasked([&] {
        commsim::engine::transpose_images(dst.Pointer(), src.Pointer(), p.nSize, toLast ? p.cSize : pixels,
                                          toLast ? pixels : p.cSize, work.Pointer(),
                                          tile * (toLast ? p.cSize + 2 : 2 * p.cSize + 1));
    });
}

template <typename T>
void TransDataTo5HD(const uint64_t* dst, const uint64_t* src, const TransDataTo5HDParams& p)
{
    commsim::unmasked([&] {
        set_va_reg_sb(VA0, dst), set_va_reg_sb(VA1, dst + 8), set_va_reg_sb(VA2, src), set_va_reg_sb(VA3, src + 8);
        commsim::by_width<T>(scatter_vnchwconv_b8, scatter_vnchwconv_b16, scatter_vnchwconv_b32)(
            VA0, VA2, p.repeatTimes, p.dstRepStride, p.srcRepStride, p.dstHighHalf, p.srcHighHalf);
    });
}

template <typename T>
void TransDataTo5HD(const LocalTensor<T> (&dst)[16], const LocalTensor<T> (&src)[16], const TransDataTo5HDParams& p)
{
    uint64_t to[16], from[16];
    for (int i = 0; i < 16; i++) to[i] = uint64_t(dst[i].Pointer()), from[i] = uint64_t(src[i].Pointer());
    TransDataTo5HD<T>(to, from, p);
}

// The addresses lie in UB. Here the scalar unit reads them, once the vector pipe has come this far.
template <typename T>
void TransDataTo5HD(const LocalTensor<uint64_t>& dst, const LocalTensor<uint64_t>& src, const TransDataTo5HDParams& p)
{
    if (commsim::skips_vector_work()) return;
    commsim::join(PIPE_V, PIPE_S);
    TransDataTo5HD<T>(dst.Pointer(), src.Pointer(), p);
}

#define COMMSIM_SHUFFLE(Name, instruction)                                                                             \
    template <typename T>                                                                                              \
    void Name(const LocalTensor<T>& dst0, const LocalTensor<T>& dst1, const LocalTensor<T>& src0,                      \
              const LocalTensor<T>& src1, int32_t count)                                                               \
    {                                                                                                                  \
        commsim::unmasked([&] { instruction(dst0.Pointer(), dst1.Pointer(), src0.Pointer(), src1.Pointer(),            \
            count); });                                                                                                \
    }
COMMSIM_SHUFFLE(Interleave, vintlv)
COMMSIM_SHUFFLE(DeInterleave, vdintlv)
#undef COMMSIM_SHUFFLE

template <typename T>
void DeInterleave(const LocalTensor<T>& dst0, const LocalTensor<T>& dst1, const LocalTensor<T>& src, int32_t count)
{
    commsim::unmasked([&] { vdintlv_one(dst0.Pointer(), dst1.Pointer(), src.Pointer(), count); });
}

template <typename T>
void Scatter(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint32_t>& offsets, uint32_t base,
             commsim::Lanes mask, uint8_t repeat, uint8_t srcRepStride)
{
    const auto start = reinterpret_cast<PrimT<T>*>(reinterpret_cast<uint64_t>(dst.Pointer()) + base);
    mask.apply(true, [&] { vscatter(start, src.Pointer(), offsets.Pointer(), srcRepStride, repeat); });
}

template <typename T>
void Scatter(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint32_t>& offsets, uint32_t base,
             uint32_t count)
{
    Scatter(dst, src, offsets, base, commsim::Lanes::counted(count), 1, 8);
}

} // namespace AscendC
