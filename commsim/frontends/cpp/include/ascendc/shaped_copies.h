// The forms of DataCopy that know the shape of their data.
#pragma once

#include "copies.h"
#include "queues.h"

namespace AscendC {

struct Nd2NzParams {
    using Wide = Std::conditional_t<commsim::HAS_WIDE_FIELDS, uint64_t, uint16_t>;
    uint16_t ndNum = 0, nValue = 0;
    Std::conditional_t<commsim::HAS_WIDE_FIELDS, uint32_t, uint16_t> dValue = 0;
    Wide srcNdMatrixStride = 0, srcDValue = 0;
    uint16_t dstNzC0Stride = 0, dstNzNStride = 0;
    decltype(dValue) dstNzMatrixStride = 0;

    Nd2NzParams() = default;
    Nd2NzParams(uint16_t ndNum, uint16_t nValue, uint32_t dValue, Wide srcNdMatrixStride, Wide srcDValue,
                uint16_t dstNzC0Stride, uint16_t dstNzNStride, uint32_t dstNzMatrixStride)
        : ndNum(ndNum), nValue(nValue), dValue(dValue), srcNdMatrixStride(srcNdMatrixStride), srcDValue(srcDValue),
          dstNzC0Stride(dstNzC0Stride), dstNzNStride(dstNzNStride), dstNzMatrixStride(dstNzMatrixStride) {}
};

struct Dn2NzParams {
    uint16_t dnNum = 0, nValue = 0;
    uint32_t dValue = 0;
    uint64_t srcDnMatrixStride = 0, srcDValue = 0;
    uint16_t dstNzC0Stride = 0, dstNzNStride = 0;
    uint32_t dstNzMatrixStride = 0;

    Dn2NzParams() = default;
    Dn2NzParams(uint16_t dnNum, uint16_t nValue, uint32_t dValue, uint64_t srcDnMatrixStride, uint64_t srcDValue,
                uint16_t dstNzC0Stride, uint16_t dstNzNStride, uint32_t dstNzMatrixStride)
        : dnNum(dnNum), nValue(nValue), dValue(dValue), srcDnMatrixStride(srcDnMatrixStride), srcDValue(srcDValue),
          dstNzC0Stride(dstNzC0Stride), dstNzNStride(dstNzNStride), dstNzMatrixStride(dstNzMatrixStride) {}
};

struct Nz2NdParamsFull {
    uint16_t ndNum = 1, nValue = 0, dValue = 0, srcNdMatrixStride = 1, srcNStride = 0, dstDStride = 0;
    uint16_t dstNdMatrixStride = 1;

    Nz2NdParamsFull() = default;
    Nz2NdParamsFull(uint16_t ndNum, uint16_t nValue, uint16_t dValue, uint16_t srcNdMatrixStride, uint16_t srcNStride,
                    uint16_t dstDStride, uint16_t dstNdMatrixStride)
        : ndNum(ndNum), nValue(nValue), dValue(dValue), srcNdMatrixStride(srcNdMatrixStride), srcNStride(srcNStride),
          dstDStride(dstDStride), dstNdMatrixStride(dstNdMatrixStride) {}
};

// Along the innermost dimension, the first of an array of these, bursts count blocks and the rest elements.
struct SliceInfo {
    uint32_t startIndex = 0, endIndex = 31, stride = 0, burstLen = 32, shapeValue = 0;

    SliceInfo() = default;
    SliceInfo(uint32_t startIndex, uint32_t endIndex, uint32_t stride, uint32_t burstLen, uint32_t shapeValue = 0)
        : startIndex(startIndex), endIndex(endIndex), stride(stride), burstLen(burstLen), shapeValue(shapeValue) {}
};

struct NdDmaConfig {
    static constexpr uint16_t unsetPad = 0xffff;
    bool isNearestValueMode = false;
    uint16_t loopLpSize = unsetPad, loopRpSize = unsetPad;
    bool ascOptimize = false;
};
using MultiCopyConfig = NdDmaConfig;
inline constexpr NdDmaConfig kDefaultNdDmaConfig{}, kDefaultMultiCopyConfig{};

template <uint8_t dim>
struct NdDmaLoopInfo {
    static_assert(dim >= 1 && dim <= 5, "a copy has one to five loops");
    uint64_t loopSrcStride[dim] = {};
    uint32_t loopDstStride[dim] = {}, loopSize[dim] = {};
    uint8_t loopLpSize[dim] = {}, loopRpSize[dim] = {};
};
template <typename T, uint8_t dim>
struct NdDmaParams {
    NdDmaLoopInfo<dim> loopInfo;
    T constantValue;
};
template <uint8_t dim>
using MultiCopyLoopInfo = NdDmaLoopInfo<dim>;
template <typename T, uint8_t dim>
using MultiCopyParams = NdDmaParams<T, dim>;

} // namespace AscendC

