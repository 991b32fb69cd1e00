// DataCopy and DataCopyPad.
#pragma once

#include "tensors.h"

namespace AscendC {

// Lengths and gaps count 32-byte blocks in DataCopy. In DataCopyPad, the length and the gap in GM count bytes.
struct DataCopyParams {
    DataCopyParams() = default;
    DataCopyParams(uint16_t count, uint16_t length, uint16_t srcGap, uint16_t dstGap)
        : blockCount(count), blockLen(length), srcStride(srcGap), dstStride(dstGap) {}

    uint16_t blockCount = 1, blockLen = 0;
    union { uint16_t srcStride = 0, srcGap; };
    union { uint16_t dstStride = 0, dstGap; };
};

struct DataCopyExtParams {
    DataCopyExtParams() = default;
    DataCopyExtParams(uint16_t count, uint32_t length, uint32_t srcGap, uint32_t dstGap, uint32_t reserved)
        : blockCount(count), blockLen(length), srcStride(srcGap), dstStride(dstGap), rsv(reserved) {}

    uint16_t blockCount = 1;
    uint32_t blockLen = 0, srcStride = 0, dstStride = 0, rsv = 0;
};

template <typename T>
struct DataCopyPadExtParams {
    DataCopyPadExtParams() = default;
    DataCopyPadExtParams(bool pad, uint8_t left, uint8_t right, T value)
        : isPad(pad), leftPadding(left), rightPadding(right), paddingValue(value) {}

    bool isPad = false;
    uint8_t leftPadding = 0, rightPadding = 0;
    T paddingValue = 0;
};
struct DataCopyPadParams : DataCopyPadExtParams<uint64_t> { using DataCopyPadExtParams::DataCopyPadExtParams; };

struct Nd2NzParams {
    Nd2NzParams() = default;
    Nd2NzParams(uint16_t matrices, uint16_t rows, uint16_t columns, uint16_t srcMatrixPitch, uint16_t srcRowPitch,
                uint16_t dstGroupPitch, uint16_t dstRowPitch, uint16_t dstMatrixPitch)
        : ndNum(matrices), nValue(rows), dValue(columns), srcNdMatrixStride(srcMatrixPitch), srcDValue(srcRowPitch),
          dstNzC0Stride(dstGroupPitch), dstNzNStride(dstRowPitch), dstNzMatrixStride(dstMatrixPitch) {}

    uint16_t ndNum = 0, nValue = 0, dValue = 0, srcNdMatrixStride = 0, srcDValue = 0;
    uint16_t dstNzC0Stride = 0, dstNzNStride = 0, dstNzMatrixStride = 0;
};

} // namespace AscendC

namespace commsim {

template <typename T>
bool skips(const AscendC::LocalTensor<T>& tensor)
{
    return tensor.GetSpace() == Space::UB ? skips_vector_work() : skips_cube_work();
}

// Of the three forms of an instruction, the one for T. A 64-bit element counts as two of 32 bits.
template <typename T, typename Instruction>
Instruction by_width(Instruction b8, Instruction b16, Instruction b32)
{
    return sizeof(T) == 1 ? b8 : sizeof(T) == 2 ? b16 : b32;
}

// As on an NPU, a last block that is not whole is left out.
template <typename T>
AscendC::DataCopyParams one_burst(uint32_t count)
{
    const uint64_t blocks = count * sizeof(T) / AscendC::ONE_BLK_SIZE;
    require(blocks <= UINT16_MAX, "copy-too-long");
    if (const uint64_t rest = count * sizeof(T) % AscendC::ONE_BLK_SIZE) {
        engine::report("copy-drops-tail bytes elements", count * sizeof(T), rest / sizeof(T));
    }
    return {1, static_cast<uint16_t>(blocks), 0, 0};
}

} // namespace commsim

namespace AscendC {

template <typename T>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const DataCopyParams& p)
{
    if (commsim::skips(dst)) return;
    if (dst.GetSpace() == commsim::Space::UB) {
        copy_gm_to_ubuf(dst.Pointer(), src.Pointer(), 0, p.blockCount, p.blockLen, p.srcStride, p.dstStride);
    } else {
        copy_gm_to_cbuf(dst.Pointer(), src.Pointer(), 0, p.blockCount, p.blockLen, p.srcStride, p.dstStride);
    }
}

