// LoadData in its forms, and Fill.
#pragma once

#include "cube.h"

namespace AscendC {

struct LoadData2DParams {
    LoadData2DParams() = default;
    LoadData2DParams(uint16_t start, uint8_t repeats, uint16_t stride, uint8_t id, uint16_t gap, bool transpose,
                     uint8_t mode)
        : startIndex(start),
          repeatTimes(repeats),
          srcStride(stride),
          sid(id),
          dstGap(gap),
          ifTranspose(transpose),
          addrMode(mode)
    {
    }

    uint16_t startIndex = 0;
    uint8_t repeatTimes = 0;
    uint16_t srcStride = 0;
    uint8_t sid = 0;
    uint16_t dstGap = 0;
    bool ifTranspose = false;
    uint8_t addrMode = 0;
};
using LoadData2dParams = LoadData2DParams;

struct LoadData2dTransposeParams {
    LoadData2dTransposeParams() = default;
    LoadData2dTransposeParams(uint16_t start, uint8_t repeats, uint16_t stride, uint16_t gap, uint16_t fractalGap,
                              uint8_t mode = 0)
        : startIndex(start),
          repeatTimes(repeats),
          srcStride(stride),
          dstGap(gap),
          dstFracGap(fractalGap),
          addrMode(mode)
    {
    }

    uint16_t startIndex = 0;
    uint8_t repeatTimes = 0;
    uint16_t srcStride = 0, dstGap = 0, dstFracGap = 0;
    uint8_t addrMode = 0;
};

struct LoadData2DParamsV2 {
    uint32_t mStartPosition = 0, kStartPosition = 0;
    uint16_t mStep = 0, kStep = 0;
    int32_t srcStride = 0;
    uint16_t dstStride = 0;
    bool ifTranspose = false;
    uint8_t sid = 0;

    LoadData2DParamsV2() = default;
    LoadData2DParamsV2(uint32_t mStartPosition, uint32_t kStartPosition, uint16_t mStep, uint16_t kStep,
                       int32_t srcStride, uint16_t dstStride, bool ifTranspose, uint8_t sid)
        : mStartPosition(mStartPosition), kStartPosition(kStartPosition), mStep(mStep), kStep(kStep),
          srcStride(srcStride), dstStride(dstStride), ifTranspose(ifTranspose), sid(sid) {}
};

struct LoadData2DMxParams {
    uint16_t xStartPosition = 0, yStartPosition = 0;
    uint8_t xStep = 0, yStep = 0;
    uint16_t srcStride = 0, dstStride = 0;

    LoadData2DMxParams() = default;
    LoadData2DMxParams(uint16_t xStartPosition, uint16_t yStartPosition, uint8_t xStep, uint8_t yStep,
                       uint16_t srcStride, uint16_t dstStride)
        : xStartPosition(xStartPosition), yStartPosition(yStartPosition), xStep(xStep), yStep(yStep),
          srcStride(srcStride), dstStride(dstStride) {}
};

struct LoadData2dTransposeParamsV2 {
    uint16_t startIndex = 0;
    uint8_t repeatTimes = 0;
    uint16_t srcStride = 0, dstGap = 0, dstFracGap = 0, srcFracGap = 0;
    uint8_t addrMode = 0;

    LoadData2dTransposeParamsV2() = default;
    LoadData2dTransposeParamsV2(uint16_t startIndex, uint8_t repeatTimes, uint16_t srcStride, uint16_t dstGap,
                                uint16_t dstFracGap, uint16_t srcFracGap, uint8_t addrMode = 0)
        : startIndex(startIndex), repeatTimes(repeatTimes), srcStride(srcStride), dstGap(dstGap),
          dstFracGap(dstFracGap), srcFracGap(srcFracGap), addrMode(addrMode) {}
};

template <typename T>
struct InitConstValueParams {
    InitConstValueParams() = default;
    InitConstValueParams(uint16_t repeats, T value) : repeatTimes(repeats), initValue(value) {}
    InitConstValueParams(uint16_t repeats, uint16_t blocks, uint16_t gap, T value)
        : repeatTimes(repeats), blockNum(blocks), dstGap(gap), initValue(value) {}