namespace commsim {

template <typename Tensor>
uint32_t extent(const Tensor& tensor, const AscendC::SliceInfo slices[], int i)
{
    return slices[0].shapeValue ? slices[i].shapeValue : tensor.GetShapeInfo().shape[i];
}

inline uint32_t slice_count(const AscendC::SliceInfo& slice, uint32_t burst)
{
    return (slice.endIndex - slice.startIndex + 1 + slice.stride) / (burst + slice.stride);
}

// Where the slice's row of this number starts, in elements.
template <typename Tensor>
uint64_t slice_row(const Tensor& tensor, const AscendC::SliceInfo slices[], int dimensions, uint32_t row)
{
    uint64_t offset = slices[0].startIndex, pitch = 1;
    for (int i = 1; i < dimensions; ++i) {
        const uint32_t count = slice_count(slices[i], 1);
        pitch *= extent(tensor, slices, i - 1);
        offset += pitch * (slices[i].startIndex + row % count * (1 + slices[i].stride));
        row /= count;
    }
    return offset;
}

template <typename T, typename Dst, typename Src, typename Copy>
void copy_slices(const Dst& dst, const Src& src, const AscendC::SliceInfo to[], const AscendC::SliceInfo from[],
                 int dimensions, Copy copy)
{
    uint32_t rows = 1;
    for (int i = 1; i < dimensions; ++i) rows *= slice_count(from[i], 1);
    const uint16_t bursts = slice_count(from[0], from[0].burstLen * count_in<T>(32));
    for (uint32_t row = 0; row < rows; ++row) {
        copy(dst[slice_row(dst, to, dimensions, row)], src[slice_row(src, from, dimensions, row)], bursts);
    }
}

} // namespace commsim

namespace AscendC {

template <typename T>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const SliceInfo to[], const SliceInfo from[],
              uint32_t dimensions = 1)
{
    commsim::copy_slices<T>(dst, src, to, from, dimensions, [&](const auto& ub, const auto& gm, uint16_t bursts) {
        const uint32_t srcGap = from[0].stride * commsim::SIZE<T>, dstGap = to[0].stride * commsim::SIZE<T> / 32;
        DataCopyPad(ub, gm, DataCopyExtParams(bursts, from[0].burstLen * 32, srcGap, dstGap, 0), {});
    });
}

template <typename T>
void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const SliceInfo to[], const SliceInfo from[],
              uint32_t dimensions = 1)
{
    commsim::copy_slices<T>(dst, src, to, from, dimensions, [&](const auto& gm, const auto& ub, uint16_t bursts) {
        const uint32_t srcGap = from[0].stride * commsim::SIZE<T> / 32, dstGap = to[0].stride * commsim::SIZE<T>;
        DataCopyPad(gm, ub, DataCopyExtParams(bursts, from[0].burstLen * 32, srcGap, dstGap, 0));
    });
}

template <typename T, bool enableSmallC0 = false>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const Nd2NzParams& p)
{
    static_assert(!enableSmallC0, "commsim does not model enableSmallC0");
    if (commsim::skips(dst)) return;
    if (dst.GetSpace() != commsim::Space::UB) {
        const auto copy = commsim::by_width<T>(copy_gm_to_cbuf_multi_nd2nz_b8, copy_gm_to_cbuf_multi_nd2nz_b16,
                                               copy_gm_to_cbuf_multi_nd2nz_b32s);
        return copy(dst.Pointer(), src.Pointer(), 0, p.ndNum, p.nValue, p.dValue, p.srcNdMatrixStride, p.srcDValue,
                    p.dstNzC0Stride, p.dstNzNStride, p.dstNzMatrixStride);
    }
    // In UB, a group of float32 columns is 16 wide before the 950.
    const int64_t line = commsim::count_in<T>(32), width = !commsim::engine::is_950() &&
        commsim::SIZE<T> == 4 ? 16 : line;
    for (int64_t matrix = 0; matrix < p.ndNum; ++matrix) {
        for (int64_t first = 0; first < p.dValue; first += width) {
            const uint32_t length = commsim::bytes_of<T>(p.dValue - first < width ? p.dValue - first : width);
            const uint32_t srcGap = commsim::bytes_of<T>(p.srcDValue) - length;
            DataCopyPad(dst[matrix * p.dstNzMatrixStride + first * p.dstNzC0Stride],
                        src[matrix * p.srcNdMatrixStride + first],
                        DataCopyExtParams(p.nValue, length, srcGap, (p.dstNzNStride - 1) * width / line, 0), {});
        }
    }
}

