// Comparing, selecting, and moving elements to other lanes.
#pragma once

#include "vector.h"

namespace AscendC {

using commsim::CMPMODE;
enum class SELMODE : uint8_t { VSEL_CMPMASK_SPR, VSEL_TENSOR_SCALAR_MODE, VSEL_TENSOR_TENSOR_MODE };

struct GatherMaskParams {
    GatherMaskParams() = default;
    GatherMaskParams(uint8_t src0Blk, uint16_t repeats, uint16_t src0Rep, uint8_t src1Rep)
        : src0BlockStride(src0Blk), repeatTimes(repeats), src0RepeatStride(src0Rep), src1RepeatStride(src1Rep) {}

    uint8_t src0BlockStride = 1;
    uint16_t repeatTimes = 0, src0RepeatStride = 8;
    uint8_t src1RepeatStride = 8;
};

enum class GatherMaskMode : uint8_t { VERSION_V1, VERSION_V2 };

struct GatherRepeatParams {
    GatherRepeatParams() = default;
    GatherRepeatParams(uint8_t dstBlk, uint8_t dstRep) : dstBlkStride(dstBlk), dstRepStride(dstRep) {}

    uint8_t dstBlkStride = 1;
    uint16_t dstRepStride = 8;
};

struct BrcbRepeatParams {
    BrcbRepeatParams() = default;
    BrcbRepeatParams(uint16_t dstBlk, uint16_t dstRep) : dstBlkStride(dstBlk), dstRepStride(dstRep) {}

    uint16_t dstBlkStride = 1, dstRepStride = 8;
};

} // namespace AscendC

