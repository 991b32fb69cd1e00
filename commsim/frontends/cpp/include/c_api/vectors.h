// The C API's work in UB. Most calls take their instruction's repeats and strides, or else a count.
#pragma once

#include "../ascendc/compound.h"
#include "control.h"

#define COMMSIM_LIST(...) __VA_ARGS__
// A cube core skips it. `T` is the type of the result's elements, and `U` that of the source's.
#define COMMSIM_ON_VECTOR(name, Operands, ...)                                                                \
    template <typename T = void, typename U = T, typename... Strides>                                         \
    void asc_##name(COMMSIM_LIST Operands) { if (!commsim::this_core().is_cube) __VA_ARGS__; }
#define COMMSIM_SYNC(name)                                                                                    \
    template <typename... Operands>                                                                           \
    void asc_##name##_sync(Operands... operands) { asc_##name(operands...), asc_sync(); }

COMMSIM_ON_VECTOR(set_mask_count, (), set_mask_count())
COMMSIM_ON_VECTOR(set_mask_norm, (), set_mask_norm())
COMMSIM_ON_VECTOR(set_vector_mask, (uint64_t high, uint64_t low), set_vector_mask(high, low))

namespace commsim {

// The blocks that one repeat takes of an operand, when another is of `Other`.
template <typename T, typename Other>
constexpr int BLOCKS = BITS<T> < BITS<Other> ? 8 * BITS<T> / BITS<Other> : 8;

template <typename T>
void fill_blocks(T* dst, T value, int repeats, int block_stride, int repeat_stride)
{
    vector_dup(dst, value, repeats, block_stride, 1, repeat_stride, 0);
}

template <typename T, typename... Rest>
void subtract(T* dst, T* src, T value, Rest... rest) { vadds(dst, src, T(T(0) - value), rest...); }

// For a sum or a difference with ReLU, which may be narrowed.
template <typename T, typename U, typename Same, typename Narrowing, typename... Operands>
void with_relu(Same same, Narrowing of_float, Narrowing of_half, Narrowing of_integer, T* dst, U* a, Operands... rest)
{
    if constexpr (std::is_same_v<T, U>) same(dst, a, rest...);
    else (std::is_same_v<U, float> ? of_float : std::is_same_v<U, half> ? of_half : of_integer)(dst, a, rest..., false);
}

} // namespace commsim

// `call` gets the operands, the repeats and the strides, and then `last`. By count, the strides are those that follow.
#define COMMSIM_STRIDED(name, call, Operands, operands, last)                                                 \
    COMMSIM_ON_VECTOR(name, (COMMSIM_LIST Operands, uint8_t repeats, uint16_t first, Strides... strides),     \
                      call(COMMSIM_LIST operands, repeats, first, strides... COMMSIM_LIST last))
