// The C API's calls of the cube core, which a vector core skips. The number of operands tells a chip's forms apart.
#pragma once

#include "../ascendc/control.h"
#include "../ascendc/copies.h"
#include "control.h"

union asc_fill_value_config {
    uint64_t config = 0;
    struct { uint64_t repeat : 15, : 1, blk_num : 15, : 1, dst_gap : 15; };
};
union asc_load3d_v2_config {
    uint64_t config = 1 << 16;
    struct { uint64_t rpt_stride : 16, rpt_time : 8, rpt_mode : 1; };
};
// As in the vendor's header, `l1_height` lies where `set_fmatrix` has the width.
union asc_l13d_fmatrix_config {
    uint64_t config = 0;
    struct {
        uint16_t l1_height, l1_width;
        uint8_t padding_left_size, padding_right_size, padding_top_size, padding_bottom_size;
    };
};
enum class QuantMode_post { NoConv };

#define COMMSIM_LIST(...) __VA_ARGS__
// `T` and `U` are the types that the operands point to, if they name them.
#define COMMSIM_ON_CUBE(name, Operands, ...)                                                                  \
    template <typename T = void, typename U = void, typename V = void>                                        \
    void asc_##name(COMMSIM_LIST Operands) { if (commsim::this_core().is_cube) __VA_ARGS__; }
#define COMMSIM_SYNC(name)                                                                                    \
    template <typename... Operands>                                                                           \
    void asc_##name##_sync(Operands... operands) { asc_##name(operands...), asc_sync(); }

// Modes and registers

inline void asc_enable_hf32() { AscendC::SetHF32Mode(true); }
inline void asc_set_fp32_mode() { AscendC::SetHF32Mode(false); }
inline void asc_enable_hf32_trans(uint32_t mode) { AscendC::SetHF32TransMode(mode != 0); }
inline void asc_enable_hif8() { AscendC::SetCtrlSpr<45, 45>(1); }
inline void asc_enable_fp8() { AscendC::SetCtrlSpr<45, 45>(0); }
inline void asc_set_mmad_direction_m() { AscendC::SetMMLayoutTransform(false); }
inline void asc_set_mmad_direction_n() { AscendC::SetMMLayoutTransform(true); }

COMMSIM_ON_CUBE(set_gm2l1_nz_para, (uint64_t config), commsim::this_core().nz_layout = config)
COMMSIM_ON_CUBE(set_l13d_fmatrix, (const asc_l13d_fmatrix_config& map), set_fmatrix(map.config))
COMMSIM_ON_CUBE(set_l13d_fmatrix_b, (const asc_l13d_fmatrix_config& map), set_fmatrix_b(map.config))
COMMSIM_ON_CUBE(set_l13d_rpt, (const asc_load3d_v2_config& repeats), set_l3d_rpt(repeats.config))
COMMSIM_ON_CUBE(set_l13d_size, (uint64_t bytes), set_l1_3d_size(bytes))
COMMSIM_ON_CUBE(set_l13d_padding, (T value),
                set_padding(sizeof(T) == 2 ? commsim::bits_of(value) : commsim::bits_of(value) << 8 | (commsim::bits_of(value) & 255)))
COMMSIM_ON_CUBE(set_l0c_copy_prequant, (uint64_t word), set_quant_pre(word))
COMMSIM_ON_CUBE(set_l0c2gm_channel_para, (uint64_t config), set_channel_para(config))
COMMSIM_ON_CUBE(set_l0c2gm_config, (uint8_t relu, uint8_t quant, bool unit_flag), set_fpc(relu | quant << 8 | uint64_t{unit_flag} << 63))
COMMSIM_ON_CUBE(set_l0c2gm_nz2nd, (uint64_t count, uint64_t src_pitch, uint64_t dst_pitch), set_loop3_para(count | src_pitch << 16 | dst_pitch << 32))
COMMSIM_ON_CUBE(set_l0c_copy_params, (uint16_t count, uint16_t src_pitch, uint16_t dst_pitch), set_nd_para(count | uint64_t{src_pitch} << 16 | uint64_t{dst_pitch} << 32))

