"""A row for each call of the C API in UB: its C++, the types of `d` and of `a` and `b`, and what it must give."""

from typing import Any, NamedTuple

import numpy as np
from ml_dtypes import bfloat16

COUNT = 32
TYPES = {
    "float": np.float32, "half": np.float16, "bfloat16": bfloat16, "int8": np.int8, "uint8": np.uint8,
    "int16": np.int16, "int32": np.int32, "uint32": np.uint32, "int64": np.int64, "uint16": np.uint16,
}  # fmt: skip
X, Y = np.arange(COUNT) / 4 - 3.5, np.arange(COUNT) % 5 + 1.0
WHOLE, START = np.arange(COUNT) * 3 - 20, 2  # `d` starts with that


class Row(NamedTuple):
    call: str
    expected: Any
    out: str = "float"
    source: str = "float"
    a: Any = X


def _bits(is_set):
    return np.packbits(np.resize(is_set, 64), bitorder="little").view(np.uint32)


_PLAIN = {
    "abs": abs(X), "exp": np.exp(X), "relu": X.clip(0), "copy": X,
}  # fmt: skip
_POSITIVE = {"log": np.log(Y), "rcp": 1 / Y, "rsqrt": Y**-0.5}
_BINARY = {
    "add": X + Y, "div": X / Y, "max": np.maximum(X, Y), "min": np.minimum(X, Y), "fma": X * Y + START,
    "mul_add": X * START + Y, "mul_add_relu": (X * START + Y).clip(0), "add_relu": (X + Y).clip(0),
    "sub_relu": (X - Y).clip(0),
}  # fmt: skip
_WITH_SCALAR = {
    "add_scalar": X + 3, "sub_scalar": X - 3, "mul_scalar": X * 3, "min_scalar": X.clip(None, 3), "axpy": 3 * X + START,
    "leakyrelu": np.where(X < 0, 3 * X, X),
}  # fmt: skip
_ORDERS = {"eq": np.equal, "ne": np.not_equal, "lt": np.less, "le": np.less_equal, "gt": np.greater}
_ORDERS["ge"] = np.greater_equal
_ROUNDING = {"rn": np.rint, "rna": lambda x: np.trunc(x + np.copysign(0.5, x)), "rd": np.floor, "ru": np.ceil}
_ROUNDING["rz"] = np.trunc
_TO_WHOLE = "bfloat16 int32, float float, float int16, float int32, float int64, half int16, half int32, half int8"
_NARROWING = {("float", "half"): 2048, ("float", "bfloat16"): 256, ("int16", "half"): 2048}
_NARROWING |= {("int32", "float"): 1 << 24, ("int64", "float"): 1 << 24}
_EXACT = "bfloat16 float, half float, int8 half, uint8 half, int16 float, int32 int16, int32 int64, int64 int32"
_EXACT += ", float half, half int8, half uint8, int16 half, int32 float"
_STRIDES = "1, 1, 1, 1, 8, 8, 8"
_ALL = "asc_set_vector_mask(-1, -1)"