    uint16_t repeatTimes = 0, blockNum = 0, dstGap = 0;
    T initValue = 0;
};

template <typename T>
void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData2DParams& p)
{
    if (commsim::skips_cube_work()) return;
    const auto load = dst.GetSpace() == commsim::Space::L0B ? load_cbuf_to_cb : load_cbuf_to_ca;
    load(dst.Pointer(), src.Pointer(), p.startIndex, p.repeatTimes, p.srcStride, p.dstGap, p.sid, p.ifTranspose,
         0);
}

template <typename T>
void LoadData(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const LoadData2DParams& p)
{
    if (commsim::skips_cube_work()) return;
    const commsim::Space space = dst.GetSpace();
    const auto load = space == commsim::Space::L0A ? load_gm_to_ca
        : space == commsim::Space::L0B             ? load_gm_to_cb
                                                   : load_gm_to_cbuf;
    load(dst.Pointer(), src.Pointer(), p.startIndex, p.repeatTimes, p.srcStride, p.dstGap, p.sid, p.addrMode);
}

template <typename T>
void LoadDataWithTranspose(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData2dTransposeParams& p)
{
    if (commsim::skips_cube_work()) return;
    const auto load = dst.GetSpace() == commsim::Space::L0B ? load_cbuf_to_cb_transpose : load_cbuf_to_ca_transpose;
    load(dst.Pointer(), src.Pointer(), p.startIndex, p.repeatTimes, p.srcStride, p.dstGap, 0, p.dstFracGap);
}

template <typename T>
void LoadDataWithTranspose(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData2dTransposeParamsV2& p)
{
    if (commsim::skips_cube_work()) return;
    load_cbuf_to_cb_transpose_v2(dst.Pointer(), src.Pointer(), p.startIndex, p.repeatTimes, p.srcStride, p.dstGap,
                                 p.dstFracGap, p.srcFracGap);
}

template <typename T>
void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData2DParamsV2& p)
{
    if (commsim::skips_cube_work()) return;
    const auto load = dst.GetSpace() == commsim::Space::L0B ? load_cbuf_to_cb_2dv2 : load_cbuf_to_ca_2dv2;
    load(dst.Pointer(), src.Pointer(), p.mStartPosition, p.kStartPosition, p.mStep, p.kStep, p.srcStride, p.dstStride,
         p.ifTranspose);
}

template <typename T>
void LoadData(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const LoadData2DParamsV2& p)
{
    if (commsim::skips_cube_work()) return;
    load_gm_to_cbuf_2dv2(dst.Pointer(), src.Pointer(), p.mStartPosition, p.kStartPosition, p.mStep, p.kStep,
                         p.srcStride, p.dstStride);
}

template <typename T, typename U = T>
void LoadData(const LocalTensor<U>& dst, const LocalTensor<T>& src, const LocalTensor<fp8_e8m0_t>& scales,
              const LoadData2DParamsV2& p, const LoadData2DMxParams& q)
{
    if (commsim::skips_cube_work()) return;
    LoadData(dst.template ReinterpretCast<T>(), src, p);
    const auto load = dst.GetSpace() == commsim::Space::L0B ? load_cbuf_to_cb_mx : load_cbuf_to_ca_mx;
    load(commsim::factor(dst), scales.Pointer(), q.xStartPosition, q.yStartPosition, q.xStep, q.yStep, q.srcStride,
         q.dstStride);
}

template <typename T = int8_t, typename U = uint8_t>
void LoadDataWithSparse(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<U>& indices,
                        const LoadData2DParams& p)
{
    if (commsim::skips_cube_work()) return;
    load_cbuf_to_cb_sp(dst.Pointer(), src.Pointer(), indices.Pointer(), p.startIndex, p.repeatTimes);
}

template <typename T, typename U = PrimT<T>>
void Fill(const LocalTensor<T>& dst, const InitConstValueParams<U>& p)
{
    if (commsim::skips_cube_work()) return;
    const commsim::Space space = dst.GetSpace();
    const auto fill = space == commsim::Space::L0A ? create_ca_matrix
        : space == commsim::Space::L0B             ? create_cb_matrix
                                                   : create_cbuf_matrix;
    fill(dst.Pointer(), p.repeatTimes | uint64_t{p.blockNum} << 16 | uint64_t{p.dstGap} << 32, p.initValue);
}