namespace commsim {

#define COMMSIM_BY_RELATION(name, mode)                                                                                \
    (mode == CMPMODE::LT ? name##_lt : mode == CMPMODE::GT ? name##_gt : mode == CMPMODE::EQ ? name##_eq :             \
     mode == CMPMODE::LE ? name##_le : mode == CMPMODE::GE ? name##_ge : name##_ne)

// Puts a value into CMPMASK. Before the 950 it goes by way of the 8 KiB of UB that Ascend C keeps for itself.
template <typename T>
void load_cmpmask(T value)
{
    constexpr int32_t KEPT_FROM = 184 << 10, ELEMENTS = 32;
    if (skips_vector_work()) return;
    if (engine::is_950()) return engine::fill_cmpmask(bits_of(value));
    T* scratch = reinterpret_cast<T*>(this_core().local_base + PLACED + KEPT_FROM);
    engine::save_mask();
    Lanes::counted(ELEMENTS).apply(true, [&] { vector_dup(scratch, value, 1, 1, 1, 8, 0); });
    engine::restore_mask();
    pipe_barrier(PIPE_V);
    set_cmpmask(scratch);
    pipe_barrier(PIPE_V);
    engine::use_select_scratch(scratch, ELEMENTS * SIZE<T>);
    pipe_barrier(PIPE_V);
}

// Before the 950, a comparison into a tensor sets no mask, and by count it leaves out a last repeat that is not whole.
template <typename T, typename Work>
void compare_by_count(uint32_t count, Work compare)
{
    constexpr uint32_t LANES = 256 / SIZE<T>, MOST = 252 * LANES; // whose bits fill whole blocks
    if (skips_vector_work()) return;
    if (engine::is_950()) return compare(0, Lanes::counted(count), 1);
    if (count % LANES) engine::report("comparison-drops-tail count elements", count, count % LANES);
    for (uint32_t done = 0; done + LANES <= count; done += MOST) {
        compare(done, Lanes(0), AscendC::Std::min(count - done, MOST) / LANES);
    }
}

inline void select(Address dst, Address src0, Address src1, uint8_t repeat, const AscendC::BinaryRepeatParams& p,
                   AscendC::SELMODE mode)
{
    vsel(dst, src0, src1, repeat, p.dstBlkStride, p.src0BlkStride, p.src1BlkStride, p.dstRepStride, p.src0RepStride,
         p.src1RepStride, static_cast<int>(mode));
}

inline void compress(Address dst, Address src, Address bits, uint8_t pattern, bool is_counted, uint32_t count,
                     const AscendC::GatherMaskParams& p, uint64_t& kept)
{
    unmasked([&] {
        is_counted ? set_mask_count() : set_mask_norm();
        set_vector_mask(0, count); // and it stays
        vreducev2(dst, src, bits, p.repeatTimes, p.src0BlockStride, pattern, p.src0RepeatStride, p.src1RepeatStride);
        kept = get_rsvd_cnt();
        set_mask_norm();
    });
}

} // namespace commsim

namespace AscendC {

template <typename T, typename U, bool isSetMask = true>
void Compare(const LocalTensor<U>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1, CMPMODE mode,
             commsim::Lanes mask, uint8_t repeat, const BinaryRepeatParams& p)
{
    mask.apply(isSetMask && commsim::engine::is_950(), [&] {
        COMMSIM_BY_RELATION(vcmpv, mode)(dst.Pointer(), src0.Pointer(), src1.Pointer(), repeat, p.dstBlkStride,
                                         p.src0BlkStride, p.src1BlkStride, p.dstRepStride, p.src0RepStride,
                                         p.src1RepStride);
    });
}

template <typename T, typename U>
void Compare(const LocalTensor<U>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1, CMPMODE mode,
             uint32_t count)
{
    commsim::compare_by_count<T>(count, [&](uint32_t done, commsim::Lanes mask, uint8_t repeat) {
        Compare(dst[done / 8 / commsim::SIZE<U>], src0[done], src1[done], mode, mask, repeat, {});
    });
}

// Into CMPMASK.
template <typename T, bool isSetMask = true>
void Compare(const LocalTensor<T>& src0, const LocalTensor<T>& src1, CMPMODE mode, commsim::Lanes mask,
             const BinaryRepeatParams& p)
{
    mask.apply(isSetMask, [&] {
        COMMSIM_BY_RELATION(vcmp, mode)(src0.Pointer(), src1.Pointer(), 1, p.dstBlkStride, p.src0BlkStride,
                                        p.src1BlkStride, p.dstRepStride, p.src0RepStride, p.src1RepStride);
    });
}

template <typename T>
void GetCmpMask(const LocalTensor<T>& dst) { commsim::unmasked([&] { get_cmpmask(dst.Pointer()); }); }

template <typename T>
void SetCmpMask(const LocalTensor<T>& src) { commsim::unmasked([&] { set_cmpmask(src.Pointer()); }); }

#define COMMSIM_WITH_SCALAR(Name)                                                                                      \
    template <typename T, typename U, bool isSetMask = true>                                                           \
    void Name(const LocalTensor<U>& dst, const LocalTensor<T>& src, commsim::Exactly<T> scalar, CMPMODE mode,          \
              commsim::Lanes mask, uint8_t repeat, const UnaryRepeatParams& p)                                         \
    {                                                                                                                  \
        mask.apply(isSetMask && commsim::engine::is_950(), [&] {                                                       \
            COMMSIM_BY_RELATION(vcmpvs, mode)(dst.Pointer(), src.Pointer(), scalar, repeat, p.dstBlkStride,            \
                                              p.srcBlkStride, p.dstRepStride, p.srcRepStride);                         \
        });                                                                                                            \
    }                                                                                                                  \
    template <typename T, typename U>                                                                                  \
    void Name(const LocalTensor<U>& dst, const LocalTensor<T>& src, commsim::Exactly<T> scalar, CMPMODE mode,          \
              uint32_t count)                                                                                          \
    {                                                                                                                  \
        commsim::compare_by_count<T>(count, [&](uint32_t done, commsim::Lanes mask, uint8_t repeat) {                  \
            Name(dst[done / 8 / commsim::SIZE<U>], src[done], scalar, mode, mask, repeat, {});                         \
        });                                                                                                            \
    }
COMMSIM_WITH_SCALAR(CompareScalar)
COMMSIM_WITH_SCALAR(Compares)
#undef COMMSIM_WITH_SCALAR
#undef COMMSIM_BY_RELATION

template <typename T, typename U, bool isSetMask = true>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& bits, const LocalTensor<T>& src0,
            const LocalTensor<T>& src1, SELMODE mode, commsim::Lanes mask, uint8_t repeat, const BinaryRepeatParams& p)
{
    if (mode == SELMODE::VSEL_TENSOR_TENSOR_MODE) {
        commsim::load_cmpmask(static_cast<uint32_t>(reinterpret_cast<uint64_t>(bits.Pointer())));
    }
    mask.apply(isSetMask, [&] {
        if (mode == SELMODE::VSEL_CMPMASK_SPR) {
            set_cmpmask(bits.Pointer());
            pipe_barrier(PIPE_V);
        }
        commsim::select(dst.Pointer(), src0.Pointer(), src1.Pointer(), repeat, p, mode);
    });
}

template <typename T, typename U, bool isSetMask = true>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& bits, const LocalTensor<T>& src0, commsim::Exactly<T> src1,
            SELMODE mode, commsim::Lanes mask, uint8_t repeat, const BinaryRepeatParams& p)
{
    commsim::load_cmpmask(src1);
    mask.apply(isSetMask,
               [&] { commsim::select(dst.Pointer(), src0.Pointer(), bits.Pointer(), repeat, p, mode); });
}

