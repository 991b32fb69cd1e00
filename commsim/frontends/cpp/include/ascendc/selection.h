// Comparing, selecting, and moving elements to other lanes.
#pragma once

#include "vector.h"

namespace AscendC {

using commsim::CMPMODE;
enum class SELMODE : uint8_t { VSEL_CMPMASK_SPR, VSEL_TENSOR_SCALAR_MODE, VSEL_TENSOR_TENSOR_MODE };

struct GatherMaskParams {
    uint8_t src0BlockStride = 1;
    uint16_t repeatTimes = 0, src0RepeatStride = 8;
    uint8_t src1RepeatStride = 8;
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

// Puts a value into CMPMASK, by way of UB's last block, which lies in the part that Ascend C keeps for itself.
template <typename T>
void load_cmpmask(T value)
{
    if (skips_vector_work()) return;
    T* block = reinterpret_cast<T*>(allocate(Space::UB, -32, 32));
    pipe_barrier(PIPE_V);
    engine::save_mask();
    Lanes::counted(32 / sizeof(T)).apply(true, [&] { vector_dup(block, value, 1, 1, 1, 8, 0); });
    engine::restore_mask();
    pipe_barrier(PIPE_V);
    set_cmpmask(block);
    pipe_barrier(PIPE_V);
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
    Lanes::counted(count).apply(is_counted, [&] {
        if (!is_counted) set_mask_norm();
        vreducev2(dst, src, bits, p.repeatTimes, p.src0BlockStride, pattern, p.src0RepeatStride, p.src1RepeatStride);
        kept = get_rsvd_cnt();
    });
}

} // namespace commsim

namespace AscendC {

template <typename T, typename U, bool isSetMask = true>
void Compare(const LocalTensor<U>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1, CMPMODE mode,
             commsim::Lanes mask, uint8_t repeat, const BinaryRepeatParams& p)
{
    mask.apply(isSetMask, [&] {
        COMMSIM_BY_RELATION(vcmpv, mode)(dst.Pointer(), src0.Pointer(), src1.Pointer(), repeat, p.dstBlkStride,
                                         p.src0BlkStride, p.src1BlkStride, p.dstRepStride, p.src0RepStride,
                                         p.src1RepStride);
    });
}

template <typename T, typename U>
void Compare(const LocalTensor<U>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1, CMPMODE mode,
             uint32_t count)
{
    Compare(dst, src0, src1, mode, commsim::Lanes::counted(count), 1, {});
}

#define COMMSIM_WITH_SCALAR(Name)                                                                                      \
    template <typename T, typename U, bool isSetMask = true>                                                           \
    void Name(const LocalTensor<U>& dst, const LocalTensor<T>& src, commsim::Exactly<T> scalar, CMPMODE mode,          \
              commsim::Lanes mask, uint8_t repeat, const UnaryRepeatParams& p)                                         \
    {                                                                                                                  \
        mask.apply(isSetMask, [&] {                                                                                    \
            COMMSIM_BY_RELATION(vcmpvs, mode)(dst.Pointer(), src.Pointer(), scalar, repeat, p.dstBlkStride,      \
                                              p.srcBlkStride, p.dstRepStride, p.srcRepStride);                         \
        });                                                                                                            \
    }                                                                                                                  \
    template <typename T, typename U>                                                                                  \
    void Name(const LocalTensor<U>& dst, const LocalTensor<T>& src, commsim::Exactly<T> scalar, CMPMODE mode,          \
              uint32_t count)                                                                                          \
    {                                                                                                                  \
        Name(dst, src, scalar, mode, commsim::Lanes::counted(count), 1, {});                                           \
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
            pipe_barrier(PIPE_V);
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
}

template <typename T, typename U>
void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<U>& bits, bool reduceMode,
                uint32_t mask, const GatherMaskParams& p, uint64_t& kept)
{
    commsim::compress(dst.Pointer(), src.Pointer(), bits.Pointer(), 0, reduceMode, mask, p, kept);
}

template <typename T>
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
    Gather(dst, src, offsets, base, commsim::Lanes::counted(count), 1, 8);
}

template <typename T>
void Brcb(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint8_t repeat, const BrcbRepeatParams& p)
{
    commsim::Lanes(0).apply(false,
                            [&] { vbrcb(dst.Pointer(), src.Pointer(), p.dstBlkStride, p.dstRepStride, repeat); });
}

} // namespace AscendC
