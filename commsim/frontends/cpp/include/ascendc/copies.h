// DataCopy and DataCopyPad.
#pragma once

#include "std_library.h"
#include "tensors.h"

namespace commsim {
#if __NPU_ARCH__ == 3510
constexpr bool HAS_WIDE_FIELDS = true;
#else
constexpr bool HAS_WIDE_FIELDS = false;
#endif
} // namespace commsim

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
    using Gap = Std::conditional_t<commsim::HAS_WIDE_FIELDS, int64_t, uint32_t>;

    DataCopyExtParams() = default;
    DataCopyExtParams(uint16_t count, uint32_t length, Gap srcGap, Gap dstGap, uint32_t reserved)
        : blockCount(count), blockLen(length), srcStride(srcGap), dstStride(dstGap), rsv(reserved) {}

    uint16_t blockCount = 1;
    uint32_t blockLen = 0;
    Gap srcStride = 0, dstStride = 0;
    uint32_t rsv = 0;
};

template <typename T>
struct DataCopyPadExtParams {
    DataCopyPadExtParams() = default;
    DataCopyPadExtParams(bool pad, uint8_t left, uint8_t right, T value)
        : isPad(pad), leftPadding(left), rightPadding(right), paddingValue(value) {}

    bool isPad = false;
    uint8_t leftPadding = 0, rightPadding = 0;
    T paddingValue{};
};
struct DataCopyPadParams : DataCopyPadExtParams<uint64_t> { using DataCopyPadExtParams::DataCopyPadExtParams; };

enum class PaddingMode : uint8_t { Normal, Compact };

// They mean something only to copies between L0C and UB, which the chips of commsim do not have.
enum class BlockMode : uint8_t {
    BLOCK_MODE_NORMAL, BLOCK_MODE_MATRIX, BLOCK_MODE_VECTOR, BLOCK_MODE_SMALL_CHANNEL, BLOCK_MODE_DEPTHWISE
};
enum class DeqScale : uint8_t { DEQ_NONE, DEQ, VDEQ, DEQ8, VDEQ8, DEQ16, VDEQ16 };
struct DataCopyEnhancedParams {
    BlockMode blockMode = BlockMode::BLOCK_MODE_NORMAL;
    DeqScale deqScale = DeqScale::DEQ_NONE;
    uint64_t deqValue = 0;
    uint8_t sidStoreMode = 0;
    bool isRelu = false;
    pad_t padMode = PAD_NONE;
    uint64_t padValue = 0, deqTensorAddr = 0;
};

// Strides count bytes.
struct LoopModeParams {
    LoopModeParams() = default;
    LoopModeParams(uint32_t inner, uint32_t outer, uint64_t innerSrc, uint64_t innerDst, uint64_t outerSrc,
                   uint64_t outerDst)
        : loop1Size(inner), loop2Size(outer), loop1SrcStride(innerSrc), loop1DstStride(innerDst),
          loop2SrcStride(outerSrc), loop2DstStride(outerDst) {}

    uint32_t loop1Size = 0, loop2Size = 0;
    uint64_t loop1SrcStride = 0, loop1DstStride = 0, loop2SrcStride = 0, loop2DstStride = 0;
};
enum class DataCopyMVType : uint8_t { UB_TO_OUT, OUT_TO_UB };

inline void SetLoopModePara(const LoopModeParams& p, DataCopyMVType type)
{
    if (commsim::skips_vector_work()) return;
    commsim::this_core().has_copy_loops = true;
    if (type == DataCopyMVType::OUT_TO_UB) {
        set_loop_size_outtoub(p.loop1Size | uint64_t{p.loop2Size} << 21);
        set_loop1_stride_outtoub(p.loop1SrcStride | p.loop1DstStride << 40);
        set_loop2_stride_outtoub(p.loop2SrcStride | p.loop2DstStride << 40);
    } else {
        set_loop_size_ubtoout(p.loop1Size | uint64_t{p.loop2Size} << 21);
        set_loop1_stride_ubtoout(p.loop1DstStride | p.loop1SrcStride << 40);
        set_loop2_stride_ubtoout(p.loop2DstStride | p.loop2SrcStride << 40);
    }
}

inline void ResetLoopModePara(DataCopyMVType type) { SetLoopModePara({1, 1, 0, 0, 0, 0}, type); }

} // namespace AscendC

