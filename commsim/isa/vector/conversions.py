"""The table of conversions.

Lanes and the mask follow the wider type, so a contiguous 2:1 conversion has repeat strides 8 and 4.
"""

from .rounding import conversions as _pair, dequantization

# fmt: off
vconv_f322f16, vconv_f322f16r, vconv_f322f16a, vconv_f322f16f, vconv_f322f16c, vconv_f322f16z, vconv_f322f16o = (
    _pair("f32", "f16", "rafczo"))
vconv_f322bf16, vconv_f322bf16r, vconv_f322bf16a, vconv_f322bf16f, vconv_f322bf16c, vconv_f322bf16z = (
    _pair("f32", "bf16", "rafcz"))
vconv_f322f32, vconv_f322f32r, vconv_f322f32a, vconv_f322f32f, vconv_f322f32c, vconv_f322f32z = (
    _pair("f32", "f32", "rafcz"))
vconv_f322s16, vconv_f322s16r, vconv_f322s16a, vconv_f322s16f, vconv_f322s16c, vconv_f322s16z = (
    _pair("f32", "s16", "rafcz"))
vconv_f322s32, vconv_f322s32r, vconv_f322s32a, vconv_f322s32f, vconv_f322s32c, vconv_f322s32z = (
    _pair("f32", "s32", "rafcz"))
vconv_f322s64, vconv_f322s64r, vconv_f322s64a, vconv_f322s64f, vconv_f322s64c, vconv_f322s64z = (
    _pair("f32", "s64", "rafcz"))
vconv_f162s4, vconv_f162s4r, vconv_f162s4a, vconv_f162s4f, vconv_f162s4c, vconv_f162s4z = (
    _pair("f16", "s4", "rafcz"))
vconv_f162s8, vconv_f162s8r, vconv_f162s8a, vconv_f162s8f, vconv_f162s8c, vconv_f162s8z = (
    _pair("f16", "s8", "rafcz"))
vconv_f162u8, vconv_f162u8r, vconv_f162u8a, vconv_f162u8f, vconv_f162u8c, vconv_f162u8z = (
    _pair("f16", "u8", "rafcz"))
vconv_f162s16, vconv_f162s16r, vconv_f162s16a, vconv_f162s16f, vconv_f162s16c, vconv_f162s16z = (
    _pair("f16", "s16", "rafcz"))
vconv_f162s32, vconv_f162s32r, vconv_f162s32a, vconv_f162s32f, vconv_f162s32c, vconv_f162s32z = (
    _pair("f16", "s32", "rafcz"))
vconv_bf162s32, vconv_bf162s32r, vconv_bf162s32a, vconv_bf162s32f, vconv_bf162s32c, vconv_bf162s32z = (
    _pair("bf16", "s32", "rafcz"))
vconv_s162f16, vconv_s162f16r, vconv_s162f16a, vconv_s162f16f, vconv_s162f16c, vconv_s162f16z = (
    _pair("s16", "f16", "rafcz"))
vconv_s322f32, vconv_s322f32r, vconv_s322f32a, vconv_s322f32f, vconv_s322f32c, vconv_s322f32z = (
    _pair("s32", "f32", "rafcz"))
vconv_s642f32, vconv_s642f32r, vconv_s642f32a, vconv_s642f32f, vconv_s642f32c, vconv_s642f32z = (
    _pair("s64", "f32", "rafcz"))
# fmt: on

[vconv_f162f32] = _pair("f16", "f32")
[vconv_bf162f32] = _pair("bf16", "f32")
[vconv_s42f16] = _pair("s4", "f16")
[vconv_s82f16] = _pair("s8", "f16")
[vconv_u82f16] = _pair("u8", "f16")
[vconv_s162f32] = _pair("s16", "f32")
[vconv_s322s16] = _pair("s32", "s16")
[vconv_s322s64] = _pair("s32", "s64")
[vconv_s642s32] = _pair("s64", "s32")
vconv_deq, vconv_s322f16 = dequantization(), dequantization()