// From GM. With `void*` the operands are bursts of blocks, and with a type they are fractals.

#define COMMSIM_BURSTS uint16_t bursts, uint16_t length, uint16_t src_gap, uint16_t dst_gap
#define COMMSIM_FRACTALS T* dst, T* src, uint16_t first, uint8_t repeats, uint16_t src_stride, uint16_t dst_gap
COMMSIM_ON_CUBE(copy_gm2l0a, (COMMSIM_FRACTALS), load_gm_to_ca(dst, src, first, repeats, src_stride, dst_gap, 0, 0))
COMMSIM_ON_CUBE(copy_gm2l0b, (COMMSIM_FRACTALS), load_gm_to_cb(dst, src, first, repeats, src_stride, dst_gap, 0, 0))
COMMSIM_ON_CUBE(copy_gm2l1, (void* dst, void* src, uint32_t bytes), copy_gm_to_cbuf(dst, src, 0, 1, bytes / 32, 0, 0))
COMMSIM_ON_CUBE(copy_gm2l1, (T* dst, U* src, COMMSIM_BURSTS),
                std::is_void_v<T> || !std::is_same_v<T, U> ? copy_gm_to_cbuf(dst, src, 0, bursts, length, src_gap, dst_gap)
                                  : load_gm_to_cbuf(dst, src, bursts, length, src_gap, dst_gap, 0, 0))
COMMSIM_ON_CUBE(copy_gm2l1, (void* dst, void* src, uint32_t bursts, uint32_t blocks, uint8_t pad_mode, uint64_t, uint32_t),
                bursts > 1 ? commsim::engine::refuse("asc_copy_gm2l1 of several bursts on the 950") // gaps or pitches?
                           : copy_gm_to_cbuf(dst, src, 0, bursts, blocks, 0, 0, pad_mode))
COMMSIM_ON_CUBE(copy_gm2l1_align,
                (T* dst, T* src, uint32_t bursts, uint32_t bytes, uint8_t left, uint8_t right, bool is_pad, uint8_t l2_mode,
                 uint64_t src_pitch, uint32_t dst_pitch),
                copy_gm_to_cbuf_align_v2(dst, src, 0, bursts, bytes, left, right, is_pad, l2_mode, src_pitch, dst_pitch))