def _conversions():
    for name, rounded in _ROUNDING.items():
        for source, out in map(str.split, _TO_WHOLE.split(", ")):
            yield Row(f"asc_{source}2{out}_{name}(d, a, n)", rounded(X), out, source)
        yield Row(f"asc_half2uint8_{name}(d, a, n)", rounded(abs(X)), "uint8", "half", abs(X))
        both = f"asc_half2int4_{name}_sync((int4b_t*)(d + 64), a, n), asc_int42half(d, (int4b_t*)(d + 64), n)"
        yield Row(both, rounded(X), "half", "half")
        for (source, out), first in _NARROWING.items():  # from `first` on, the result's numbers are 2 apart
            odd = (first + np.arange(COUNT)) * (-1) ** (np.arange(COUNT) // 16)
            yield Row(f"asc_{source}2{out}_{name}(d, a, n)", 2 * rounded(odd / 2), out, source, odd)
    for source, out in map(str.split, _EXACT.split(", ")):
        yield Row(f"asc_{source}2{out}(d, a, n)", Y, out, source, Y)
    yield Row("asc_float2half_ro(d, a, n)", np.full(COUNT, 2050), "half", a=np.full(COUNT, 2049))
    yield Row("asc_set_deq_scale(half(2)), asc_deq_int322half(d, a, n)", 2 * WHOLE, "half", "int32", WHOLE)
    halves = "asc_set_deq_scale(2.0F, 1, true), asc_deq_int162b8_l_sync(d, a, n), asc_deq_int162b8_h(d, b, n)"
    yield Row(halves, np.append(2 * WHOLE[:16] + 1, 2 * Y[:16] + 1), "int8", "int16", WHOLE)


def _reductions():
    yield Row("asc_pair_reduce_sum(d, a, n)", X.reshape(-1, 2).sum(1))
    yield Row("asc_repeat_reduce_sum(d, a, n)", [X.sum()])
    yield Row("asc_datablock_reduce_sum(d, a, n)", X.reshape(-1, 8).sum(1))
    for name, place in (("max", COUNT - 1), ("min", 0)):
        index = np.uint32(place).view(np.float32)
        yield Row(f"asc_datablock_reduce_{name}(d, a, n)", getattr(X.reshape(-1, 8), name)(1))
        forms = {"value_index": [X[place], index], "index_value": [index, X[place]]}
        for form, expected in (forms | {"only_value": [X[place]], "only_index": [index]}).items():
            yield Row(f"asc_repeat_reduce_{name}_{form}(d, a, n)", expected)


def _scalars():
    words = {"clz(6)": 61, "sflbits(-4)": 61, "ffs(12)": 2, "ffz(7)": 3, "popc(13)": 3, "zero_bits_cnt(13)": 61}
    words |= {"set_nthbit(1, 3)": 9, "clear_nthbit(7, 1)": 5}
    words |= {f"float2int32_{name}(-2.5F)": _ROUNDING[name](-2.5) for name in ("rn", "rna", "rd", "ru")}
    yield Row(", ".join(f"d[{i}] = asc_{call}" for i, call in enumerate(words)), [*words.values()], "int32")


_OFFSETS = "for (int i = 0; i < 64; i++) ((__ubuf__ uint32_t*)b)[i] = {}; asc_sync(); __ubuf__ uint32_t* at = (__ubuf__ uint32_t*)b"  # noqa: E501
ROWS = [
    *(Row(f"asc_{name}(d, a, n)", expected) for name, expected in _PLAIN.items()),
    *(Row(f"asc_{name}(d, b, n)", expected) for name, expected in _POSITIVE.items()),
    *(Row(f"asc_{name}(d, a, b, n)", expected) for name, expected in _BINARY.items()),
    *(Row(f"asc_{name}(d, a, 3, n)", expected) for name, expected in _WITH_SCALAR.items()),
    Row("asc_add_relu(d, a, b, n)", (X + Y).clip(0), "half"),
    Row("asc_sub_relu(d, a, b, n)", (WHOLE - Y).clip(0), "int8", "int16", WHOLE),
    Row("asc_mul_cast_half2int8(d, a, b, n)", -Y * Y, "int8", "half", -Y),
    Row("asc_mul_cast_half2uint8(d, a, b, n)", Y * Y, "uint8", "half", Y),
    Row("asc_not(d, a, n)", ~WHOLE, "int16", "int16", WHOLE),
    Row("asc_and(d, a, b, n)", WHOLE & Y.astype(int), "int16", "int16", WHOLE),
    Row("asc_or(d, a, b, n)", WHOLE | Y.astype(int), "int16", "int16", WHOLE),
    Row("asc_shiftleft(d, a, 2, n)", WHOLE * 4, "int16", "int16", WHOLE),
    Row("asc_shiftright(d, a, 2, n)", WHOLE >> 2, "int16", "int16", WHOLE),
    Row("asc_shiftright_round(d, a, 2, n)", WHOLE + 2 >> 2, "int16", "int16", WHOLE),
    *(
        Row(f"{_ALL}, asc_{name}((__ubuf__ uint8_t*)d, a, b, {_STRIDES})", _bits(order(X, Y)), "uint32")
        for name, order in _ORDERS.items()
    ),
    *(
        Row(f"{_ALL}, asc_{name}_scalar((__ubuf__ uint8_t*)d, a, 1, 1, 1, 1, 8, 8)", _bits(order(X, 1)), "uint32")
        for name, order in _ORDERS.items()
    ),
    Row(f"{_ALL}, asc_lt_sync(a, b, {_STRIDES}), asc_get_cmp_mask(d)", _bits(X < Y), "uint32"),
    Row(
        f"{_ALL}, asc_gt_sync((__ubuf__ uint8_t*)d, a, b, {_STRIDES}), asc_set_cmp_mask(d), asc_sync(), "
        f"asc_select(d, a, b, {_STRIDES})",
        np.maximum(X, Y),
    ),
    Row(f"{_ALL}, asc_brcb(d, a, 1, 8, 1)", WHOLE[:4].repeat(8) + 20, "uint32", "uint32", WHOLE + 20),
    Row(_OFFSETS.format("4 * (31 - i % 32)") + "; asc_gather(d, a, at, n)", X[::-1]),
    Row(_OFFSETS.format("32") + f"; {_ALL}, asc_gather_datablock(d, a, at, 8, 1, 1)", np.tile(X[8:16], 4)),
    Row(_OFFSETS.format("0x11111111") + "; asc_reduce_sync(d, a, at, n), d[8] = asc_get_rsvd_count()", [*X[::4], 8]),
    Row("asc_transpose(d, a)", np.resize(Y, (16, 16)).T.ravel()[:COUNT], "uint16", "uint16", Y),
    *_conversions(),
    *_reductions(),
    *_scalars(),
]
ROW_BYTES = 512


def spelled(name):
    return name if name in ("float", "half") else f"{name}_t"


def source():
    """Row i finds its `d`, `a` and `b` side by side in `data`, and leaves `d` there."""
    cases = "\n".join(
        f"    row<{spelled(each.out)}, {spelled(each.source)}>(data, {i}, [](auto* d, auto* a, auto* b) {{ {each.call}; }});"  # noqa: E501
        for i, each in enumerate(ROWS)
    )
    return f"""
constexpr uint32_t n = {COUNT};
template <typename Out, typename In, typename Call>
__aicore__ void row(__gm__ uint8_t* data, int number, Call call)
{{
    __ubuf__ uint8_t* tile = (__ubuf__ uint8_t*)get_imm(0);
    asc_copy_gm2ub_sync(tile, data += 3 * {ROW_BYTES} * number, 3 * {ROW_BYTES});
    call((__ubuf__ Out*)tile, (__ubuf__ In*)(tile + {ROW_BYTES}), (__ubuf__ In*)(tile + 2 * {ROW_BYTES}));
    asc_sync(), asc_copy_ub2gm_sync(data, tile, {ROW_BYTES});
}}
extern "C" __global__ __aicore__ void rows(__gm__ uint8_t* data)
{{
{cases}
}}
"""


def data():
    def filled(values, name):
        return np.resize(np.asarray(values).astype(TYPES[name]).reshape(-1).view(np.uint8), ROW_BYTES)

    return np.array([[filled(START, each.out), filled(each.a, each.source), filled(Y, each.source)] for each in ROWS])
