// The 950's register calls. The registers live in the engine, and these objects hold their numbers.
#pragma once

#include "commsim_registers.h" // generated from commsim.reg
#include "vector.h"

extern "C" void commsim_declare_register(const void* from);
extern "C" void commsim_end_vector_function(const void* from);

namespace commsim {

struct VectorScope {
    ~VectorScope() { commsim_end_vector_function(__builtin_return_address(0)); }
};

inline int64_t registers_declared;

} // namespace commsim

#define __VEC_SCOPE__ if (__commsim_vector_scope __commsim_scope; true)
using __commsim_vector_scope = commsim::VectorScope;

namespace AscendC {

using commsim::CMPMODE;
using commsim::VECTOR_REG_WIDTH;
constexpr uint32_t GetVecLen() { return VECTOR_REG_WIDTH; }

template <auto function, typename... Arguments>
void VF_CALL(Arguments&&... arguments) { function(arguments...); }

namespace Reg {

using commsim::LoadDist;
using commsim::MaskMergeMode;
using commsim::MaskPattern;
using commsim::MemType;
using commsim::ReduceType;
using commsim::StoreDist;
enum class PostLiteral { POST_MODE_NORMAL, POST_MODE_UPDATE };
enum class RegLayout { UNKNOWN, ZERO = UNKNOWN, ONE, TWO, THREE };
enum class SatMode { UNKNOWN, NO_SAT, SAT };

// Whatever `satMode` says, an integer result saturates and a floating-point one does not.
struct CastTrait {
    RegLayout layoutMode = RegLayout::UNKNOWN;
    SatMode satMode = SatMode::UNKNOWN;
    MaskMergeMode mrgMode = MaskMergeMode::ZEROING;
    RoundMode roundMode = RoundMode::UNKNOWN;
};

class MaskReg {
public:
    COMMSIM_UNWATCHED MaskReg() { commsim_declare_register(__builtin_return_address(0)); }
    operator commsim::Word() const { return {number, 0}; }