#define COMMSIM_TO_NZ(form, widest) \
    commsim::by_width<T>(copy_gm_to_cbuf_multi_##form##_b8, copy_gm_to_cbuf_multi_##form##_b16, copy_gm_to_cbuf_multi_##form##_##widest)
COMMSIM_ON_CUBE(copy_gm2l1_nd2nz,
                (T* dst, T* src, uint16_t count, uint16_t rows, uint16_t columns, uint16_t src_matrices, uint16_t src_rows,
                 uint16_t dst_lines, uint16_t dst_rows, uint16_t dst_matrices),
                COMMSIM_TO_NZ(nd2nz, b32s)(dst, src, 0, count, rows, columns, src_matrices, src_rows, dst_lines, dst_rows, dst_matrices))

namespace commsim {

// The 950's form has its source's pitches in bytes, and the rest from `asc_set_gm2l1_nz_para`, in blocks.
template <typename T, typename Instruction>
void copy_to_nz(Instruction copy, T* dst, T* src, uint64_t row_pitch, int rows, uint32_t columns, uint64_t matrix_pitch,
                bool is_small)
{
    const auto part = [](int i) { return uint64_t{uint16_t(this_core().nz_layout >> 16 * i)}; };
    require(this_core().nz_layout, "nz-layout-unset");
    if (is_small && columns <= 4) engine::refuse("smallc0_en");
    if ((row_pitch | matrix_pitch) % sizeof(T)) engine::refuse("a pitch that is no whole number of elements");
    copy(dst, src, 0, part(0), rows, columns, matrix_pitch / sizeof(T), row_pitch / sizeof(T), part(2), part(1),
         part(3) * 32 / sizeof(T));
}

} // namespace commsim

#define COMMSIM_MATRICES T* dst, T* src, uint64_t row_pitch, uint8_t, uint16_t rows, uint32_t columns, uint64_t matrix_pitch, bool is_small
COMMSIM_ON_CUBE(copy_gm2l1_nd2nz, (COMMSIM_MATRICES), commsim::copy_to_nz(COMMSIM_TO_NZ(nd2nz, b32s), dst, src, row_pitch, rows, columns, matrix_pitch, is_small))
COMMSIM_ON_CUBE(copy_gm2l1_dn2nz, (COMMSIM_MATRICES), commsim::copy_to_nz(COMMSIM_TO_NZ(dn2nz, b32), dst, src, row_pitch, rows, columns, matrix_pitch, is_small))

// From L1. The scales of a matrix in L0 go to a sixteenth of its address.

#define COMMSIM_RECTANGLE T* dst, T* src, uint16_t m, uint16_t k, uint8_t rows, uint8_t columns, int16_t src_stride, uint16_t dst_stride
#define COMMSIM_TO_L0(side)                                                                                   \
    COMMSIM_ON_CUBE(copy_l12l0##side, (COMMSIM_FRACTALS), load_cbuf_to_c##side(dst, src, first, repeats, src_stride, dst_gap, 0, false, 0)) \
    COMMSIM_ON_CUBE(copy_l12l0##side, (COMMSIM_RECTANGLE), load_cbuf_to_c##side##_2dv2(dst, src, m, k, rows, columns, src_stride, dst_stride, false)) \
    COMMSIM_ON_CUBE(copy_l12l0##side##_transpose, (COMMSIM_RECTANGLE),                                        \
                    load_cbuf_to_c##side##_2dv2(dst, src, m, k, rows, columns, src_stride, dst_stride, true)) \
    COMMSIM_ON_CUBE(copy_l12l0##side,                                                                         \
                    (T* dst, T* src, uint16_t k, uint16_t m, uint16_t k_start, uint16_t m_start, uint8_t stride_w, uint8_t stride_h, \
                     uint8_t filter_w, uint8_t filter_h, uint8_t dilation_w, uint8_t dilation_h, bool is_wide, bool is_tall, \
                     bool transposes, bool uses_right, uint16_t channels),                                    \
                    img2colv2_cbuf_to_c##side(dst, src, k, m, k_start, m_start, stride_w, stride_h, filter_w, filter_h, dilation_w, \
                                              dilation_h, is_wide, is_tall, transposes, uses_right, channels)) \
    COMMSIM_ON_CUBE(copy_l12l0##side##_mx,                                                                    \
                    (uint64_t dst, T* src, uint16_t x, uint16_t y, uint8_t rows, uint8_t blocks, uint16_t src_stride, uint16_t dst_stride), \
                    load_cbuf_to_c##side##_mx(reinterpret_cast<uint8_t*>(dst * 16), src, x, y, rows, blocks, src_stride, dst_stride)) \
    COMMSIM_ON_CUBE(fill_l0##side, (T* dst, U value, const asc_fill_value_config& how), commsim::fill(create_c##side##_matrix, dst, value, how)) \
    COMMSIM_SYNC(copy_l12l0##side) COMMSIM_SYNC(copy_l12l0##side##_transpose) COMMSIM_SYNC(copy_l12l0##side##_mx) \
    COMMSIM_SYNC(copy_gm2l0##side) COMMSIM_SYNC(fill_l0##side)

namespace commsim {

// The value keeps its own type, whatever the memory holds.
template <typename Instruction, typename T>
void fill(Instruction create, void* dst, T value, const asc_fill_value_config& how)
{
    using Value = std::conditional_t<std::is_integral_v<T>, uint32_t, T>;
    create(static_cast<Value*>(dst), how.config, Value(value));
}

} // namespace commsim

COMMSIM_TO_L0(a)
COMMSIM_TO_L0(b)
COMMSIM_ON_CUBE(fill_l1, (T* dst, U value, const asc_fill_value_config& how), commsim::fill(create_cbuf_matrix, dst, value, how))
COMMSIM_ON_CUBE(copy_l12l0a_trans, (COMMSIM_FRACTALS, bool descends, uint16_t dst_fractal_gap),
                load_cbuf_to_ca_transpose(dst, src, first, repeats, src_stride, dst_gap, descends, dst_fractal_gap))
// The last two are as for L0A, but on the 950 they are the gaps between a square's fractals in L0B and in L1.
COMMSIM_ON_CUBE(copy_l12l0b_trans, (COMMSIM_FRACTALS, uint16_t one, uint16_t other),
                (commsim::engine::is_950() ? load_cbuf_to_cb_transpose_v2 : load_cbuf_to_cb_transpose)(
                    dst, src, first, repeats, src_stride, dst_gap, one, other))
COMMSIM_ON_CUBE(copy_l12l0b_sparse, (T* dst, T* src, U* indices, uint16_t first, uint8_t repeats), load_cbuf_to_cb_sp(dst, src, indices, first, repeats))
COMMSIM_ON_CUBE(copy_l12bt, (uint64_t dst, T* src, uint16_t widens, COMMSIM_BURSTS),
                copy_cbuf_to_bt(reinterpret_cast<uint8_t*>(dst), src, widens, bursts, length, src_gap, dst_gap))
COMMSIM_ON_CUBE(copy_l12bt, (uint64_t dst, T* src, uint32_t bytes), asc_copy_l12bt(dst, src, 0, 1, bytes / 32, 0, 0))
COMMSIM_ON_CUBE(copy_l12fb, (void* dst, void* src, COMMSIM_BURSTS), copy_cbuf_to_fbuf(dst, src, bursts, length, src_gap, dst_gap))
COMMSIM_ON_CUBE(copy_l12fb, (void* dst, void* src, uint32_t bytes), asc_copy_l12fb(dst, src, 1, bytes / 32, 0, 0))
COMMSIM_ON_CUBE(copy_l12gm, (void* dst, void* src, COMMSIM_BURSTS), copy_cbuf_to_gm(dst, src, 0, bursts, length, src_gap, dst_gap))
COMMSIM_ON_CUBE(copy_l12ub, (void* dst, void* src, bool sub_block, COMMSIM_BURSTS),
                copy_cbuf_to_ubuf(dst, src, sub_block, bursts, length, src_gap, dst_gap))

// The multiplication. A bias comes from the start of its table.

#define COMMSIM_MMAD(name, instruction, cast)                                                                 \
    COMMSIM_ON_CUBE(name,                                                                                     \
                    (T* c, U* a, V* b, uint16_t m, uint16_t k, uint16_t n, uint8_t unit_flag, bool option, bool from_bias, bool from_zero), \
                    instruction(c, cast a, cast b, m, k, n, unit_flag, option, from_bias, from_zero, 0))      \
    COMMSIM_SYNC(name)
COMMSIM_MMAD(mmad, mad, )
COMMSIM_MMAD(mmad_mx, mad_mx, )
COMMSIM_MMAD(mmad_s4, mad_s4, (int4x2_t*))
COMMSIM_ON_CUBE(mmad_sparse, (T* c, U* a, U* b, uint16_t m, uint16_t k, uint16_t n, uint8_t unit_flag, bool from_bias, bool from_zero),
                mad_sp(c, a, b, m, k, n, unit_flag, false, from_bias, from_zero, 0))

// Out of L0C

namespace commsim {

// The 950's calls count elements also where the result is in NZ. `others` is whether any later step is asked for.
template <typename T>
uint32_t fixpipe_stride(uint32_t elements, bool is_plain, bool others)
{
    if (others) engine::refuse("a clip, a second quantisation, an element-wise step, a pad or a broadcast in Fixpipe");
    require(is_plain || elements * sizeof(T) % 32 == 0, "fixpipe-stride");
    return is_plain ? elements : elements * sizeof(T) / 32;
}

} // namespace commsim

#define COMMSIM_RESULT T* dst, U* src, uint16_t n, uint16_t m, uint32_t dst_stride, uint16_t src_stride
#define COMMSIM_FIRST_STEP uint8_t unit_flag, uint64_t quant, uint8_t relu, bool splits, bool nz2nd
#define COMMSIM_STEPS uint8_t clip, COMMSIM_FIRST_STEP, uint64_t quant_post, uint8_t relu_post, bool clip_post, uint8_t eltwise, bool dequantises, bool pads
#define COMMSIM_OF_950(nz2dn, broadcasts)                                                                     \
    dst, src, 0, n, m,                                                                                        \
        commsim::fixpipe_stride<T>(dst_stride, nz2nd || nz2dn,                                                \
                                   clip || quant_post || relu_post || clip_post || eltwise || dequantises || pads || broadcasts), \
        src_stride, unit_flag, quant, relu, splits, nz2nd, nz2dn
#define COMMSIM_FROM_L0C(name, instruction)                                                                   \
    COMMSIM_ON_CUBE(name, (COMMSIM_RESULT, COMMSIM_FIRST_STEP),                                               \
                    instruction(dst, src, 0, n, m, dst_stride, src_stride, unit_flag, quant, relu, splits, nz2nd)) \
    COMMSIM_ON_CUBE(name, (COMMSIM_RESULT, uint8_t, COMMSIM_STEPS, bool broadcasts, bool nz2dn), instruction(COMMSIM_OF_950(nz2dn, broadcasts)))
COMMSIM_FROM_L0C(copy_l0c2gm, copy_matrix_cc_to_gm)
COMMSIM_FROM_L0C(copy_l0c2l1, copy_matrix_cc_to_cbuf)
COMMSIM_ON_CUBE(copy_l0c2l1, (COMMSIM_RESULT, COMMSIM_STEPS), copy_matrix_cc_to_cbuf(COMMSIM_OF_950(false, false)))
COMMSIM_ON_CUBE(copy_l0c2ub, (COMMSIM_RESULT, uint8_t halves, bool sub_block, COMMSIM_STEPS, bool broadcasts, bool nz2dn),
                copy_matrix_cc_to_ub(COMMSIM_OF_950(nz2dn, broadcasts), halves, sub_block))

COMMSIM_SYNC(copy_gm2l1) COMMSIM_SYNC(copy_gm2l1_align) COMMSIM_SYNC(copy_gm2l1_nd2nz) COMMSIM_SYNC(copy_gm2l1_dn2nz)
COMMSIM_SYNC(copy_l12l0a_trans) COMMSIM_SYNC(copy_l12l0b_trans) COMMSIM_SYNC(copy_l12l0b_sparse) COMMSIM_SYNC(copy_l12bt)
COMMSIM_SYNC(copy_l12fb) COMMSIM_SYNC(copy_l12gm) COMMSIM_SYNC(copy_l12ub) COMMSIM_SYNC(fill_l1) COMMSIM_SYNC(mmad_sparse)
COMMSIM_SYNC(copy_l0c2gm) COMMSIM_SYNC(copy_l0c2l1) COMMSIM_SYNC(copy_l0c2ub)

#undef COMMSIM_FROM_L0C
#undef COMMSIM_OF_950
#undef COMMSIM_STEPS
#undef COMMSIM_FIRST_STEP
#undef COMMSIM_RESULT
#undef COMMSIM_MMAD
#undef COMMSIM_TO_L0
#undef COMMSIM_RECTANGLE
#undef COMMSIM_MATRICES
#undef COMMSIM_TO_NZ
#undef COMMSIM_FRACTALS
#undef COMMSIM_BURSTS
#undef COMMSIM_SYNC
#undef COMMSIM_ON_CUBE
#undef COMMSIM_LIST
