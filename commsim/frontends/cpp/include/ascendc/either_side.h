// The 950's calls whose scalar may stand on either side, and may be an element of UB. Each becomes the call on two
// tensors, of which one is a single block with strides of 0.
#pragma once

#include "compound.h"

namespace AscendC {

struct BinaryDefaultType {};
struct BinaryConfig {
    int8_t scalarTensorIndex = 1; // which of two tensors is the scalar
};
inline constexpr BinaryConfig DEFAULT_BINARY_CONFIG;

} // namespace AscendC

namespace commsim {

template <typename T>
constexpr bool IS_TENSOR = false;
template <typename T>
constexpr bool IS_TENSOR<AscendC::LocalTensor<T>> = true;

template <typename T, typename Scalar>
AscendC::LocalTensor<T> block_of(const Scalar& scalar)
{
    const auto block = AscendC::LocalTensor<T>::At(AscendC::TPosition::VECCALC, engine::scalar_block(),
        AscendC::ONE_BLK_SIZE);
    if constexpr (IS_TENSOR<Scalar>) engine::fill_block_from(block.Pointer(), scalar.Pointer());
    else engine::fill_block(block.Pointer(), static_cast<Exactly<T>>(scalar));
    return block;
}

// Calls `work` with two tensors and their strides.
template <const AscendC::BinaryConfig& config, typename Left, typename Right, typename Work>
void with_scalar(const Left& left, const Right& right, const AscendC::UnaryRepeatParams& p, Work work)
{
    if (skips_vector_work()) return;
    require(engine::is_950(), "scalar-on-either-side");
    const uint8_t to = p.dstBlkStride, from = p.srcBlkStride;
    if constexpr (!IS_TENSOR<Left> || (IS_TENSOR<Right> && config.scalarTensorIndex == 0)) {
        work(block_of<typename Right::PrimType>(left), right, {to, 0, from, p.dstRepStride, 0, p.srcRepStride});
    } else {
        work(left, block_of<typename Left::PrimType>(right), {to, from, 0, p.dstRepStride, p.srcRepStride, 0});
    }
}

// The older calls already take a tensor and then a number, unless they are told `BinaryDefaultType`.
template <bool is_new, typename Left, typename Right>
using IfNotOlder = std::enable_if_t<is_new || !IS_TENSOR<Left> || IS_TENSOR<Right>>;

} // namespace commsim

