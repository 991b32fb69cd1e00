"""Every conversion, against exact rational arithmetic."""

import math
import re
from fractions import Fraction

import ml_dtypes
import numpy as np
from harness import clean, count_mode

from commsim import cce

FLOATS = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32}
INTEGERS = {"s4": ml_dtypes.int4, "s8": np.int8, "u8": np.uint8, "s16": np.int16, "s32": np.int32, "s64": np.int64}
TYPES = FLOATS | INTEGERS
NAME = re.compile("vconv_({0})2({0})([rafczo]?)".format("|".join(TYPES)))


def case(name, values):
    source, target, _ = NAME.fullmatch(name).groups()
    src = np.array(values, TYPES[source])
    sizes = [0.5 if each == "s4" else np.dtype(TYPES[each]).itemsize for each in (target, source)]

    def body(dst, src):
        count_mode(len(values))
        getattr(cce, name)(dst, src, 1, 1, 1, *(int(8 * size / max(sizes)) for size in sizes))

    if source == "s4":
        src = np.uint8([int(low) & 15 | (int(high) & 15) << 4 for low, high in src.reshape(-1, 2)])
    return body, np.zeros(len(values) // 2, np.uint8) if target == "s4" else np.zeros(len(values), TYPES[target]), src


def to_whole(x, mode):
    low = math.floor(x)
    if x == low:
        return low
    nearest = x - low > 0.5 if x - low != 0.5 else x > 0 if mode == "a" else low % 2
    return low + {"f": False, "c": True, "z": x < 0, "o": low % 2 == 0}.get(mode, nearest)


def model(x, source, target, mode):
    if target in INTEGERS:
        limits = ml_dtypes.iinfo(TYPES[target])
        whole = 0 if x != x else x if math.isinf(x) else to_whole(Fraction(x), mode)
        return max(limits.min, min(whole, limits.max))
    if not x or not math.isfinite(x):
        return x
    if source == target:
        return math.copysign(to_whole(Fraction(x), mode), x)
    limits = ml_dtypes.finfo(TYPES[target])
    exponent = abs(x).bit_length() if source in INTEGERS else math.frexp(x)[1]
    unit = Fraction(2) ** (max(exponent - 1, limits.minexp) - limits.nmant)
    size = abs(to_whole(Fraction(x) / unit, mode) * unit)
    if size > float(limits.max):
        stays_finite = mode in ("z", "o") or mode == ("f" if x > 0 else "c")
        size = float(limits.max) if stays_finite else math.inf
    return math.copysign(size, x)


def samples(source):
    """Random bits, many of them cut short to give exact results and ties, and the values at which ranges end."""
    rng, dtype = np.random.default_rng(0), np.dtype(TYPES[source])
    if source == "s4":
        return list(range(-8, 8)) * 20
    bits = rng.integers(0, 256, 300 * dtype.itemsize, np.uint8).view(f"u{dtype.itemsize}")
    cuts = rng.integers(0, 8 * dtype.itemsize, 300).astype(bits.dtype)
    if source in INTEGERS:
        edges = [0, 2049, -2049, 2**24 + 1, 2**24 + 3]
        edges += [2**62 + 2**38, 2**62 + 2**38 + 1, -(2**62) - 1, 2**63 - 1, -(2**63)]
        return np.int64(edges).astype(dtype).tolist() + (bits.view(dtype) >> cuts.astype(dtype)).tolist()
    edges = [0, 0.49999997, 0.5, 1.5, 2.5, 7.5, 127.5, 255.5, 32767.5, 65504, 65519, 65520, 2**31, 2**63, 3.4e38]
    edges += [2**-25, 3 * 2**-25, 1e-45, 1 + 2**-8, 1 + 3 * 2**-8, 1 + 2**-11, 1 + 3 * 2**-11, np.inf, np.nan]
    with np.errstate(all="ignore"):
        values = [np.array([*edges, *np.negative(edges), *rng.normal(0, 50, 50)]).astype(dtype), bits.view(dtype)]
        return np.concatenate([*values, (bits >> cuts << cuts).view(dtype)]).astype(float).tolist()


def test_every_conversion_rounds_and_saturates_as_its_name_says():
    names = [name for name in dir(cce) if NAME.fullmatch(name)]
    assert len({NAME.fullmatch(name).groups()[:2] for name in names}) == 25
    inputs = [(name, samples(NAME.fullmatch(name)[1])) for name in names]
    inputs.append(("vconv_f322bf16a", [x for x in samples("f32") if x == x]))
    outputs = clean(*(case(name, values) for name, values in inputs))
    for (name, values), (dst, *_) in zip(inputs, outputs, strict=True):
        source, target, mode = NAME.fullmatch(name).groups()
        if target == "s4":
            dst = np.array([((byte >> shift & 15) ^ 8) - 8 for byte in dst.tolist() for shift in (0, 4)])
        kind = float if target in FLOATS else int
        found = [(x, repr(kind(y))) for x, y in zip(values, dst.tolist(), strict=True)]
        assert found == [(x, repr(kind(model(x, source, target, mode)))) for x in values], name


def test_the_vendors_examples():
    tie = np.uint32(0x3F808000).view(np.float32)
    expected = {
        **{(f"vconv_f322f16{mode}", 0.5 + 2**-12): 0.5 + 2**-11 * (mode in "aco") for mode in "rfzaco"},
        ("vconv_f322bf16r", tie): 1,
        ("vconv_f322bf16a", tie): 1 + 2**-7,
        **{(f"vconv_f162s32{mode}", -1.5): -2 if mode in "rfa" else -1 for mode in "rfacz"},
        **{(f"vconv_f162s8{mode}", 127.5): 127 for mode in "rfacz"},
    }
    outputs = clean(*(case(name, [value]) for name, value in expected))
    assert [float(dst[0]) for dst, *_ in outputs] == list(expected.values())


def test_dequantization_scales():
    def body(dst, src):
        cce.set_deqscale(0.25)
        count_mode(3)
        cce.vconv_deq(dst, src, 1, 1, 1, 4, 8)

    [(dst, *_)] = clean((body, np.zeros(3, np.float16), np.int32([-6, 200000, 8196])))
    assert dst.tolist() == [-1.5, 49984, 2048]


def convert_all(instruction, source, target, values):
    """Gives the bits of the results."""

    def body(dst, src):
        count_mode(16384)
        instruction(dst, src, 1, 1, 1, *((8, 4) if dst.dtype.itemsize == 4 else (4, 8)))

    pieces = np.split(values.view(source), len(values) // 16384)
    results = clean(*((body, np.zeros(len(each), target), each) for each in pieces))
    return np.concatenate([each[0] for each in results]).view(f"u{np.dtype(target).itemsize}")


def test_every_16_bit_float_widens_exactly():
    bits = np.arange(1 << 16, dtype=np.uint16)
    for instruction, source in ((cce.vconv_f162f32, np.float16), (cce.vconv_bf162f32, ml_dtypes.bfloat16)):
        widened = convert_all(instruction, source, np.float32, bits)
        wanted = bits.view(source).astype(np.float32)
        is_nan = np.isnan(wanted)
        assert np.array_equal(widened[~is_nan], wanted.view(np.uint32)[~is_nan])
        assert np.isnan(widened.view(np.float32)[is_nan]).all()


def test_narrowing_to_bf16_around_every_tie():
    upper = np.arange(1 << 16, dtype=np.uint32) << 16
    bits = np.concatenate([upper | low for low in (0x7FFF, 0x8000, 0x8001)])
    with np.errstate(invalid="ignore"):
        even = bits.view(np.float32).astype(ml_dtypes.bfloat16).view(np.uint16)
    is_tie = (bits & 0xFFFF == 0x8000) & np.isfinite(bits.view(np.float32))
    assert np.array_equal(convert_all(cce.vconv_f322bf16r, np.float32, ml_dtypes.bfloat16, bits), even)
    assert np.array_equal(
        convert_all(cce.vconv_f322bf16a, np.float32, ml_dtypes.bfloat16, bits), np.where(is_tie, (bits >> 16) + 1, even)
    )