namespace commsim {

template <typename T>
bool skips(const AscendC::LocalTensor<T>& tensor)
{
    return tensor.GetSpace() == Space::UB ? skips_vector_work() : skips_cube_work();
}

template <typename T>
uint32_t offset_of(const AscendC::LocalTensor<T>& tensor) { return reinterpret_cast<uint64_t>(tensor.Pointer()); }

// Whether a copy between GM and UB needs the 950's instruction, which is slower to simulate.
inline bool may_loop() { return this_core().has_copy_loops; }

// Of the three forms of an instruction, the one for T. A 64-bit element counts as two of 32 bits.
template <typename T, typename Instruction>
Instruction by_width(Instruction b8, Instruction b16, Instruction b32)
{
    return SIZE<T> == 1 ? b8 : SIZE<T> == 2 ? b16 : b32;
}

// As on an NPU, a last block that is not whole is left out.
template <typename T>
AscendC::DataCopyParams one_burst(uint32_t count)
{
    const uint64_t bytes = bytes_of<T>(count), blocks = bytes / AscendC::ONE_BLK_SIZE;
    require(blocks <= UINT16_MAX, "copy-too-long");
    if (const uint64_t rest = bytes % AscendC::ONE_BLK_SIZE) {
        engine::report("copy-drops-tail bytes elements", bytes, count_in<T>(rest));
    }
    return {1, static_cast<uint16_t>(blocks), 0, 0};
}

} // namespace commsim

namespace AscendC {

template <typename T>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const DataCopyParams& p)
{
    if (commsim::skips(dst)) return;
    if (dst.GetSpace() == commsim::Space::UB && commsim::may_loop()) {
        copy_gm_to_ubuf_align_v2(dst.Pointer(), src.Pointer(), 0, p.blockCount, 32 * p.blockLen, 0, 0, false, 0,
                                 32 * (p.blockLen + p.srcStride), 32 * (p.blockLen + p.dstStride));
    } else if (dst.GetSpace() == commsim::Space::UB) {
        copy_gm_to_ubuf(dst.Pointer(), src.Pointer(), 0, p.blockCount, p.blockLen, p.srcStride, p.dstStride);
    } else {
        copy_gm_to_cbuf(dst.Pointer(), src.Pointer(), 0, p.blockCount, p.blockLen, p.srcStride, p.dstStride);
    }
}

template <typename T>
void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyParams& p)
{
    if (commsim::skips(src)) return;
    if (commsim::may_loop()) {
        return copy_ubuf_to_gm_align_v2(dst.Pointer(), src.Pointer(), 0, p.blockCount, 32 * p.blockLen, 0,
                                        32 * (p.blockLen + p.dstStride), 32 * (p.blockLen + p.srcStride));
    }
    const auto copy = src.GetSpace() == commsim::Space::UB ? copy_ubuf_to_gm : copy_cbuf_to_gm;
    copy(dst.Pointer(), src.Pointer(), 0, p.blockCount, p.blockLen, p.srcStride, p.dstStride);
}

template <typename T, uint8_t subBlockId = 0>
void DataCopyL1ToUB(const LocalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyParams& p)
{
    if (commsim::skips_cube_work()) return;
    copy_cbuf_to_ubuf(dst.Pointer(), src.Pointer(), subBlockId, p.blockCount, p.blockLen, p.srcStride, p.dstStride);
}

template <typename T, uint8_t subBlockId = 0>
void DataCopyL1ToUB(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count)
{
    DataCopyL1ToUB<T, subBlockId>(dst, src, commsim::one_burst<T>(count));
}

template <typename T, typename U>
void DataCopy(const LocalTensor<T>& dst, const LocalTensor<U>& src, const DataCopyParams& p)
{
    if (commsim::skips(src)) return;
    if (dst.GetSpace() == commsim::Space::L1) {
        copy_ubuf_to_cbuf(dst.Pointer(), src.Pointer(), 0, p.blockCount, p.blockLen, p.srcStride, p.dstStride);
    } else if (dst.GetSpace() == commsim::Space::UB && src.GetSpace() == commsim::Space::L1) {
        copy_cbuf_to_ubuf(dst.Pointer(), src.Pointer(), 0, p.blockCount, p.blockLen, p.srcStride, p.dstStride);
    } else if (dst.GetSpace() == commsim::Space::BT) {
        const bool widens = commsim::SIZE<T> > commsim::SIZE<U>;
        copy_cbuf_to_bt(dst.Pointer(), src.Pointer(), widens, p.blockCount, p.blockLen, p.srcStride, p.dstStride);
    } else if (dst.GetSpace() == commsim::Space::FB) {
        const int units = 1 + commsim::engine::is_950(); // the vendor's code counts 128 bytes here, though its page says 64
        copy_cbuf_to_fbuf(dst.Pointer(), src.Pointer(), p.blockCount, p.blockLen * units, p.srcStride, p.dstStride * units);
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
    if (dst.GetSpace() == commsim::Space::BT && !commsim::engine::is_950()) burst.blockLen = DivCeil(burst.blockLen, 2);
    if (dst.GetSpace() == commsim::Space::FB) burst.blockLen = DivCeil(burst.blockLen, 4);
    DataCopy(dst, src, burst);
}

template <typename Dst, typename Src>
void DataCopy(const Dst& dst, const Src& src, const DataCopyParams& p, const DataCopyEnhancedParams& more)
{
    const bool isPlain = more.blockMode == BlockMode::BLOCK_MODE_NORMAL && more.deqScale == DeqScale::DEQ_NONE;
    if (!isPlain || more.padMode != PAD_NONE) commsim::engine::refuse("DataCopy with DataCopyEnhancedParams");
    DataCopy(dst, src, p);
}

template <typename T, TPosition = TPosition::MAX>
void SetPadValue(T value)
{
    uint64_t bits = 0;
    __builtin_memcpy(&bits, &value, sizeof value);
    set_mov_pad_val(bits);
}

} // namespace AscendC