template <typename T>
void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyParams& p)
{
    if (commsim::skips(src)) return;
    const auto copy = src.GetSpace() == commsim::Space::UB ? copy_ubuf_to_gm : copy_cbuf_to_gm;
    copy(dst.Pointer(), src.Pointer(), 0, p.blockCount, p.blockLen, p.srcStride, p.dstStride);
}

template <typename T, typename U>
void DataCopy(const LocalTensor<T>& dst, const LocalTensor<U>& src, const DataCopyParams& p)
{
    if (commsim::skips(dst)) return;
    if (dst.GetSpace() == commsim::Space::BT) {
        const bool widens = sizeof(T) > sizeof(U);
        copy_cbuf_to_bt(dst.Pointer(), src.Pointer(), widens, p.blockCount, p.blockLen, p.srcStride, p.dstStride);
    } else if (dst.GetSpace() == commsim::Space::FB) {
        copy_cbuf_to_fbuf(dst.Pointer(), src.Pointer(), p.blockCount, p.blockLen, p.srcStride, p.dstStride);
    } else {
        if (commsim::AUTO_SYNC) pipe_barrier(PIPE_V);
        copy_ubuf_to_ubuf(dst.Pointer(), src.Pointer(), 0, p.blockCount, p.blockLen, p.srcStride, p.dstStride);
    }
}

template <typename T>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, uint32_t count)
{
    DataCopy(dst, src, commsim::one_burst<T>(count));
}

template <typename T>
void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count)
{
    DataCopy(dst, src, commsim::one_burst<T>(count));
}

template <typename T>
void DataCopy(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count)
{
    DataCopyParams burst = commsim::one_burst<T>(count);
    if (dst.GetSpace() == commsim::Space::BT) burst.blockLen = DivCeil(burst.blockLen, 2);
    if (dst.GetSpace() == commsim::Space::FB) burst.blockLen = DivCeil(burst.blockLen, 4);
    DataCopy(dst, src, burst);
}

template <typename T>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const Nd2NzParams& p)
{
    if (commsim::skips(dst)) return;
    const auto copy = commsim::by_width<T>(copy_gm_to_cbuf_multi_nd2nz_b8, copy_gm_to_cbuf_multi_nd2nz_b16,
                                           copy_gm_to_cbuf_multi_nd2nz_b32s);
    copy(dst.Pointer(), src.Pointer(), 0, p.ndNum, p.nValue, p.dValue, p.srcNdMatrixStride, p.srcDValue,
         p.dstNzC0Stride, p.dstNzNStride, p.dstNzMatrixStride);
}

template <typename T, TPosition = TPosition::MAX>
void SetPadValue(T value)
{
    uint64_t bits = 0;
    __builtin_memcpy(&bits, &value, sizeof value);
    set_mov_pad_val(bits);
}

#define COMMSIM_PADDED_COPIES(Params, Padding)                                                                         \
    template <typename T>                                                                                              \
    void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const Params& p, const Padding& pad)       \
    {                                                                                                                  \
        if (commsim::skips(dst)) return;                                                                               \
        if constexpr (sizeof(T) == 8) commsim::require(!pad.isPad || !pad.paddingValue, "wide-padding");               \
        if (pad.isPad) SetPadValue(pad.paddingValue);                                                                  \
        const int parts = sizeof(T) == 8 ? 2 : 1;                                                                      \
        commsim::by_width<T>(copy_gm_to_ubuf_align_b8, copy_gm_to_ubuf_align_b16, copy_gm_to_ubuf_align_b32)(          \
            dst.Pointer(), src.Pointer(), 0, p.blockCount, p.blockLen, parts * pad.leftPadding,                  \
            parts * pad.rightPadding, p.srcStride, p.dstStride);                                                       \
    }                                                                                                                  \
    template <typename T>                                                                                              \
    void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const Params& p)                           \
    {                                                                                                                  \
        if (commsim::skips(src)) return;                                                                               \
        commsim::by_width<T>(copy_ubuf_to_gm_align_b8, copy_ubuf_to_gm_align_b16, copy_ubuf_to_gm_align_b32)(          \
            dst.Pointer(), src.Pointer(), 0, p.blockCount, p.blockLen, 0, 0, p.srcStride, p.dstStride);          \
    }
// A braced list of four fields makes a DataCopyParams, and one of five a DataCopyExtParams.
COMMSIM_PADDED_COPIES(DataCopyParams, DataCopyPadParams)
COMMSIM_PADDED_COPIES(DataCopyExtParams, DataCopyPadExtParams<T>)
#undef COMMSIM_PADDED_COPIES

} // namespace AscendC