template <typename T, bool enableSmallC0 = false>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const Dn2NzParams& p)
{
    static_assert(!enableSmallC0, "commsim does not model enableSmallC0");
    if (commsim::skips_cube_work()) return;
    const auto copy = commsim::by_width<T>(copy_gm_to_cbuf_multi_dn2nz_b8, copy_gm_to_cbuf_multi_dn2nz_b16,
                                           copy_gm_to_cbuf_multi_dn2nz_b32);
    copy(dst.Pointer(), src.Pointer(), 0, p.dnNum, p.nValue, p.dValue, p.srcDnMatrixStride, p.srcDValue,
         p.dstNzC0Stride, p.dstNzNStride, p.dstNzMatrixStride);
}

// From UB to L1. The vendor's code has the vector unit rearrange the rows first, so the copy follows vector work.
template <typename T>
void DataCopy(const LocalTensor<T>& dst, const LocalTensor<T>& src, const Nd2NzParams& p)
{
    if (commsim::skips_vector_work()) return;
    commsim::require(p.ndNum == 1 && p.dValue * commsim::SIZE<T> % 32 == 0, "nz-from-ub");
    const TEventID event = GetTPipePtr()->FetchEventID(HardEvent::V_MTE3);
    SetFlag<HardEvent::V_MTE3>(event);
    WaitFlag<HardEvent::V_MTE3>(event);
    const int line = commsim::count_in<T>(32);
    for (uint32_t group = 0; group < p.dValue / line; ++group) {
        DataCopy(dst[group * p.dstNzC0Stride * line], src[group * line],
                 DataCopyParams(p.nValue, 1, p.srcDValue / line - 1, p.dstNzNStride - 1));
    }
}

template <typename T>
void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const Nz2NdParamsFull& p)
{
    constexpr int side = 16;
    if (src.GetSpace() != commsim::Space::UB) return commsim::engine::refuse("DataCopy from NZ in L1 to ND in GM");
    for (int64_t matrix = 0; matrix < p.ndNum; ++matrix) {
        for (int64_t first = 0; first < p.dValue; first += side) {
            const uint32_t length = (p.dValue - first < side ? p.dValue - first : side) * commsim::SIZE<T>;
            const uint32_t srcGap = (side * commsim::SIZE<T> - length) / 32;
            DataCopyPad(dst[matrix * p.dstNdMatrixStride + first],
                        src[matrix * p.srcNdMatrixStride * side * side + first * p.srcNStride],
                        DataCopyExtParams(p.nValue, length, srcGap, p.dstDStride * commsim::SIZE<T> - length, 0));
        }
    }
}

template <typename T, uint8_t dim, const NdDmaConfig& config = kDefaultNdDmaConfig>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const NdDmaParams<T, dim>& p)
{
    if (commsim::skips_vector_work()) return;
    const NdDmaLoopInfo<dim>& loops = p.loopInfo;
    const decltype(&set_loop0_stride_nddma) setStrides[] = {set_loop0_stride_nddma, set_loop1_stride_nddma,
        set_loop2_stride_nddma, set_loop3_stride_nddma, set_loop4_stride_nddma};
    uint64_t sizes[5] = {1, 1, 1, 1, 1}, pads[5] = {};
    for (int i = 0; i < dim; ++i) {
        sizes[i] = loops.loopSize[i];
        pads[i] = (config.loopLpSize == config.unsetPad ? loops.loopLpSize[i] : config.loopLpSize) |
                  (config.loopRpSize == config.unsetPad ? loops.loopRpSize[i] : config.loopRpSize) << 8;
        setStrides[i](loops.loopSrcStride[i] << 20 | (loops.loopDstStride[i] & 0xfffff));
    }
    set_pad_cnt_nddma(pads[1] | pads[2] << 16 | pads[3] << 32 | pads[4] << 48);
    set_pad_val_nddma(commsim::bits_of(p.constantValue));
    const auto copy = commsim::by_width<T>(nddma_out_to_ub_b8, nddma_out_to_ub_b16, nddma_out_to_ub_b32);
    (commsim::SIZE<T> == 8 ? nddma_out_to_ub_b64 : copy)(dst.Pointer(), src.Pointer(), 0, sizes[0], sizes[1], sizes[2],
        sizes[3], sizes[4], pads[0] & 255, pads[0] >> 8, !config.isNearestValueMode, 0);
}

// The unit's cache is not modelled, so there is nothing to invalidate.
inline void NdDmaDci() {}

} // namespace AscendC