namespace AscendC {

#define COMMSIM_SIDES const BinaryConfig &config = DEFAULT_BINARY_CONFIG, typename D, typename Left, typename Right
#define COMMSIM_PAIR(work) [&](const auto& a, const auto& b, const BinaryRepeatParams& both) { work; }
#define COMMSIM_UNLESS_OLDER(isNew, T) commsim::IfNotOlder<isNew || std::is_same_v<T, BinaryDefaultType>, Left, Right>

#define COMMSIM_ARITHMETIC(Name, OnTensors, isNew)                                                                     \
    template <typename T = void, bool isSetMask = true, COMMSIM_SIDES>                                                 \
    COMMSIM_UNLESS_OLDER(isNew, T) Name(const LocalTensor<D>& dst, const Left& left, const Right& right,               \
                                        commsim::Lanes mask, uint8_t repeat, const UnaryRepeatParams& p)               \
    {                                                                                                                  \
        commsim::with_scalar<config>(left, right, p, COMMSIM_PAIR((OnTensors<D, isSetMask>(dst, a, b, mask, repeat,    \
            both))));                                                                                                  \
    }                                                                                                                  \
    template <typename T = void, bool isSetMask = true, COMMSIM_SIDES>                                                 \
    COMMSIM_UNLESS_OLDER(isNew, T) Name(const LocalTensor<D>& dst, const Left& left, const Right& right,               \
        int32_t count)                                                                                                 \
    {                                                                                                                  \
        Name<BinaryDefaultType, isSetMask, config>(dst, left, right, commsim::Lanes::counted(count), 1, {});           \
    }
COMMSIM_ARITHMETIC(Adds, Add, false)
COMMSIM_ARITHMETIC(Muls, Mul, false)
COMMSIM_ARITHMETIC(Maxs, Max, false)
COMMSIM_ARITHMETIC(Mins, Min, false)
COMMSIM_ARITHMETIC(Subs, Sub, true)
COMMSIM_ARITHMETIC(Divs, Div, true)
COMMSIM_ARITHMETIC(Ands, And, true)
COMMSIM_ARITHMETIC(Ors, Or, true)
#undef COMMSIM_ARITHMETIC

#define COMMSIM_COMPARISON(Name)                                                                                       \
    template <typename T = void, typename = void, bool isSetMask = true, COMMSIM_SIDES>                                \
    COMMSIM_UNLESS_OLDER(false, T) Name(const LocalTensor<D>& dst, const Left& left, const Right& right, CMPMODE mode, \
                                        commsim::Lanes mask, uint8_t repeat, const UnaryRepeatParams& p)               \
    {                                                                                                                  \
        using Element = typename std::conditional_t<commsim::IS_TENSOR<Left>, Left, Right>::PrimType;                  \
        commsim::with_scalar<config>(left, right, p,                                                                   \
                                     COMMSIM_PAIR((Compare<Element, D, isSetMask>(dst, a, b, mode, mask, repeat,       \
                                         both))));                                                                     \
    }                                                                                                                  \
    template <typename T = void, typename = void, bool isSetMask = true, COMMSIM_SIDES>                                \
    COMMSIM_UNLESS_OLDER(false, T) Name(const LocalTensor<D>& dst, const Left& left, const Right& right, CMPMODE mode, \
                                        uint32_t count)                                                                \
    {                                                                                                                  \
        Name<BinaryDefaultType, void, isSetMask, config>(dst, left, right, mode, commsim::Lanes::counted(count), 1,    \
            {});                                                                                                       \
    }
COMMSIM_COMPARISON(Compares)
COMMSIM_COMPARISON(CompareScalar)
#undef COMMSIM_COMPARISON

// Two tensors are two vectors here, unless the call is told `BinaryDefaultType`.
template <typename T = void, typename = void, bool isSetMask = true, COMMSIM_SIDES, typename U>
std::enable_if_t<std::is_same_v<T, BinaryDefaultType> || !commsim::IS_TENSOR<Left>>
Select(const LocalTensor<D>& dst, const LocalTensor<U>& bits, const Left& left, const Right& right, SELMODE,
       commsim::Lanes mask, uint8_t repeat, const BinaryRepeatParams& p)
{
    const bool isFirst = !commsim::IS_TENSOR<Left> || (commsim::IS_TENSOR<Right> && config.scalarTensorIndex == 0);
    const UnaryRepeatParams vector(p.dstBlkStride, isFirst ? p.src1BlkStride : p.src0BlkStride, p.dstRepStride,
                                   isFirst ? p.src1RepStride : p.src0RepStride);
    constexpr SELMODE MODE = SELMODE::VSEL_TENSOR_TENSOR_MODE;
    commsim::with_scalar<config>(left, right, vector,
                                 COMMSIM_PAIR((Select<D, U, isSetMask>(dst, bits, a, b, MODE, mask, repeat, both))));
}

template <typename T = void, typename = void, COMMSIM_SIDES, typename U>
std::enable_if_t<std::is_same_v<T, BinaryDefaultType> || !commsim::IS_TENSOR<Left>>
Select(const LocalTensor<D>& dst, const LocalTensor<U>& bits, const Left& left, const Right& right, SELMODE mode,
    uint32_t count)
{
    Select<BinaryDefaultType, U, true, config>(dst, bits, left, right, mode, commsim::Lanes::counted(count), 1, {});
}

#define COMMSIM_MULS_CAST(Name)                                                                                        \
    template <typename = void, typename = void, COMMSIM_SIDES>                                                         \
    void Name(const LocalTensor<D>& dst, const Left& left, const Right& right, uint32_t count)                         \
    {                                                                                                                  \
        commsim::with_scalar<config>(left, right, {1, 1, 4, 8},                                                        \
            COMMSIM_PAIR(commsim::Lanes::counted(count).apply(true, [&] {                                              \
            commsim::on_two(vmulscvt, dst, a, b, 1, both);                                                             \
        })));                                                                                                          \
    }
COMMSIM_MULS_CAST(MulsCast)
COMMSIM_MULS_CAST(FusedMulsCast)
#undef COMMSIM_MULS_CAST
#undef COMMSIM_UNLESS_OLDER
#undef COMMSIM_PAIR
#undef COMMSIM_SIDES

// Every element becomes the first of `src`.
template <typename T>
void Duplicate(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t count)
{
    commsim::with_scalar<DEFAULT_BINARY_CONFIG>(dst, src, {}, [&](const auto&, const auto& block,
        const BinaryRepeatParams&) {
        Copy(dst, block, commsim::Lanes::counted(count), 1, {1, 0, 8, 0});
    });
}

} // namespace AscendC
