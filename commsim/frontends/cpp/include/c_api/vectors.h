// The C API's arithmetic in UB. Each call takes its instruction's repeats and strides, or else a count.
#pragma once

#include "control.h"

inline void asc_set_mask_count() { if (!commsim::this_core().is_cube) set_mask_count(); }
inline void asc_set_mask_norm() { if (!commsim::this_core().is_cube) set_mask_norm(); }
inline void asc_set_vector_mask(uint64_t high, uint64_t low) { if (!commsim::this_core().is_cube) set_vector_mask(high, low); }

#define COMMSIM_LIST(...) __VA_ARGS__
#define COMMSIM_CALLS(name, instruction, Operands, operands, ...)                                             \
    template <typename T, typename... Strides>                                                                \
    void asc_##name(COMMSIM_LIST Operands, uint8_t repeats, uint16_t dst_block_stride, Strides... strides)    \
    {                                                                                                         \
        if (!commsim::this_core().is_cube) instruction(COMMSIM_LIST operands, repeats, dst_block_stride, strides...); \
    }                                                                                                         \
    template <typename T>                                                                                     \
    void asc_##name(COMMSIM_LIST Operands, uint32_t count)                                                    \
    {                                                                                                         \
        asc_set_mask_count(), asc_set_vector_mask(0, count);                                                  \
        asc_##name(COMMSIM_LIST operands, 1, __VA_ARGS__);                                                    \
        asc_set_mask_norm();                                                                                  \
    }                                                                                                         \
    template <typename T>                                                                                     \
    void asc_##name##_sync(COMMSIM_LIST Operands, uint32_t count) { asc_##name(COMMSIM_LIST operands, count), asc_sync(); }
#define COMMSIM_SCALAR std::enable_if_t<true, T> value
#define COMMSIM_UNARY(name) COMMSIM_CALLS(name, v##name, (T* dst, T* src), (dst, src), 1, 1, 8, 8)
#define COMMSIM_BINARY(name) COMMSIM_CALLS(name, v##name, (T* dst, T* a, T* b), (dst, a, b), 1, 1, 1, 8, 8, 8)
#define COMMSIM_WITH_SCALAR(name) \
    COMMSIM_CALLS(name##_scalar, v##name##s, (T* dst, T* src, COMMSIM_SCALAR), (dst, src, value), 1, 1, 8, 8)

namespace commsim {

template <typename T>
void fill_blocks(T* dst, T value, int repeats, int block_stride, int repeat_stride)
{
    vector_dup(dst, value, repeats, block_stride, 1, repeat_stride, 0);
}

} // namespace commsim

COMMSIM_UNARY(abs) COMMSIM_UNARY(exp) COMMSIM_UNARY(relu) COMMSIM_UNARY(sqrt)
COMMSIM_BINARY(add) COMMSIM_BINARY(sub) COMMSIM_BINARY(mul) COMMSIM_BINARY(div) COMMSIM_BINARY(max) COMMSIM_BINARY(min)
COMMSIM_WITH_SCALAR(add) COMMSIM_WITH_SCALAR(mul) COMMSIM_WITH_SCALAR(max) COMMSIM_WITH_SCALAR(min)
COMMSIM_CALLS(duplicate, commsim::fill_blocks, (T* dst, COMMSIM_SCALAR), (dst, value), 1, 8)
#undef COMMSIM_WITH_SCALAR
#undef COMMSIM_BINARY
#undef COMMSIM_UNARY
#undef COMMSIM_SCALAR
#undef COMMSIM_CALLS
#undef COMMSIM_LIST
