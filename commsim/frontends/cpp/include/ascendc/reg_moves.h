// The 950's calls that move data between UB, registers and masks, and within them.
#pragma once

#include "reg_arithmetic.h"

namespace commsim {

// The address of this access. In the mode that updates, the pointer moves on afterwards; in the other, the step is an
// offset.
template <AscendC::Reg::PostLiteral post, typename T>
T* stepped(T*& pointer, int64_t step)
{
    return post == AscendC::Reg::PostLiteral::POST_MODE_UPDATE ? (pointer += step) - step : pointer + step;
}

template <typename T>
T* offset_by(T* pointer, AscendC::Reg::AddrReg offset)
{
    return pointer + offset.bytes / static_cast<int64_t>(sizeof(T));
}

template <typename T>
constexpr int64_t PER_BLOCK = AscendC::ONE_BLK_SIZE / sizeof(T);
template <typename T>
constexpr int64_t PER_REGISTER = VECTOR_REG_WIDTH / sizeof(T);

} // namespace commsim

namespace AscendC::Reg {

enum class DataCopyMode { DATA_BLOCK_COPY };

#define COMMSIM_REGISTER typename R, typename = typename R::ActualT
#define COMMSIM_UPDATES PostLiteral post = PostLiteral::POST_MODE_UPDATE

// The older name of both is DataCopy.
#define COMMSIM_ALIGNED(Load, Store)                                                                                   \
    template <typename T, LoadDist dist = LoadDist::DIST_NORM, COMMSIM_REGISTER>                                       \
    void Load(R& dst, T* src, AddrReg offset = {})                                                                     \
    {                                                                                                                  \
        src = commsim::offset_by(src, offset);                                                                         \
        if constexpr (!commsim::IS_PAIR<R>) commsim::engine::load_one(dst, src, dist);                                 \
        else commsim::engine::load_two(dst.template As<uint32_t>(0), dst.template As<uint32_t>(1), src,                \
            LoadDist::DIST_DINTLV_B32);                                                                                \
    }                                                                                                                  \
    template <typename T, PostLiteral post, LoadDist dist = LoadDist::DIST_NORM, COMMSIM_REGISTER>                     \
    void Load(R& dst, T*& src, int32_t step) { Load<T, dist>(dst, commsim::stepped<post>(src, step)); }                \
    template <typename T, LoadDist dist, COMMSIM_REGISTER>                                                             \
    void Load(R& dst0, R& dst1, T* src, AddrReg offset = {})                                                           \
    {                                                                                                                  \
        commsim::engine::load_two(dst0, dst1, commsim::offset_by(src, offset), dist);                                  \
    }                                                                                                                  \
    template <typename T, PostLiteral post, LoadDist dist, COMMSIM_REGISTER>                                           \
    void Load(R& dst0, R& dst1, T*& src, int32_t step)                                                                 \
    {                                                                                                                  \
        Load<T, dist>(dst0, dst1, commsim::stepped<post>(src, step));                                                  \
    }                                                                                                                  \
    template <typename T, DataCopyMode, COMMSIM_REGISTER>                                                              \
    void Load(R& dst, T* src, uint32_t stride, const MaskReg& mask)                                                    \
    {                                                                                                                  \
        commsim::reg::LoadBlocks(dst, src, stride, mask);                                                              \
    }                                                                                                                  \
    template <typename T, DataCopyMode, PostLiteral post, COMMSIM_REGISTER>                                            \
    void Load(R& dst, T*& src, uint32_t stride, uint32_t blocks, const MaskReg& mask)                                  \
    {                                                                                                                  \
        commsim::reg::LoadBlocks(dst, commsim::stepped<post>(src, blocks * commsim::PER_BLOCK<T>), stride, mask);      \
    }                                                                                                                  \
    template <typename T, MaskDist dist = MaskDist::DIST_NORM>                                                         \
    void Load(MaskReg& dst, T* src, AddrReg offset = {})                                                               \
    {                                                                                                                  \
        commsim::reg::LoadMask(dst.Renewed(), commsim::offset_by(src, offset), dist);                                  \
    }                                                                                                                  \
    template <typename T, PostLiteral post, MaskDist dist = MaskDist::DIST_NORM>                                       \
    void Load(MaskReg& dst, T*& src, int32_t bytes)                                                                    \
    {                                                                                                                  \
        Load<T, dist>(dst, commsim::stepped<post>(src, bytes / int32_t(sizeof(T))));                                   \
    }                                                                                                                  \
                                                                                                                       \
    template <typename T, StoreDist dist = StoreDist::DIST_NORM, COMMSIM_REGISTER>                                     \
    void Store(T* dst, const R& src, const MaskReg& mask)                                                              \
    {                                                                                                                  \
        if constexpr (!commsim::IS_PAIR<R>) return commsim::engine::store_one(dst, src, mask, dist);                   \
        else for (int i = 0; i < 2; i++) commsim::engine::store_one(dst + 32 * i, commsim::half_of(src, i),            \
            commsim::half_of(mask, i), dist);                                                                          \
    }                                                                                                                  \
    template <typename T, StoreDist dist = StoreDist::DIST_NORM, COMMSIM_REGISTER>                                     \
    void Store(T* dst, const R& src, AddrReg offset, const MaskReg& mask)                                              \
    {                                                                                                                  \
        Store<T, dist>(commsim::offset_by(dst, offset), src, mask);                                                    \
    }                                                                                                                  \
    template <typename T, PostLiteral post, StoreDist dist = StoreDist::DIST_NORM, COMMSIM_REGISTER>                   \
    void Store(T*& dst, const R& src, int32_t step, const MaskReg& mask)                                               \
    {                                                                                                                  \
        Store<T, dist>(commsim::stepped<post>(dst, step), src, mask);                                                  \
    }                                                                                                                  \
    template <typename T, StoreDist dist, COMMSIM_REGISTER>                                                            \
    void Store(T* dst, const R& src0, const R& src1, const MaskReg& mask)                                              \
    {                                                                                                                  \
        commsim::engine::store_two(dst, src0, src1, mask, dist);                                                       \
    }                                                                                                                  \
    template <typename T, StoreDist dist, COMMSIM_REGISTER>                                                            \
    void Store(T* dst, const R& src0, const R& src1, AddrReg offset, const MaskReg& mask)                              \
    {                                                                                                                  \
        Store<T, dist>(commsim::offset_by(dst, offset), src0, src1, mask);                                             \
    }                                                                                                                  \
    template <typename T, DataCopyMode, COMMSIM_REGISTER>                                                              \
    void Store(T* dst, const R& src, uint32_t stride, const MaskReg& mask)                                             \
    {                                                                                                                  \
        commsim::reg::StoreBlocks(dst, src, stride, mask);                                                             \
    }                                                                                                                  \
    template <typename T, DataCopyMode, PostLiteral post, COMMSIM_REGISTER>                                            \
    void Store(T*& dst, const R& src, uint32_t stride, uint32_t blocks, const MaskReg& mask)                           \
    {                                                                                                                  \
        commsim::reg::StoreBlocks(commsim::stepped<post>(dst, blocks * commsim::PER_BLOCK<T>), src, stride, mask);     \
    }                                                                                                                  \
    template <typename T, MaskDist dist = MaskDist::DIST_NORM>                                                         \
    void Store(T* dst, const MaskReg& src, AddrReg offset = {})                                                        \
    {                                                                                                                  \
        commsim::reg::StoreMask(commsim::offset_by(dst, offset), src, dist);                                           \
    }                                                                                                                  \
    template <typename T, PostLiteral post, MaskDist dist = MaskDist::DIST_NORM>                                       \
    void Store(T*& dst, const MaskReg& src, int32_t bytes)                                                             \
    {                                                                                                                  \
        Store<T, dist>(commsim::stepped<post>(dst, bytes / int32_t(sizeof(T))), src);                                  \
    }
COMMSIM_ALIGNED(LoadAlign, StoreAlign)
COMMSIM_ALIGNED(DataCopy, DataCopy)
#undef COMMSIM_ALIGNED

#define COMMSIM_UNALIGNED(Pre, Load, Store, Post)                                                                      \
    template <typename T>                                                                                              \
    void Pre(UnalignReg& state, T* src, AddrReg offset = {})                                                           \
    {                                                                                                                  \
        commsim::reg::LoadUnAlignPre(state, commsim::offset_by(src, offset));                                          \
    }                                                                                                                  \
    template <typename T, COMMSIM_REGISTER>                                                                            \
    void Load(R& dst, UnalignReg& state, T* src)                                                                       \
    {                                                                                                                  \
        commsim::by_lane([&](commsim::Word part) { commsim::reg::LoadUnAlign(part, state, src),                        \
            src += commsim::PER_REGISTER<T>; }, dst);                                                                  \
    }                                                                                                                  \
    template <typename T, COMMSIM_UPDATES, COMMSIM_REGISTER>                                                           \
    void Load(R& dst, UnalignReg& state, T*& src, uint32_t step)                                                       \
    {                                                                                                                  \
        Load(dst, state, src);                                                                                         \
        Pre(state, src += step);                                                                                       \
    }                                                                                                                  \
    template <typename T, COMMSIM_REGISTER>                                                                            \
    void Load(R& dst, UnalignReg& state, T* src, AddrReg offset, uint32_t)                                             \
    {                                                                                                                  \
        Load(dst, state, commsim::offset_by(src, offset));                                                             \
    }                                                                                                                  \
    template <typename T, COMMSIM_UPDATES, COMMSIM_REGISTER>                                                           \
    void Store(T*& dst, const R& src, UnalignReg& state, uint32_t count)                                               \
    {                                                                                                                  \
        for (int i = 0; i < R::REG_NUM; i++) {                                                                         \
            const uint32_t part = i + 1 < R::REG_NUM ? Std::min<uint32_t>(count, commsim::PER_REGISTER<T>) : count;    \
            commsim::Word lanes = commsim::half_of(src, i);                                                            \
            lanes.type = commsim::TYPE<T>;                                                                             \
            commsim::reg::StoreUnAlign(dst, lanes, state, part);                                                       \
            dst += part, count -= part;                                                                                \
        }                                                                                                              \
    }                                                                                                                  \
    template <typename T, COMMSIM_UPDATES, COMMSIM_REGISTER>                                                           \
    void Store(T* dst, const R& src, UnalignReg& state)                                                                \
    {                                                                                                                  \
        commsim::reg::StoreSqueezed(dst, src, state, post == PostLiteral::POST_MODE_UPDATE);                           \
    }                                                                                                                  \
    template <typename T, COMMSIM_UPDATES, COMMSIM_REGISTER>                                                           \
    void Store(T*, const R&, UnalignReg&, AddrReg) { commsim::engine::refuse("StoreUnAlign with an AddrReg"); }        \
    template <typename T>                                                                                              \
    void Store(T*& dst, const MaskReg& src, UnalignReg& state)                                                         \
    {                                                                                                                  \
        RegTensor<T> bits;                                                                                             \
        commsim::reg::MaskToBits(bits, src, sizeof(T));                                                                \
        Store(dst, bits, state, commsim::PER_BLOCK<T> / sizeof(T));                                                    \
    }                                                                                                                  \
    template <typename T, COMMSIM_UPDATES>                                                                             \
    void Post(T*& dst, UnalignReg& state, int32_t step)                                                                \
    {                                                                                                                  \
        commsim::reg::StoreUnAlignPost(state);                                                                         \
        commsim::stepped<post>(dst, step);                                                                             \
    }                                                                                                                  \
    template <typename T>                                                                                              \
    void Post(T*, UnalignReg& state, AddrReg = {}) { commsim::reg::StoreUnAlignPost(state); }
COMMSIM_UNALIGNED(LoadUnAlignPre, LoadUnAlign, StoreUnAlign, StoreUnAlignPost)
COMMSIM_UNALIGNED(DataCopyUnAlignPre, DataCopyUnAlign, DataCopyUnAlign, DataCopyUnAlignPost)
#undef COMMSIM_UNALIGNED
#undef COMMSIM_UPDATES

template <typename T, COMMSIM_REGISTER>
void Load(R& dst, T* src)
{
    UnalignReg state;
    LoadUnAlignPre(state, src);
    LoadUnAlign(dst, state, src);
}

template <typename T, COMMSIM_REGISTER>
void Store(T* dst, const R& src, uint32_t count = commsim::PER_REGISTER<T>)
{
    UnalignReg state;
    StoreUnAlign(dst, src, state, count);
    StoreUnAlignPost(dst, state);
}

#define COMMSIM_INDEXED(Prefix)                                                                                        \
    template <typename = DefaultType, typename T, typename = DefaultType, typename R, typename I>                      \
    void Prefix##Gather(R& dst, T* base, const I& index, const MaskReg& mask)                                          \
    {                                                                                                                  \
        commsim::reg::Gather(dst, base, index, mask);                                                                  \
    }                                                                                                                  \
    template <typename T, typename R, typename I>                                                                      \
    void Prefix##GatherB(R& dst, T* base, const I& index, const MaskReg& mask)                                         \
    {                                                                                                                  \
        commsim::reg::GatherB(dst, base, index, mask);                                                                 \
    }                                                                                                                  \
    template <typename T, typename = DefaultType, typename R, typename I>                                              \
    void Prefix##Scatter(T* base, const R& src, const I& index, const MaskReg& mask)                                   \
    {                                                                                                                  \
        commsim::reg::Scatter(base, src, index, mask);                                                                 \
    }
COMMSIM_INDEXED() COMMSIM_INDEXED(DataCopy)
#undef COMMSIM_INDEXED

template <typename = DefaultType, typename = DefaultType, COMMSIM_REGISTER, typename I>
void Gather(R& dst, const R& src, const I& index) { commsim::reg::GatherLanes(dst, src, index); }

#define COMMSIM_SQUEEZES(Squeezing, Counting)                                                                          \
    template <typename = DefaultType, GatherMaskMode mode = GatherMaskMode::NO_STORE_REG, COMMSIM_REGISTER>            \
    void Squeezing(R& dst, const R& src, const MaskReg& mask)                                                          \
    {                                                                                                                  \
        commsim::reg::Squeeze(dst, src, mask, mode == GatherMaskMode::STORE_REG);                                      \
    }                                                                                                                  \
    template <typename = DefaultType, COMMSIM_REGISTER>                                                                \
    void Counting(R& dst, const MaskReg& mask) { commsim::reg::Unsqueeze(dst, mask); }
COMMSIM_SQUEEZES(Squeeze, Unsqueeze) COMMSIM_SQUEEZES(GatherMask, PrefixSum)
#undef COMMSIM_SQUEEZES

template <typename = DefaultType, int16_t offset, COMMSIM_REGISTER>
void MaskGenWithRegTensor(MaskReg& dst, const R& src)
{
    commsim::reg::MaskGenWithRegTensor(dst.Renewed(), src, offset);
}

// The lower halves of a pair of registers move as the upper ones do.
#define COMMSIM_SHUFFLE(Name)                                                                                          \
    template <typename = DefaultType, COMMSIM_REGISTER>                                                                \
    void Name(R& dst0, R& dst1, const R& src0, const R& src1)                                                          \
    {                                                                                                                  \
        using U = MaskType<typename R::ActualT, commsim::IS_PAIR<R> ? RegTraitNumTwo : RegTraitNumOne>;                \
        for (int i = 0; i < R::REG_NUM; i++) {                                                                         \
            commsim::reg::Name(dst0.template As<U>(i), dst1.template As<U>(i), src0.template As<U>(i),                 \
                src1.template As<U>(i));                                                                               \
        }                                                                                                              \
    }                                                                                                                  \
    template <typename T>                                                                                              \
    void Mask##Name(MaskReg& dst0, MaskReg& dst1, MaskReg src0, MaskReg src1)                                          \
    {                                                                                                                  \
        commsim::reg::Mask##Name(commsim::TYPE<T>, dst0.Renewed(), dst1.Renewed(), src0, src1);                        \
    }                                                                                                                  \
    template <typename T>                                                                                              \
    void Name(MaskReg& dst0, MaskReg& dst1, MaskReg src0, MaskReg src1) { Mask##Name<T>(dst0, dst1, src0, src1); }
COMMSIM_SHUFFLE(Interleave) COMMSIM_SHUFFLE(DeInterleave)
#undef COMMSIM_SHUFFLE

#define COMMSIM_RESIZE(Name)                                                                                           \
    template <typename = DefaultType, typename = DefaultType, HighLowPart part = HighLowPart::LOWEST,                  \
        COMMSIM_REGISTER, typename S>                                                                                  \
    void Name(R& dst, const S& src) { commsim::reg::Name(dst, src, part); }                                            \
    template <HighLowPart part = HighLowPart::LOWEST>                                                                  \
    void Mask##Name(MaskReg& dst, MaskReg src) { commsim::reg::Mask##Name(dst.Renewed(), src, part); }                 \
    template <HighLowPart part = HighLowPart::LOWEST>                                                                  \
    void Name(MaskReg& dst, MaskReg src) { Mask##Name<part>(dst, src); }
COMMSIM_RESIZE(Pack) COMMSIM_RESIZE(UnPack)
#undef COMMSIM_RESIZE
#undef COMMSIM_REGISTER

} // namespace AscendC::Reg