namespace commsim {

template <AscendC::PaddingMode mode, typename T, typename Params, typename Padding>
void padded_load(const AscendC::LocalTensor<T>& dst, const AscendC::GlobalTensor<T>& src, const Params& p,
                 const Padding& pad)
{
    constexpr bool isPacked = mode == AscendC::PaddingMode::Compact;
    if (skips(dst)) return;
    if constexpr (SIZE<T> == 8) require(!pad.isPad || !pad.paddingValue, "wide-padding");
    if (pad.isPad) AscendC::SetPadValue(pad.paddingValue);
    const int parts = SIZE<T> == 8 ? 2 : 1, left = parts * pad.leftPadding, right = parts * pad.rightPadding;
    const bool padsFiller = pad.isPad && !left && !right && p.blockLen % 32 && engine::is_950();
    if (isPacked || padsFiller || may_loop() || p.srcStride < 0 || dst.GetSpace() != Space::UB) {
        const int64_t filled = AscendC::AlignUp(p.blockLen + (left + right) * SIZE<T> / parts, 32);
        const auto copy = dst.GetSpace() == Space::UB ? copy_gm_to_ubuf_align_v2 : copy_gm_to_cbuf_align_v2;
        return copy(dst.Pointer(), src.Pointer(), 0, p.blockCount, p.blockLen, isPacked ? 0 : pad.leftPadding,
                    isPacked ? 0 : pad.rightPadding, pad.isPad, 0, int64_t{p.blockLen} + p.srcStride,
                    isPacked ? p.blockLen : filled + 32 * p.dstStride);
    }
    by_width<T>(copy_gm_to_ubuf_align_b8, copy_gm_to_ubuf_align_b16, copy_gm_to_ubuf_align_b32)(
        dst.Pointer(), src.Pointer(), 0, p.blockCount, p.blockLen, left, right, p.srcStride, p.dstStride);
}

template <AscendC::PaddingMode mode, typename T, typename Params>
void padded_store(const AscendC::GlobalTensor<T>& dst, const AscendC::LocalTensor<T>& src, const Params& p)
{
    constexpr bool isPacked = mode == AscendC::PaddingMode::Compact;
    if (skips(src)) return;
    if (isPacked || may_loop() || p.dstStride < 0) {
        const int64_t pitch = isPacked ? p.blockLen : AscendC::AlignUp(p.blockLen, 32) + 32 * p.srcStride;
        return copy_ubuf_to_gm_align_v2(dst.Pointer(), src.Pointer(), 0, p.blockCount, p.blockLen, 0,
                                        int64_t{p.blockLen} + p.dstStride, pitch);
    }
    by_width<T>(copy_ubuf_to_gm_align_b8, copy_ubuf_to_gm_align_b16, copy_ubuf_to_gm_align_b32)(
        dst.Pointer(), src.Pointer(), 0, p.blockCount, p.blockLen, 0, 0, p.srcStride, p.dstStride);
}

} // namespace commsim

namespace AscendC {

#define COMMSIM_PADDED_COPIES(Params, Padding)                                                                         \
    template <typename T, PaddingMode mode = PaddingMode::Normal>                                                      \
    void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const Params& p, const Padding& pad)       \
    {                                                                                                                  \
        commsim::padded_load<mode>(dst, src, p, pad);                                                                  \
    }                                                                                                                  \
    template <typename T, PaddingMode mode = PaddingMode::Normal>                                                      \
    void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const Params& p)                           \
    {                                                                                                                  \
        commsim::padded_store<mode>(dst, src, p);                                                                      \
    }
// A braced list of four fields makes a DataCopyParams, and one of five a DataCopyExtParams.
COMMSIM_PADDED_COPIES(DataCopyParams, DataCopyPadParams)
COMMSIM_PADDED_COPIES(DataCopyExtParams, DataCopyPadExtParams<PrimT<T>>)
#undef COMMSIM_PADDED_COPIES

} // namespace AscendC
