"""Strided and masked instructions, against a model that visits one element at a time."""

import math
import operator
import random
from dataclasses import dataclass

import numpy as np
import pytest
from harness import clean, count_mode

from commsim import cce

BYTES = 4096
FLOATS, NUMBERS, HALVES = ["f2", "f4"], ["f2", "f4", "i2", "i4"], ["i2", "u2"]
INTEGERS = [*HALVES, "i4", "u4"]
BINARY = {
    "vadd": (NUMBERS, lambda old, x, y: x + y),
    "vsub": (NUMBERS, lambda old, x, y: x - y),
    "vmul": (NUMBERS, lambda old, x, y: x * y),
    "vmax": (NUMBERS, lambda old, x, y: max(x, y)),
    "vmin": (NUMBERS, lambda old, x, y: min(x, y)),
    "vdiv": (FLOATS, lambda old, x, y: x / y),
    "vand": (HALVES, lambda old, x, y: x & y),
    "vor": (HALVES, lambda old, x, y: x | y),
    "vmla": (FLOATS, lambda old, x, y: x * y + old),
    "vmadd": (FLOATS, lambda old, x, y: x * old + y),
}
WITH_SCALAR = {
    **{f"{name}s": BINARY[name] for name in ("vadd", "vmul", "vmax", "vmin")},
    "vaxpy": BINARY["vmla"],
    "vlrelu": (FLOATS, lambda old, x, y: x if x >= 0 else x * y),
    "vshl": (
        INTEGERS,
        lambda old, x, y: int(x) * 2 ** int(y) % (np.iinfo(x.dtype).max + 1) + np.iinfo(x.dtype).min * int(x < 0),
    ),
    "vshr": (INTEGERS, lambda old, x, y: int(x) // 2 ** int(y)),
}
UNARY = {
    "vcopy": (NUMBERS, lambda old, x: x),
    "vabs": (FLOATS, lambda old, x: abs(x)),
    "vrelu": ([*FLOATS, "i4"], lambda old, x: max(x, 0)),
    "vnot": (HALVES, lambda old, x: ~x),
    "vrec": (FLOATS, lambda old, x: 1 / float(x)),
    "vexp": (FLOATS, lambda old, x: math.exp(x)),
    "vln": (FLOATS, lambda old, x: math.log(x) if x > 0 else math.nan),
    "vsqrt": (FLOATS, lambda old, x: math.sqrt(x) if x > 0 else math.nan),
    "vrsqrt": (FLOATS, lambda old, x: 1 / math.sqrt(x) if x > 0 else math.nan),
}
CONVERSIONS = {
    "vconv_f162f32": ("f4", "f2"),
    "vconv_f322f16r": ("f2", "f4"),
    "vconv_s322s64": ("i8", "i4"),
    "vconv_s82f16": ("f2", "i1"),
}
REDUCTIONS = {
    "vcadd": (256, operator.add),
    "vcmax": (256, max),
    "vcmin": (256, min),
    "vcgadd": (32, operator.add),
    "vcgmax": (32, max),
    "vcgmin": (32, min),
    "vcpadd": (None, operator.add),
}


class Draw:
    """One instruction's mask and repeats."""

    def __init__(self, rng, width):
        self.rng, self.width, self.repeat = rng, width, rng.randint(1, 3)
        self.count = rng.choice([None, None, rng.randint(1, 3 * width), width * self.repeat])
        prefix = (1 << rng.randint(1, width)) - 1
        self.bits = rng.choice([2**128 - 1, prefix, rng.getrandbits(128), prefix << rng.randrange(width) & 2**128 - 1])

    def lanes(self):
        if self.count:
            return [divmod(element, self.width) for element in range(self.count)]
        return [(r, k) for r in range(self.repeat) for k in range(self.width) if self.bits >> k & 1]

    def body(self, name, *operands):
        bits, count = self.bits, self.count

        def call(*pointers):
            if count:
                count_mode(count)
            else:
                cce.set_vector_mask(bits >> 64, bits & 2**64 - 1)
            getattr(cce, name)(*pointers, *operands)

        return call

    def operand(self, dtype, least_blk=0, is_read_too=False):
        rng, dtype = self.rng, np.dtype(dtype)
        packed = self.width * dtype.itemsize // 32
        blk, rep = rng.choice([(1, packed), (1, rng.randint(0, 12)), (rng.randint(least_blk, 3), rng.randint(0, 30))])
        values = np.random.default_rng(rng.getrandbits(32))
        if dtype.kind == "f":
            data = values.uniform(0.1, 9, BYTES // dtype.itemsize) * values.choice([-1, 1], BYTES // dtype.itemsize)
        else:
            data = values.integers(0, 256, BYTES, np.uint8).view(dtype)
        return Operand(data.astype(dtype), blk, max(rep, 8 * blk) if is_read_too else rep)


@dataclass
class Operand:
    data: np.ndarray
    blk: int
    rep: int

    def at(self, repeat, lane):
        per_block = 32 // self.data.itemsize
        return per_block * (repeat * self.rep + lane // per_block * self.blk) + lane % per_block

    def __getitem__(self, place):
        return self.data[self.at(*place)]


def case(draw, name, dst, sources, scalars):
    strides = [each.blk for each in (dst, *sources)] + [each.rep for each in (dst, *sources)]
    return draw.body(name, *scalars, draw.repeat, *strides), dst.data, *(each.data for each in sources)


def elementwise(rng, name):
    if name in CONVERSIONS:
        types, function = CONVERSIONS[name], lambda old, x: x
    else:
        allowed, function = (BINARY | WITH_SCALAR | UNARY)[name]
        types = [rng.choice(allowed)] * (3 if name in BINARY else 2)
    draw = Draw(rng, 256 // max(np.dtype(each).itemsize for each in types))
    dst = draw.operand(types[0], 1, is_read_too=name in ("vmla", "vmadd", "vaxpy"))
    sources = [draw.operand(each) for each in types[1:]]
    scalars = [np.dtype(types[0]).type(rng.randint(0, 16))] * (name in WITH_SCALAR)
    expected = dst.data.copy()
    places = draw.lanes()
    if name == "vcopy" and draw.count:
        places = [(repeat, lane) for repeat in range(draw.repeat) for lane in range(draw.count)]
    for place in places:
        expected[dst.at(*place)] = function(dst[place], *(each[place] for each in sources), *scalars)
    return case(draw, name, dst, sources, scalars), expected


def tree(values, combine):
    """None stands for a disabled lane."""
    if len(values) == 1:
        return values[0]
    halves = [tree(half, combine) for half in (values[: len(values) // 2], values[len(values) // 2 :])]
    present = [half for half in halves if half is not None]
    return combine(*present) if len(present) == 2 else next(iter(present), None)


def reduction(rng, name):
    dtype, (group_bytes, combine) = np.dtype(rng.choice(FLOATS)), REDUCTIONS[name]
    draw = Draw(rng, 256 // dtype.itemsize)
    size = group_bytes // dtype.itemsize if group_bytes else 2
    dst, src, dst_rep, lanes = draw.operand(dtype).data, draw.operand(dtype), rng.randint(0, 4), set(draw.lanes())
    order = [rng.randrange(4)] * (name in ("vcmax", "vcmin"))
    expected = dst.copy()
    for repeat in range(3):
        for first in range(0, draw.width, size):
            values = [src[repeat, k] if (repeat, k) in lanes else None for k in range(first, first + size)]
            if (result := tree(values, combine)) is None:
                continue
            data = result.tobytes()
            if order:
                index = values.index(result).to_bytes(4 if order == [cce.ONLY_INDEX] else dtype.itemsize, "little")
                data = [data + index, index + data, data, index][order[0]]
            at = len(data) * (repeat * dst_rep * draw.width + first) // size
            expected.view(np.uint8)[at : at + len(data)] = list(data)
    return (draw.body(name, draw.repeat, dst_rep, src.blk, src.rep, *order), dst, src.data), expected


def comparison(rng, name):
    form, relation = name.split("_")
    dtype = np.dtype(rng.choice(FLOATS + ["i4"] * (relation == "eq")))
    draw = Draw(rng, 256 // dtype.itemsize)
    dst, sources = draw.operand("u1"), [draw.operand(dtype) for _ in range(1 if form == "vcmpvs" else 2)]
    for source in sources:
        source.data = source.data // 1 % 3
    scalars, expected = [1] * (form == "vcmpvs"), dst.data.copy()
    lanes = draw.lanes() if draw.count else [divmod(k, draw.width) for k in range(draw.repeat * draw.width)]
    expected[[(repeat * draw.width + lane) // 8 for repeat, lane in lanes]] = 0
    for repeat, lane in lanes:
        holds = getattr(operator, relation)(*(each[repeat, lane] for each in sources), *scalars)
        expected[(repeat * draw.width + lane) // 8] |= int(holds) << lane % 8
    return case(draw, name, dst, sources, scalars), expected


FAMILIES = {
    elementwise: [*BINARY, *WITH_SCALAR, *UNARY, *CONVERSIONS],
    reduction: list(REDUCTIONS),
    comparison: [f"{form}_{each}" for form in ("vcmpv", "vcmpvs") for each in ("eq", "ne", "lt", "le", "gt", "ge")],
}


@pytest.mark.parametrize("family", FAMILIES)
def test_instructions_agree_with_the_model(family):
    rng, names = random.Random(2026), FAMILIES[family] * 15
    with np.errstate(all="ignore"):
        drawn = [family(rng, name) for name in names]
    outputs = clean(*(each for each, _ in drawn))
    for number, (name, (_, expected), (found, *_)) in enumerate(zip(names, drawn, outputs, strict=True)):
        np.testing.assert_array_equal(found, expected, f"{name}, case {number}")
