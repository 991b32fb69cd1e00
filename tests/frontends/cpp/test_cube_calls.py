"""Ascend C's loads, multiplications and Fixpipes, against NumPy."""

import ml_dtypes
import numpy as np
from call_table import Case, Gives, check

from commsim import cce

F16, F32, BF16, FP8, E5M2 = np.float16, np.float32, ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2
RANDOM = np.random.default_rng(0)
HELPERS = """
template <typename T> LocalTensor<T> L1(GlobalTensor<T> from, uint32_t address, uint32_t bytes)
{
    const auto to = At<T>(P::A1, address);
    DataCopy(to, from, DataCopyParams(1, bytes / 32, 0, 0));
    Sync();
    return to;
}
template <typename T> LocalTensor<T> L0(P where, GlobalTensor<T> from, uint8_t fractals)
{
    LoadData(At<T>(where), L1(from, where == P::A2 ? 0 : 8192, 512 * fractals), LoadData2DParams(0, fractals,
        1, 0, 0, 0, 0));
    Sync();
    return At<T>(where);
}
template <typename C> void Result(GlobalTensor<C> to, uint16_t m, uint16_t n)
{
    Sync();
    Fixpipe(to, At<C>(P::CO1), FixpipeParamsV220(n, m, AlignUp(m, 16), n, false));
}
template <typename A, typename B, typename C> void Product(GlobalTensor<C> to, uint16_t m, uint16_t n, uint16_t k)
{
    Sync();
    Mmad(At<C>(P::CO1), At<A>(P::A2), At<B>(P::B2), MmadParams(m, n, k, 0, false, true));
    Result(to, m, n);
}
LocalTensor<float> Square(GlobalTensor<half> a, GlobalTensor<half> b)
{
    Mmad(At<float>(P::CO1), L0(P::A2, a, 2), L0(P::B2, b, 2), MmadParams(32, 32, 16, 0, false, true));
    Sync();
    return At<float>(P::CO1);
}
constexpr FixpipeConfig ROWS_TO_UB{CO2Layout::ROW_MAJOR, true};
void Send(LocalTensor<float> c, uint8_t halves, uint32_t width)
{
    FixpipeParamsC310<> p(32, 32, 32, width);
    p.dualDstCtl = halves;
    Fixpipe<float, float, ROWS_TO_UB>(At<float>(P::VECCALC), c, p);
    CrossCoreSetFlag<2, PIPE_FIX>(1);
}
"""


def small(dtype, *shape):
    return RANDOM.integers(-3, 4, shape).astype(dtype)