template <typename T, typename U = PrimT<T>>
void InitConstValue(const LocalTensor<T>& dst, const InitConstValueParams<U>& p) { Fill(dst, p); }

// Load3D

enum class FmatrixMode : uint8_t { FMATRIX_LEFT, FMATRIX_RIGHT };
struct IsResetLoad3dConfig {
    constexpr IsResetLoad3dConfig(bool setsMap, bool setsPadding) : isSetFMatrix(setsMap), isSetPadding(setsPadding) {}
    bool isSetFMatrix, isSetPadding;
};
inline constexpr IsResetLoad3dConfig IS_RESER_LOAD3D_DEFAULT_CONFIG{true, true};
constexpr int32_t PAD_SIZE = 4;

template <typename T>
struct LoadData3DParamsV2 {
    // The pad of an 8-bit float is given as its bits.
    using Pad = Std::conditional_t<commsim::BITS<T> == 8 && __is_class(T), uint8_t, T>;

    LoadData3DParamsV2() = default;
    LoadData3DParamsV2(const uint8_t pads[PAD_SIZE], uint16_t h, uint16_t w, uint16_t channels, uint16_t k, uint16_t m,
                       uint16_t kStart, uint16_t mStart, uint8_t stepW, uint8_t stepH, uint8_t tapsW, uint8_t tapsH,
                       uint8_t dilationW, uint8_t dilationH, bool transposes, bool smallK, Pad pad, bool isWide = false,
                       bool isTall = false, bool usesRight = false)
        : padList{pads[0], pads[1], pads[2], pads[3]}, l1H(h), l1W(w), channelSize(channels), kExtension(k),
          mExtension(m), kStartPt(kStart), mStartPt(mStart), strideW(stepW), strideH(stepH), filterW(tapsW),
          filterH(tapsH), dilationFilterW(dilationW), dilationFilterH(dilationH), enTranspose(transposes),
          enSmallK(smallK), padValue(pad), filterSizeW(isWide), filterSizeH(isTall), fMatrixCtrl(usesRight) {}

    uint8_t padList[PAD_SIZE] = {};
    uint16_t l1H = 0, l1W = 0, channelSize = 0, kExtension = 0, mExtension = 0, kStartPt = 0, mStartPt = 0;
    uint8_t strideW = 1, strideH = 1, filterW = 1, filterH = 1, dilationFilterW = 1, dilationFilterH = 1;
    bool enTranspose = false, enSmallK = false;
    Pad padValue{};
    bool filterSizeW = false, filterSizeH = false, fMatrixCtrl = false;
};

struct LoadData3DParamsV2Pro {
    uint16_t channelSize = 0;
    bool enTranspose = false, enSmallK = false, filterSizeW = false, filterSizeH = false, fMatrixCtrl = false;
    uint64_t extConfig = 0, filterConfig = 0x010101010101;

    LoadData3DParamsV2Pro() = default;
    LoadData3DParamsV2Pro(uint16_t channelSize, bool enTranspose, bool enSmallK, bool filterSizeW, bool filterSizeH,
                          bool fMatrixCtrl, uint64_t extConfig, uint64_t filterConfig)
        : channelSize(channelSize), enTranspose(enTranspose), enSmallK(enSmallK), filterSizeW(filterSizeW),
          filterSizeH(filterSizeH), fMatrixCtrl(fMatrixCtrl), extConfig(extConfig), filterConfig(filterConfig) {}
};

struct LoadDataRepeatParam {
    uint16_t repeatStride = 0;
    uint8_t repeatTime = 1, repeatMode = 0;

    LoadDataRepeatParam() = default;
    LoadDataRepeatParam(uint16_t repeatStride, uint8_t repeatTime, uint8_t repeatMode)
        : repeatStride(repeatStride), repeatTime(repeatTime), repeatMode(repeatMode) {}
};

struct LoadDataRepeatParamWithStride {
    uint16_t repeatStride = 0;
    uint8_t repeatTime = 1, repeatMode = 0;
    uint16_t dstStride = 0;