#define COMMSIM_COUNTED(name, Operands, ...)                                                                  \
    COMMSIM_ON_VECTOR(name, (COMMSIM_LIST Operands, uint32_t count),                                          \
                      set_mask_count(), set_vector_mask(0, count), asc_##name(__VA_ARGS__), set_mask_norm())
#define COMMSIM_CALLS(name, call, Operands, operands, last, ...)                                              \
    COMMSIM_STRIDED(name, call, Operands, operands, last)                                                     \
    COMMSIM_COUNTED(name, Operands, COMMSIM_LIST operands, 1, __VA_ARGS__) COMMSIM_SYNC(name)
#define COMMSIM_DST commsim::BLOCKS<T, U>
#define COMMSIM_SRC commsim::BLOCKS<U, T>
#define COMMSIM_UNARY(name, call) COMMSIM_CALLS(name, call, (T* dst, U* src), (dst, src), (), 1, 1, COMMSIM_DST, COMMSIM_SRC)
#define COMMSIM_BINARY(name, call)                                                                            \
    COMMSIM_CALLS(name, call, (T* dst, U* a, U* b), (dst, a, b), (), 1, 1, 1, COMMSIM_DST, COMMSIM_SRC, COMMSIM_SRC)
#define COMMSIM_WITH_SCALAR(name, call, Scalar, last)                                                         \
    COMMSIM_CALLS(name, call, (T* dst, U* src, Scalar value), (dst, src, value), last, 1, 1, COMMSIM_DST, COMMSIM_SRC)

// Arithmetic

COMMSIM_UNARY(abs, vabs) COMMSIM_UNARY(exp, vexp) COMMSIM_UNARY(log, vln) COMMSIM_UNARY(not, vnot)
COMMSIM_UNARY(rcp, vrec) COMMSIM_UNARY(relu, vrelu) COMMSIM_UNARY(rsqrt, vrsqrt) COMMSIM_UNARY(sqrt, vsqrt)
COMMSIM_BINARY(add, vadd) COMMSIM_BINARY(sub, vsub) COMMSIM_BINARY(mul, vmul) COMMSIM_BINARY(div, vdiv)
COMMSIM_BINARY(max, vmax) COMMSIM_BINARY(min, vmin) COMMSIM_BINARY(and, vand) COMMSIM_BINARY(or, vor)
COMMSIM_BINARY(fma, vmla) COMMSIM_BINARY(mul_add, vmadd) COMMSIM_BINARY(mul_add_relu, vmaddrelu)
COMMSIM_BINARY(mul_cast_half2int8, vmulconv_f162s8) COMMSIM_BINARY(mul_cast_half2uint8, vmulconv_f162u8)

#define COMMSIM_ADD_RELU(...) commsim::with_relu(vaddrelu, vaddreluconv_f322f16, vaddreluconv_f162s8, vaddreluconv_s162s8, __VA_ARGS__)
#define COMMSIM_SUB_RELU(...) commsim::with_relu(vsubrelu, vsubreluconv_f322f16, vsubreluconv_f162s8, vsubreluconv_s162s8, __VA_ARGS__)
#define COMMSIM_ELEMENT commsim::Exactly<U>
COMMSIM_BINARY(add_relu, COMMSIM_ADD_RELU) COMMSIM_BINARY(sub_relu, COMMSIM_SUB_RELU)
COMMSIM_WITH_SCALAR(add_scalar, vadds, COMMSIM_ELEMENT, ()) COMMSIM_WITH_SCALAR(sub_scalar, commsim::subtract, COMMSIM_ELEMENT, ())
COMMSIM_WITH_SCALAR(mul_scalar, vmuls, COMMSIM_ELEMENT, ()) COMMSIM_WITH_SCALAR(axpy, vaxpy, COMMSIM_ELEMENT, ())
COMMSIM_WITH_SCALAR(max_scalar, vmaxs, COMMSIM_ELEMENT, ()) COMMSIM_WITH_SCALAR(min_scalar, vmins, COMMSIM_ELEMENT, ())
COMMSIM_WITH_SCALAR(leakyrelu, vlrelu, COMMSIM_ELEMENT, ()) COMMSIM_WITH_SCALAR(shiftleft, vshl, uint32_t, ())
COMMSIM_WITH_SCALAR(shiftright, vshr, int32_t, (, false)) COMMSIM_WITH_SCALAR(shiftright_round, vshr, int32_t, (, true))

// Conversions, which round to nearest even (rn), away at a tie (rna), down, up, to zero or to odd

#define COMMSIM_CAST(name, types) COMMSIM_UNARY(name, vconv_##types)
#define COMMSIM_ROUNDED(name, types)                                                                          \
    COMMSIM_CAST(name##_rn, types##r) COMMSIM_CAST(name##_rna, types##a) COMMSIM_CAST(name##_rd, types##f)    \
    COMMSIM_CAST(name##_ru, types##c) COMMSIM_CAST(name##_rz, types##z)
#define COMMSIM_EITHER(name, types) COMMSIM_CAST(name, types) COMMSIM_ROUNDED(name, types)
COMMSIM_CAST(bfloat162float, bf162f32) COMMSIM_CAST(half2float, f162f32) COMMSIM_CAST(float2half_ro, f322f16o)
COMMSIM_CAST(int42half, s42f16) COMMSIM_CAST(int82half, s82f16) COMMSIM_CAST(uint82half, u82f16)
COMMSIM_CAST(int162float, s162f32) COMMSIM_CAST(int322int16, s322s16) COMMSIM_CAST(int322int64, s322s64)
COMMSIM_CAST(int642int32, s642s32) COMMSIM_CAST(deq_int322half, deq)
COMMSIM_ROUNDED(bfloat162int32, bf162s32) COMMSIM_ROUNDED(float2bfloat16, f322bf16) COMMSIM_ROUNDED(float2float, f322f32)
COMMSIM_ROUNDED(float2int16, f322s16) COMMSIM_ROUNDED(float2int32, f322s32) COMMSIM_ROUNDED(float2int64, f322s64)
COMMSIM_ROUNDED(half2int16, f162s16) COMMSIM_ROUNDED(half2int32, f162s32) COMMSIM_ROUNDED(int642float, s642f32)
COMMSIM_EITHER(float2half, f322f16) COMMSIM_EITHER(half2int4, f162s4) COMMSIM_EITHER(half2int8, f162s8)
COMMSIM_EITHER(half2uint8, f162u8) COMMSIM_EITHER(int162half, s162f16) COMMSIM_EITHER(int322float, s322f32)
COMMSIM_CALLS(deq_int162b8_h, vconv_deqs162b8h, (T* dst, U* src), (dst, src), (), 1, 1, 8, 8)
COMMSIM_CALLS(deq_int162b8_l, vconv_deqs162b8l, (T* dst, U* src), (dst, src), (), 1, 1, 8, 8)
COMMSIM_ON_VECTOR(set_deq_scale, (half scale), set_deqscale(scale))
COMMSIM_ON_VECTOR(set_deq_scale, (float scale, int16_t offset, bool is_signed), AscendC::SetDeqScale(scale, offset, is_signed))

// Comparisons: into UB, or with no `dst` into the register that `asc_select` reads

#define COMMSIM_COMPARISON(name)                                                                              \
    COMMSIM_STRIDED(name, vcmpv_##name, (T* dst, U* a, U* b), (dst, a, b), ())                                \
    COMMSIM_ON_VECTOR(name, (U* a, U* b, uint8_t repeats, Strides... strides), vcmp_##name(a, b, repeats, strides...)) \
    COMMSIM_STRIDED(name##_scalar, vcmpvs_##name, (T* dst, U* src, COMMSIM_ELEMENT value), (dst, src, value), ())  \
    COMMSIM_SYNC(name) COMMSIM_SYNC(name##_scalar)
COMMSIM_COMPARISON(eq) COMMSIM_COMPARISON(ne) COMMSIM_COMPARISON(lt) COMMSIM_COMPARISON(le) COMMSIM_COMPARISON(gt)
COMMSIM_COMPARISON(ge)
COMMSIM_BINARY(select, vsel)
COMMSIM_ON_VECTOR(set_cmp_mask, (void* src), set_cmpmask(src))
COMMSIM_ON_VECTOR(get_cmp_mask, (void* dst), get_cmpmask(dst))

// Reductions: of each pair, each block or each repeat

#define COMMSIM_REDUCTION(name, call, last) COMMSIM_CALLS(name, call, (T* dst, U* src), (dst, src), last, 1, 1, 8)
#define COMMSIM_EXTREME(name)                                                                                 \
    COMMSIM_REDUCTION(datablock_reduce_##name, vcg##name, ())                                                 \
    COMMSIM_REDUCTION(repeat_reduce_##name##_value_index, vc##name, (, VALUE_INDEX))                          \
    COMMSIM_REDUCTION(repeat_reduce_##name##_index_value, vc##name, (, INDEX_VALUE))                          \
    COMMSIM_REDUCTION(repeat_reduce_##name##_only_value, vc##name, (, ONLY_VALUE))                            \
    COMMSIM_REDUCTION(repeat_reduce_##name##_only_index, vc##name, (, ONLY_INDEX))
COMMSIM_EXTREME(max) COMMSIM_EXTREME(min)
COMMSIM_REDUCTION(pair_reduce_sum, vcpadd, ()) COMMSIM_REDUCTION(datablock_reduce_sum, vcgadd, ())
COMMSIM_REDUCTION(repeat_reduce_sum, vcadd, ())

// Moves

COMMSIM_UNARY(copy, vcopy)
COMMSIM_CALLS(duplicate, commsim::fill_blocks, (T* dst, commsim::Exactly<T> value), (dst, value), (), 1, 8)
COMMSIM_CALLS(reduce, vreducev2, (T* dst, T* src, U* pattern), (dst, src, pattern), (), 1, 0, 8, 8)
inline int64_t asc_get_rsvd_count() { return commsim::this_core().is_cube ? 0 : get_rsvd_cnt(); }
COMMSIM_ON_VECTOR(brcb, (T* dst, T* src, uint16_t dst_block, uint16_t dst_repeat, uint8_t repeats), vbrcb(dst, src, dst_block, dst_repeat, repeats))
COMMSIM_ON_VECTOR(gather, (T* dst, T* src, uint32_t* offsets, uint16_t dst_repeat, uint8_t repeats),
                  vgather(dst, offsets, reinterpret_cast<uint64_t>(src), dst_repeat, repeats))
COMMSIM_COUNTED(gather, (T* dst, T* src, uint32_t* offsets), dst, src, offsets, 8, 1)
COMMSIM_ON_VECTOR(gather_datablock, (T* dst, T* src, uint32_t* offsets, uint16_t dst_repeat, uint8_t dst_block, uint8_t repeats),
                  vgatherb(dst, offsets, reinterpret_cast<uint64_t>(src), dst_repeat, dst_block, repeats))
COMMSIM_ON_VECTOR(transpose, (T* dst, T* src), vtranspose(dst, src))
COMMSIM_SYNC(brcb) COMMSIM_SYNC(gather) COMMSIM_SYNC(gather_datablock) COMMSIM_SYNC(transpose)

#undef COMMSIM_EXTREME
#undef COMMSIM_REDUCTION
#undef COMMSIM_COMPARISON
#undef COMMSIM_EITHER
#undef COMMSIM_ROUNDED
#undef COMMSIM_CAST
#undef COMMSIM_ELEMENT
#undef COMMSIM_SUB_RELU
#undef COMMSIM_ADD_RELU
#undef COMMSIM_WITH_SCALAR
#undef COMMSIM_BINARY
#undef COMMSIM_UNARY
#undef COMMSIM_SRC
#undef COMMSIM_DST
#undef COMMSIM_CALLS
#undef COMMSIM_COUNTED
#undef COMMSIM_STRIDED
#undef COMMSIM_SYNC
#undef COMMSIM_ON_VECTOR
#undef COMMSIM_LIST