def nz(matrix, line=None):
    """Columns of fractals, one after the other."""
    return matrix.reshape(len(matrix), -1, line or 32 // matrix.itemsize).swapaxes(0, 1).copy()


def zz(matrix, line=None):
    return np.stack([nz(band, line) for band in np.split(matrix, len(matrix) // 16)])


def pairs(codes, dtype):
    codes = codes.astype(np.uint8).ravel() & 15
    return (codes[::2] | codes[1::2] << 4).view(dtype)


def product(a, b, dtype=F32):
    return Gives((a.astype(np.float64) @ b.astype(np.float64)).astype(dtype))


def cube(code, **arrays):
    return Case(code, kind="cube", **arrays)


def convolution():
    """A 3 by 3 filter over 4 by 8 pixels, with pads of 2.0 and a stride of 2 across."""
    image, weights = small(F16, 4, 8, 16), small(F16, 144, 16)
    padded = np.pad(image, ((1, 1), (1, 1), (0, 0)), constant_values=2)
    unfolded = np.array([padded[y : y + 3, x : x + 3].ravel() for y in range(4) for x in range(0, 8, 2)])
    pads = "const uint8_t pads[] = {1, 1, 1, 1};"
    load = "LoadData3DParamsV2<half> p(pads, 4, 8, 16, 144, 16, 0, 0, 2, 1, 3, 3, 1, 1, false, false, 2)"
    rest = "L0(P::B2, gb, 9); Product<half, half>(gc, 16, 16, 144)"
    arrays = {"ga": image, "gb": nz(weights.T), "gc": product(unfolded, weights)}
    yield cube(f"{pads} {load}; LoadData(At<half>(P::A2), L1(ga, 0, 1024), p); {rest}", **arrays)
    settings = "SetFmatrix(4, 8, pads, FmatrixMode::FMATRIX_RIGHT); SetLoadDataPaddingValue(half(2));"
    settings += "SetLoadDataBoundary(0); SetLoadDataRepeatWithStride({0, 1, 0, 1});"
    load = "LoadData3DParamsV2Pro p(16, false, false, false, false, true, 144 | 16 << 16, 0x010103030102)"
    yield cube(f"{pads} {settings} {load}; LoadData(At<half>(P::A2), L1(ga, 0, 1024), p); {rest}", **arrays)


A, B = small(F16, 32, 16), small(F16, 16, 32)
C, SQUARE = product(A, B).values, {"ga": nz(A), "gb": nz(B.T)}
SCALES = RANDOM.integers(1, 4, 32).astype(F32)
WORDS = SCALES.view(np.uint32).astype(np.uint64) | np.uint64(1 << 46)


def on_all_chips():
    yield from convolution()
    yield cube(
        "Fill(At<half>(P::A1), InitConstValueParams<half>(1, 32, 0, 3)); Sync();"
        "LoadData(At<half>(P::A2), At<half>(P::A1), LoadData2DParams(0, 2, 1, 0, 0, 0, 0));"
        "L0(P::B2, gb, 2); Product<half, half>(gc, 32, 32, 16)",
        gb=nz(B.T),
        gc=product(np.full((32, 16), 3), B),
    )
    quantised = Gives(np.clip(C * SCALES, -128, 127).astype(np.int8))
    code = "FixpipeParamsV220 p(32, 32, 32, 32, false); p.quantPre = VQF322B8_PRE;"
    yield cube(f"{code} Fixpipe(gc, Square(ga, gb), L1(gs, 16384, 256), p)", **SQUARE, gs=WORDS, gc=quantised)
    code = "auto table = LocalTensor<uint64_t>(P::C2PIPE2GM, 256, 32); DataCopy(table, L1(gs, 16384, 256), 32);"
    code += "SetFixPipeConfig(table); SetFixpipeNz2ndFlag(1, 1, 1);"
    code += "DataCopy(gc, Square(ga, gb), DataCopyCO12DstParams(32, 32, 32, 32, VQF322B8_PRE, 0, false, true))"
    yield cube(code, **SQUARE, gs=WORDS, gc=quantised)


def test_cube_calls_before_the_950(tmp_path):
    a4, b4 = small(np.int8, 16, 64), small(np.int8, 64, 64)
    a8, kept, b = small(np.int8, 16, 64), small(np.int8, 16, 32), small(F16, 32, 16)
    first = RANDOM.integers(0, 3, (16, 16))
    indices = np.stack([first, RANDOM.integers(first, 3)], axis=-1).reshape(16, 32)
    sparse = np.zeros((16, 64), np.int8)
    np.put_along_axis(sparse, np.arange(32) // 2 * 4 + np.arange(32) % 2 + indices, kept, axis=1)
    cases = [
        *on_all_chips(),
        cube(
            "L0(P::A2, ga, 1); LoadDataWithTranspose(At<int4b_t>(P::B2), L1(gb, 8192, 2048), "
            "LoadData2dTransposeParams(0, 1, 0, 0, 0)); Product<int4b_t, int4b_t>(gc, 16, 64, 64)",
            ga=pairs(a4, cce.int4x2_t), gb=pairs(b4, cce.int4x2_t), gc=product(a4, b4, np.int32),
        ),
        cube(
            "LoadDataWithSparse(At<int8_t>(P::B2), L1(gb, 8192, 512), L1(gi, 16384, 128), LoadData2DParams(0, 1, 0, 0, "
            "0, 0, 0));"
            "MmadWithSparse(At<int32_t>(P::CO1), L0(P::A2, ga, 2), At<int8_t>(P::B2), MmadParams(16, 16, 64, 0, false, "
            "true));"
            "Result(gc, 16, 16)",
            ga=zz(a8), gb=kept, gi=(indices.reshape(-1, 4) << [0, 2, 4, 6]).sum(axis=1).astype(np.uint8),
            gc=product(a8, sparse.T, np.int32),
        ),
        cube(
            "LoadData3DParamsV2<half> p; p.l1H = 1; p.l1W = 32; p.channelSize = p.kExtension = p.mExtension = 16;"
            "SetLoadDataRepeat({1, 2, 0}); LoadData(At<half>(P::B2), L1(gb, 8192, 1024), p);"
            "InitConstValue(At<half>(P::A2), InitConstValueParams<half>(2, 1, 0, 2));"
            "Product<half, half>(gc, 16, 16, 32)",
            gb=b, gc=product(np.full((16, 32), 2), b),
        ),
        cube(
            "Fixpipe<half, float, CFG_NZ>(At<half>(P::A1, 16384), Square(ga, gb), FixpipeParamsV220(32, 32, 32, 32, "
            "true, F322F16));"
            "Sync(); DataCopy(gc, At<half>(P::A1, 16384), 1024)",
            **SQUARE, gc=Gives(nz(np.maximum(C, 0).astype(F16))),
        ),
        cube(
            "LocalTensor<float> c(P::CO1, 0, 256);"
            "Mmad(c, L0(P::A2, ga, 2), L0(P::B2, gb, 2), MmadParams(32, 32, 16, 0, 0, 1))",
            **SQUARE, finds=["out-of-bounds"],
        ),
        cube("SetHF32Mode(HF32Mode::ENABLE); Product<float, float>(gc, 16, 16, 8)", gc=C, finds=["invalid"]),
    ]  # fmt: skip
    check(cases, "A2", tmp_path, HELPERS)


def rectangles():
    """The second half of the rows of a stored matrix, or of its transpose, is the left factor."""
    for name, dtype, total in (("int8_t", np.int8, np.int32), ("half", F16, F32), ("float", F32, F32)):
        a, b, line = small(dtype, 64, 32), small(dtype, 32, 16), 32 // np.dtype(dtype).itemsize
        rest = f"L0(P::B2, gb, {32 // line}); Product<{name}, {name}>(gc, 32, 16, 32)"
        for stored, rectangle in (
            (a, f"2, 0, 2, {32 // line}, 4, 2, false"),
            (a.T, f"0, {32 // line}, 2, {32 // line}, 2, 2, true"),
        ):
            load = f"LoadData(At<{name}>(P::A2), L1(ga, 0, {a.nbytes}), LoadData2DParamsV2({rectangle}, 0))"
            yield cube(f"{load}; {rest}", ga=nz(stored), gb=nz(b.T), gc=product(a[32:], b, total))


def scaled(left, right, a, b, values, fractals):
    exponents = RANDOM.integers(125, 130, (2, 16, 4)).astype(np.uint8)
    factors = [each * 2.0 ** (scale.repeat(32, axis=1) - 127.0) for each, scale in zip(values, exponents, strict=True)]
    code = (
        f"const LoadData2DParamsV2 p(0, 0, 1, {fractals}, 1, 1, false, 0);const LoadData2DMxParams q(0, 0, 1, 2, 2, 2);"
    )
    code += f"LoadData(At<{left}>(P::A2), L1(ga, 0, {a.nbytes}), L1(gs, 16384, 64), p, q);"
    code += f"LoadData(At<{right}>(P::B2), L1(gb, 8192, {b.nbytes}), L1(gt, 24576, 64), p, q); Sync();"
    code += (
        f"MmadMx(At<float>(P::CO1), At<{left}>(P::A2), At<{right}>(P::B2), MmadParams(16, 16, 128, 0, false, true));"
    )
    gs, gt = (nz(each, 2).view(cce.fp8_e8m0_t) for each in exponents)
    return cube(code + "Result(gc, 16, 16)", ga=a, gb=b, gs=gs, gt=gt, gc=product(factors[0], factors[1].T))


def between_cores():
    send, wait = "if ASCEND_IS_AIC { Send(Square(ga, gb), %s); }", "if ASCEND_IS_AIV { CrossCoreWaitFlag(1); %s; }"
    store = "DataCopy(gc[512 * GetSubBlockIdx()], At<float>(P::VECCALC), 512)"
    yield Case(send % "1, 32" + wait % store, kind="mix", **SQUARE, gc=Gives(C))
    yield Case(send % "2, 16" + wait % store, kind="mix", **SQUARE, gc=Gives(nz(C, 16)))
    early = "if ASCEND_IS_AIV { Duplicate(At<float>(P::VECCALC), 0.f, 8); Sync(); }"
    yield Case(early + send % "1, 32" + wait % store, kind="mix", **SQUARE, gc=C, finds=["race"])
    late = f"if ASCEND_IS_AIV {{ {store}; CrossCoreWaitFlag(1); }}".replace(
        "gc[512 * GetSubBlockIdx()]", "At<float>(P::VECCALC, 8192)"
    )
    yield Case(send % "1, 32" + late, kind="mix", **SQUARE, finds=["race"])
    ub, l1, back = "At<half>(P::VECCALC)", "At<half>(P::A1)", "At<half>(P::VECCALC, 8192)"
    for copy, expected in (
        (f"DataCopy({l1}, {ub}, 512)", B),
        (f"DataCopy({l1}, {ub}, Nd2NzParams(1, 16, 32, 0, 32, 16, 1, 0))", nz(B)),
    ):
        yield Case(
            f"if ASCEND_IS_AIV {{ DataCopy({ub}, ga, 512); Sync(); {copy}; CrossCoreSetFlag<2, PIPE_MTE3>(0);"
            f"CrossCoreWaitFlag(1); if (GetSubBlockIdx()) DataCopy(gc, {back}, 512); }}"
            f"if ASCEND_IS_AIC {{ CrossCoreWaitFlag(0); DataCopyL1ToUB<half, 1>({back}, {l1}, 512);"
            f"CrossCoreSetFlag<2, PIPE_MTE1>(1); }}",
            kind="mix", ga=B, gc=Gives(expected),
        )  # fmt: skip


def test_cube_calls_of_the_950(tmp_path):
    a, b, codes = small(F32, 16, 128), small(F32, 16, 128), RANDOM.integers(0, 16, (2, 16, 128))
    e2m1, e1m2 = (
        codes[0].astype(np.uint8).view(ml_dtypes.float4_e2m1fn),
        (codes[1] & 7) * np.where(codes[1] & 8, -0.25, 0.25),
    )
    a8, b8, rough = (
        small(np.int8, 16, 32),
        small(np.int8, 32, 32),
        (1 + RANDOM.integers(0, 64, (16, 8)) / 4096).astype(F32),
    )
    identity, bias = np.eye(16, 8, dtype=F32), small(BF16, 32)
    rest = (
        "LoadData(At<half>(P::A2), At<half>(P::A1), LoadData2DParamsV2(0, 0, 2, 1, 2, 2, false, 0)); L0(P::B2, gb, 2);"
    )
    rest += "Product<half, half>(gc, 32, 32, 16)"
    to_l1 = {
        "DataCopy(At<half>(P::A1), ga, Dn2NzParams(1, 32, 16, 0, 32, 32, 1, 0))": A.T.copy(),
        "LoadData(At<half>(P::A1), ga, LoadData2DParamsV2(1, 1, 2, 1, 3, 2, false, 0))": np.pad(A, ((64, 0), (0, 0))),
        "DataCopyPad(At<half>(P::A1), ga, DataCopyExtParams(32, 32, 2, 0, 0), {})": np.pad(A, ((0, 0), (0, 1))),
    }
    hf32 = "L0(P::A2, ga, 1); L0(P::B2, gb, 1); SetHF32Mode(HF32Mode::ENABLE); SetHF32TransMode(HF32TransMode::%s);"
    hf32 += "SetMMRowMajor(); Product<float, float>(gc, 16, 16, 8)"
    scale = (
        "FixpipeParamsArch3510<> p(32, 32, 32, 32); p.quantPre = %s; p.deqScalar = 0x3E800000;"
        "Fixpipe(gc, Square(ga, gb), p)"
    )
    cases = [
        *on_all_chips(), *rectangles(), *between_cores(),
        *(cube(f"{copy}; Sync(); {rest}", ga=stored, gb=nz(B.T), gc=Gives(C)) for copy, stored in to_l1.items()),
        scaled("fp8_e4m3fn_t", "fp8_e5m2_t", nz(a.astype(FP8)), nz(b.astype(E5M2)), (a, b), 4),
        scaled(
            "fp4x2_e2m1_t", "fp4x2_e1m2_t", pairs(nz(codes[0], 64), cce.fp4x2_e2m1_t),
            pairs(nz(codes[1], 64), cce.fp4x2_e1m2_t), (e2m1.astype(F32), e1m2), 2,
        ),
        cube(
            "L0(P::A2, ga, 4); L0(P::B2, gb, 4); Product<fp8_e5m2_t, fp8_e4m3fn_t>(gc, 16, 16, 128)",
            ga=nz(a.astype(E5M2)), gb=nz(b.astype(FP8)), gc=product(a, b.T),
        ),
        cube(
            "L0(P::A2, ga, 1); LoadDataWithTranspose(At<int8_t>(P::B2), L1(gb, 8192, 1536), "
            "LoadData2dTransposeParamsV2(0, 1, 0, 0, 0, 1)); Product<int8_t, int8_t>(gc, 16, 32, 32)",
            ga=a8, gb=np.stack([b8[:16], a8, b8[16:]]), gc=product(a8, b8, np.int32),
        ),
        cube(hf32 % "NEAREST_EVEN", ga=rough, gb=identity, gc=product(rough.astype(F16), identity.T)),
        cube(hf32 % "NEAREST_ZERO", ga=rough, gb=identity, gc=product(np.floor(rough * 1024 + 0.5) / 1024, identity.T)),
        cube(
            "LocalTensor<float> row(P::C2, 0, 32); DataCopy(row, L1(gs, 16384, 64), DataCopyParams(1, 2, 0, 0));"
            "Mmad(At<float>(P::CO1), L0(P::A2, ga, 2), L0(P::B2, gb, 2), row, MmadParams(32, 32, 16, 0, true, false));"
            "Result(gc, 32, 32)",
            **SQUARE, gs=bias, gc=Gives(C + bias.astype(F32)),
        ),
        cube(
            "FixpipeParamsArch3510<CO2Layout::COLUMN_MAJOR> p(32, 16, 32, 16); p.params = {1, 0, 0, 2};"
            "Fixpipe<float, float, CFG_COLUMN_MAJOR>(gc, Square(ga, gb), p)",
            **SQUARE, gc=Gives(C[::2].T.copy()),
        ),
        cube(
            "Fixpipe<float, float, CFG_NZ>(gc, Square(ga, gb), FixpipeParamsArch3510<CO2Layout::NZ>(32, 32, 32, 512))",
            **SQUARE, gc=Gives(nz(C, 16)),
        ),
        *(
            cube(scale % f"QF322{name}_PRE", **SQUARE, gc=Gives((C / 4).astype(dtype)))
            for name, dtype in (("F16", F16), ("BF16", BF16), ("F32", F32), ("FP8", FP8))
        ),
    ]  # fmt: skip
    check(cases, "950", tmp_path, HELPERS)