    LoadDataRepeatParamWithStride() = default;
    LoadDataRepeatParamWithStride(uint16_t repeatStride, uint8_t repeatTime, uint8_t repeatMode, uint16_t dstStride)
        : repeatStride(repeatStride), repeatTime(repeatTime), repeatMode(repeatMode), dstStride(dstStride) {}
};

inline void SetFmatrix(uint16_t l1H, uint16_t l1W, const uint8_t padList[PAD_SIZE], const FmatrixMode& mode)
{
    uint64_t config = l1W | uint64_t{l1H} << 16;
    for (int i = 0; i < PAD_SIZE; ++i) config |= uint64_t{padList[i]} << (32 + 8 * i);
    if (!commsim::skips_cube_work()) (mode == FmatrixMode::FMATRIX_LEFT ? set_fmatrix : set_fmatrix_b)(config);
}

template <typename T>
void SetLoadDataPaddingValue(T value)
{
    if (!commsim::skips_cube_work()) set_padding(commsim::bits_of(value));
}

inline void SetLoadDataRepeatWithStride(const LoadDataRepeatParamWithStride& p)
{
    if (commsim::skips_cube_work()) return;
    set_l3d_rpt(p.repeatStride | p.repeatTime << 16 | p.repeatMode << 24 | uint64_t{p.dstStride} << 32);
}

inline void SetLoadDataRepeat(const LoadDataRepeatParam& p)
{
    commsim::this_core().load_repeats = p.repeatStride | p.repeatTime << 16 | p.repeatMode << 24 | 1u << 31;
    SetLoadDataRepeatWithStride({p.repeatStride, p.repeatTime, p.repeatMode, 0});
}

inline void SetLoadDataBoundary(uint32_t boundary)
{
    if (!commsim::skips_cube_work() && (boundary || !commsim::engine::is_950())) set_l1_3d_size(boundary);
}

template <typename T, const IsResetLoad3dConfig& config = IS_RESER_LOAD3D_DEFAULT_CONFIG, typename U = PrimT<T>>
void LoadDataWithStride(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData3DParamsV2<U>& p)
{
    if (commsim::skips_cube_work()) return;
    if (config.isSetFMatrix) SetFmatrix(p.l1H, p.l1W, p.padList, FmatrixMode::FMATRIX_LEFT);
    if (config.isSetPadding) SetLoadDataPaddingValue(p.padValue);
    const auto load = dst.GetSpace() == commsim::Space::L0B ? img2colv2_cbuf_to_cb : img2colv2_cbuf_to_ca;
    load(dst.Pointer(), src.Pointer(), p.kExtension, p.mExtension, p.kStartPt, p.mStartPt, p.strideW, p.strideH,
         p.filterW, p.filterH, p.dilationFilterW, p.dilationFilterH, p.filterSizeW, p.filterSizeH, p.enTranspose,
         p.fMatrixCtrl, p.channelSize);
}

template <typename T, const IsResetLoad3dConfig& config = IS_RESER_LOAD3D_DEFAULT_CONFIG, typename U = PrimT<T>>
void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData3DParamsV2<U>& p)
{
    if (commsim::engine::is_950() && !commsim::skips_cube_work()) {
        const uint32_t repeats = commsim::this_core().load_repeats;
        const uint64_t fractals = DivCeil(p.enTranspose ? p.kExtension : p.mExtension, 16);
        set_l3d_rpt((repeats ? repeats & ~(1u << 31) : 1 << 16) | fractals << 32);
    }
    LoadDataWithStride<T, config>(dst, src, p);
}

template <typename T>
void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData3DParamsV2Pro& p)
{
    if (commsim::skips_cube_work()) return;
    const auto size = [&](int i) { return uint16_t(p.extConfig >> 16 * i); };
    const auto filter = [&](int i) { return uint8_t(p.filterConfig >> 8 * i); };
    const auto load = dst.GetSpace() == commsim::Space::L0B ? img2colv2_cbuf_to_cb : img2colv2_cbuf_to_ca;
    load(dst.Pointer(), src.Pointer(), size(0), size(1), size(2), size(3), filter(0), filter(1), filter(2), filter(3),
         filter(4), filter(5), p.filterSizeW, p.filterSizeH, p.enTranspose, p.fMatrixCtrl, p.channelSize);
}

} // namespace AscendC