    int64_t number = 0;
};

template <typename T>
class RegTensor {
public:
    COMMSIM_UNWATCHED RegTensor() : number(++commsim::registers_declared)
    {
        commsim_declare_register(__builtin_return_address(0));
    }
    RegTensor(const RegTensor& other) : RegTensor() { *this = other; }
    RegTensor& operator=(const RegTensor& other);
    operator commsim::Word() const { return {number, commsim::TYPE<T>}; }

private:
    int64_t number;
};

// These two are no frame of their own, so that a vector function that starts with one of them is still the caller.
template <typename T, MaskPattern pattern = MaskPattern::ALL>
__attribute__((always_inline)) inline MaskReg CreateMask()
{
    MaskReg mask;
    mask.number = commsim::engine::create_mask(commsim::TYPE<T>, pattern);
    return mask;
}

template <typename T>
__attribute__((always_inline)) inline MaskReg UpdateMask(uint32_t& count)
{
    constexpr uint32_t LANES = VECTOR_REG_WIDTH / sizeof(T);
    MaskReg mask;
    mask.number = commsim::engine::first_lanes(commsim::TYPE<T>, count);
    count -= count < LANES ? count : LANES;
    return mask;
}

template <typename T, LoadDist dist = LoadDist::DIST_NORM>
void LoadAlign(RegTensor<T>& dst, const commsim::Exactly<T>* src) { commsim::engine::load_one(dst, src, dist); }

template <typename T, LoadDist dist>
void LoadAlign(RegTensor<T>& dst0, RegTensor<T>& dst1, const commsim::Exactly<T>* src)
{
    commsim::engine::load_two(dst0, dst1, src, dist);
}

template <typename T, PostLiteral post, LoadDist dist = LoadDist::DIST_NORM>
void LoadAlign(RegTensor<T>& dst, T*& src, int32_t stride)
{
    LoadAlign<T, dist>(dst, post == PostLiteral::POST_MODE_UPDATE ? (src += stride) - stride : src + stride);
}

template <typename T, StoreDist dist = StoreDist::DIST_NORM>
void StoreAlign(T* dst, const RegTensor<T>& src, const MaskReg& mask)
{
    commsim::engine::store_one(dst, src, mask, dist);
}

template <typename T, StoreDist dist>
void StoreAlign(T* dst, const RegTensor<T>& src0, const RegTensor<T>& src1, const MaskReg& mask)
{
    commsim::engine::store_two(dst, src0, src1, mask, dist);
}

template <typename T, PostLiteral post, StoreDist dist = StoreDist::DIST_NORM>
void StoreAlign(T*& dst, const RegTensor<T>& src, int32_t stride, const MaskReg& mask)
{
    StoreAlign<T, dist>(post == PostLiteral::POST_MODE_UPDATE ? (dst += stride) - stride : dst + stride, src, mask);
}

#define COMMSIM_LANEWISE template <typename T, MaskMergeMode mode = MaskMergeMode::ZEROING>
#define COMMSIM_UNARY(Name)                                                                       \
    COMMSIM_LANEWISE void Name(RegTensor<T>& dst, const RegTensor<T>& src, const MaskReg& mask)   \
    {                                                                                             \
        commsim::reg::Name(dst, src, mask, mode);                                                 \
    }
#define COMMSIM_BINARY(Name)                                                                                           \
    template <typename T, MaskMergeMode mode = MaskMergeMode::ZEROING, typename U>                                     \
    void Name(RegTensor<T>& dst, const RegTensor<T>& src0, const RegTensor<U>& src1, const MaskReg& mask)              \
    {                                                                                                                  \
        commsim::reg::Name(dst, src0, src1, mask, mode);                                                               \
    }
#define COMMSIM_WITH_SCALAR(Name)                                                                                      \
    template <typename T, typename U, MaskMergeMode mode = MaskMergeMode::ZEROING>                                     \
    void Name(RegTensor<T>& dst, const RegTensor<T>& src, U scalar, const MaskReg& mask)                               \
    {                                                                                                                  \
        commsim::reg::Name(dst, src, scalar, mask, mode);                                                              \
    }
COMMSIM_UNARY(Abs) COMMSIM_UNARY(Exp) COMMSIM_UNARY(Ln) COMMSIM_UNARY(Neg) COMMSIM_UNARY(Not) COMMSIM_UNARY(Relu)
COMMSIM_UNARY(Sqrt)
COMMSIM_BINARY(Add) COMMSIM_BINARY(And) COMMSIM_BINARY(Div) COMMSIM_BINARY(Max) COMMSIM_BINARY(Min) COMMSIM_BINARY(Mul)
COMMSIM_BINARY(MulAddDst) COMMSIM_BINARY(Or) COMMSIM_BINARY(ShiftLeft) COMMSIM_BINARY(ShiftRight) COMMSIM_BINARY(Sub)
COMMSIM_BINARY(Xor)
COMMSIM_WITH_SCALAR(Adds) COMMSIM_WITH_SCALAR(Axpy) COMMSIM_WITH_SCALAR(Maxs) COMMSIM_WITH_SCALAR(Mins)
COMMSIM_WITH_SCALAR(Muls) COMMSIM_WITH_SCALAR(ShiftLefts) COMMSIM_WITH_SCALAR(ShiftRights)
#undef COMMSIM_UNARY
#undef COMMSIM_BINARY
#undef COMMSIM_WITH_SCALAR

COMMSIM_LANEWISE void Duplicate(RegTensor<T>& dst, commsim::Exactly<T> value, const MaskReg& mask = CreateMask<T>())
{
    commsim::engine::fill(dst, value, mask, mode);
}

COMMSIM_LANEWISE void Duplicate(RegTensor<T>& dst, const RegTensor<T>& src, const MaskReg& mask)
{
    commsim::engine::spread(dst, src, mask, mode);
}
#undef COMMSIM_LANEWISE

template <typename T, MaskMergeMode mode = MaskMergeMode::MERGING>
void Move(RegTensor<T>& dst, const RegTensor<T>& src, const MaskReg& mask) { commsim::reg::Move(dst, src, mask, mode); }

template <typename T>
void Move(RegTensor<T>& dst, const RegTensor<T>& src) { Move<T, MaskMergeMode::ZEROING>(dst, src, CreateMask<T>()); }

template <typename T>
RegTensor<T>& RegTensor<T>::operator=(const RegTensor& other)
{
    Move(*this, other);
    return *this;
}

template <typename T>
void Arange(RegTensor<T>& dst, commsim::Exactly<T> start) { commsim::reg::Arange(dst, start); }

template <typename T>
void Select(RegTensor<T>& dst, const RegTensor<T>& src0, const RegTensor<T>& src1, const MaskReg& mask)
{
    commsim::reg::Select(dst, src0, src1, mask);
}

// `mask` is a copy, since it may be `dst` itself.
template <typename T, CMPMODE mode = CMPMODE::EQ>
void Compare(MaskReg& dst, const RegTensor<T>& src0, const RegTensor<T>& src1, MaskReg mask)
{
    dst.number = commsim::engine::new_mask();
    commsim::reg::Compare(dst, src0, src1, mask, mode);
}

template <typename T, CMPMODE mode = CMPMODE::EQ>
void Compares(MaskReg& dst, const RegTensor<T>& src, commsim::Exactly<T> scalar, MaskReg mask)
{
    dst.number = commsim::engine::new_mask();
    commsim::reg::Compares(dst, src, scalar, mask, mode);
}

template <typename T, typename U, const CastTrait& trait>
void Cast(RegTensor<T>& dst, const RegTensor<U>& src, const MaskReg& mask)
{
    static_assert(trait.mrgMode == MaskMergeMode::ZEROING, "a Cast has no MERGING mode");
    using Mode = commsim::RoundMode;
    constexpr Mode BY_MODE[] = {Mode::CAST_RINT,  Mode::CAST_RINT,  Mode::CAST_FLOOR, Mode::CAST_CEIL,
                                Mode::CAST_ROUND, Mode::CAST_TRUNC, Mode::CAST_ODD};
    const auto layout = static_cast<commsim::RegLayout>(trait.layoutMode);
    commsim::reg::Cast(dst, src, mask, layout, BY_MODE[static_cast<int>(trait.roundMode)]);
}

template <ReduceType kind = ReduceType::SUM, typename T, typename U>
void Reduce(RegTensor<T>& dst, const RegTensor<U>& src, const MaskReg& mask)
{
    commsim::reg::Reduce(dst, src, mask, kind);
}

template <typename T, typename U>
void Gather(RegTensor<T>& dst, const commsim::Exactly<T>* base, const RegTensor<U>& index, const MaskReg& mask)
{
    commsim::reg::Gather(dst, base, index, mask);
}

template <typename T, typename U>
void Scatter(T* base, const RegTensor<T>& src, const RegTensor<U>& index, const MaskReg& mask)
{
    commsim::reg::Scatter(base, src, index, mask);
}

template <MemType first, MemType second>
void LocalMemBar() { commsim::reg::LocalMemBar(first, second); }

} // namespace Reg

namespace MicroAPI = Reg;

} // namespace AscendC

template <auto function, typename... Arguments>
void asc_vf_call(Arguments&&... arguments) { function(arguments...); }