template <typename T, typename U, typename Other>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& bits, const LocalTensor<T>& src0, const Other& src1,
            SELMODE mode, uint32_t count)
{
    Select(dst, bits, src0, src1, mode, commsim::Lanes::counted(count), 1, {});
    if (std::is_same_v<Other, LocalTensor<T>> && !commsim::skips_vector_work()) pipe_barrier(PIPE_V);
}

// These two take the mask and CMPMASK as the kernel has set them.
template <typename T, SELMODE mode>
void Select(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1, uint8_t repeat,
            const BinaryRepeatParams& p)
{
    commsim::unmasked([&] { commsim::select(dst.Pointer(), src0.Pointer(), src1.Pointer(), repeat, p, mode); });
}

template <typename T, typename U>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& bits, const LocalTensor<T>& src0, uint8_t repeat,
            const BinaryRepeatParams& p)
{
    commsim::unmasked([&] {
        commsim::select(dst.Pointer(), src0.Pointer(), bits.Pointer(), repeat, p, SELMODE::VSEL_TENSOR_SCALAR_MODE);
    });
}

template <typename T, typename U, GatherMaskMode = GatherMaskMode::VERSION_V2>
void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<U>& bits, bool reduceMode,
                uint32_t mask, const GatherMaskParams& p, uint64_t& kept)
{
    commsim::require(commsim::SIZE<T> == commsim::SIZE<U>, "pattern-width data pattern", 8 * commsim::SIZE<T>,
        8 * commsim::SIZE<U>);
    commsim::compress(dst.Pointer(), src.Pointer(), bits.Pointer(), 0, reduceMode, mask, p, kept);
}

template <typename T, GatherMaskMode = GatherMaskMode::VERSION_V2>
void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint8_t pattern, bool reduceMode, uint32_t mask,
                const GatherMaskParams& p, uint64_t& kept)
{
    commsim::compress(dst.Pointer(), src.Pointer(), src.Pointer(), pattern, reduceMode, mask, p, kept);
}

template <typename T>
void Gather(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint32_t>& offsets, uint32_t base,
            commsim::Lanes mask, uint8_t repeat, uint16_t dstRepStride)
{
    const uint64_t start = reinterpret_cast<uint64_t>(src.Pointer()) + base;
    mask.apply(true, [&] { vgather(dst.Pointer(), offsets.Pointer(), start, dstRepStride, repeat); });
}

template <typename T>
void Gather(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint32_t>& offsets, uint32_t base,
            uint32_t count)
{
    constexpr uint32_t LANES = ONE_REPEAT_BYTE_SIZE / commsim::SIZE<T>;
    Gather(dst, src, offsets, base, commsim::Lanes::counted(count), 1, 8);
    if (count && !commsim::skips_vector_work()) commsim::Lanes((count - 1) % LANES + 1).load(); // its last repeat's
}

template <typename T>
void Gatherb(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint32_t>& offsets, uint8_t repeat,
             const GatherRepeatParams& p)
{
    const uint64_t start = reinterpret_cast<uint64_t>(src.Pointer());
    commsim::unmasked([&] { vgatherb(dst.Pointer(), offsets.Pointer(), start, p.dstRepStride, p.dstBlkStride,
        repeat); });
}

template <typename T>
void Brcb(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint8_t repeat, const BrcbRepeatParams& p)
{
    commsim::unmasked([&] {
        ResetMask();
        vbrcb(dst.Pointer(), src.Pointer(), p.dstBlkStride, p.dstRepStride, repeat);
    });
}

} // namespace AscendC
