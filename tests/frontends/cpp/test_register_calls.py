"""The calls of `AscendC::Reg`, against NumPy."""

import ml_dtypes
import numpy as np
from call_table import Case, Gives, check

F16, F32, U8, U16, I32, U32, I64 = np.float16, np.float32, np.uint8, np.uint16, np.int32, np.uint32, np.int64
RANDOM = np.random.default_rng(0)
X, Y = RANDOM.integers(-40, 40, (2, 64)).astype(F32) / 4
LONG, ORDER = np.arange(256, dtype=F32), RANDOM.permutation(64).astype(U32)
U, V = RANDOM.integers(0, 1 << 32, (2, 64), U32)
POSITIVE = "MaskReg m; Compares<float, CMPMODE::GT>(m, rx, 0.f, all);"
HELPERS = """
constexpr Reg::CastTrait NEAREST{Reg::RegLayout::ZERO, Reg::SatMode::SAT, Reg::MaskMergeMode::ZEROING,
    RoundMode::CAST_RINT};
"""


def spaced(values, step):
    wide = np.zeros(len(values) * step, values.dtype)
    wide[::step] = values
    return wide


def arithmetic():
    exact = {
        "Prelu(rz, rx, ry": np.where(X >= 0, X, X * Y), "AbsSub(rz, rx, ry": abs(X - Y),
        "MulDstAdd(rz, rx, ry": Y * X + Y,
        "LeakyRelu(rz, rx, 0.5f": np.where(X > 0, X, X / 2), "Axpy(rz, rx, 2.f": 2 * X + Y, "Move(rz, rx": X,
        "Truncate<float, RoundMode::CAST_CEIL>(rz, rx": np.ceil(X), "Duplicate(rz, rx": np.full(64, X[0]),
    }  # fmt: skip
    for call, values in exact.items():
        yield Case(f"{call}, all)", rx=X, ry=Y, rz=Gives(values, Y))
    for call, values in (
        ("Log2(rz, rx", np.log2(X + 11)),
        ("Log10(rz, rx", np.log10(X + 11)),
        ("ExpSub(rz, rx, ry", np.exp(X + 11 - Y)),
    ):
        yield Case(f"{call}, all)", rx=X + 11, ry=Y, rz=Gives(values, rtol=1e-6))
    yield Case("MulsCast(rz, rx, 2.f, all)", rx=X, rz=Gives(spaced((2 * X).astype(F16), 2)))
    yield Case(
        "Cast<fp8_e5m2_t, float, NEAREST>(rz, rx, all)", rx=X, rz=Gives(spaced(X.astype(ml_dtypes.float8_e5m2), 4))
    )
    whole, shifts = U.astype(np.uint64) * V, (V % 32).astype(I32)
    yield Case(
        "Mull(rz, rw, rx, ry, all)", rx=U, ry=V, rz=Gives(whole.astype(U32)), rw=Gives((whole >> 32).astype(U32))
    )
    yield Case(
        "ShiftLeft(rz, rx, ry, all); ShiftRight(rw, rx, ry, all)",
        rx=U,
        ry=shifts,
        rz=Gives(U << V % 32),
        rw=Gives(U >> V % 32),
    )
    yield Case(
        "MaskReg c, d; Add(c, rz, rx, ry, all); AddC(d, rw, rx, ry, c, all)",
        rx=U,
        ry=V,
        rz=Gives(U + V),
        rw=Gives(U + V + (U + V < U)),
    )
    yield Case(
        "MaskReg c, d; Sub(c, rz, rx, ry, all); SubC(d, rw, rx, ry, c, all)",
        rx=U,
        ry=V,
        rz=Gives(U - V),
        rw=Gives(U - V - (U < V)),
    )
    yield Case("Arange<int32_t, IndexOrder::DECREASE_ORDER>(rz, 3)", rz=Gives(np.arange(66, 2, -1, dtype=I32)))
    yield Case(
        "RegTensor<int64_t, RegTraitNumTwo> a; MaskReg m = CreateMask<int64_t, MaskPattern::ALL, RegTraitNumTwo>();"
        "LoadAlign(a, x_p); Mul(a, a, a, m); StoreAlign(z_p, a, m)",
        r=X, x=U.astype(I64) >> 1, z=Gives((U.astype(I64) >> 1) ** 2),
    )  # fmt: skip
    yield Case(
        "ReduceDataBlock<ReduceType::MAX>(rz, rx, all)", rx=X, rz=Gives(np.pad(X.reshape(8, 8).max(axis=1), (0, 56)))
    )
    yield Case("PairReduceElem<PairReduce::SUM>(rz, rx, all)", rx=X, rz=Gives(np.pad(X[::2] + X[1::2], (0, 32))))
    yield Case(
        "Histograms<uint8_t, uint16_t, HistogramsBinType::BIN1, HistogramsType::FREQUENCY>(rz, rx, all)",
        rx=U.view(U8), rz=Gives(np.bincount(U.view(U8), minlength=256)[128:].astype(U16)),
    )  # fmt: skip


def rearrangements():
    woven, kept = np.stack([X, Y], axis=1).ravel(), X[X > 0]
    yield Case("Interleave(rz, rw, rx, ry)", rx=X, ry=Y, rz=Gives(woven[:64]), rw=Gives(woven[64:]))
    yield Case("DeInterleave(rz, rw, rx, ry)", rx=woven[:64], ry=woven[64:], rz=Gives(X), rw=Gives(Y))
    yield Case("Pack<uint16_t, uint32_t, HighLowPart::HIGHEST>(rz, rx)", rx=U, rz=Gives(np.pad(U.astype(U16), (64, 0))))
    yield Case(
        "UnPack<uint32_t, uint16_t, HighLowPart::HIGHEST>(rz, rx)",
        rx=U.view(U16),
        rz=Gives(U.view(U16)[64:].astype(U32)),
    )
    yield Case("Gather(rz, rx, ri)", rx=X, ri=ORDER, rz=Gives(X[ORDER]))
    yield Case(POSITIVE + "Squeeze(rz, rx, m)", rx=X, rz=Gives(np.pad(kept, (0, 64 - len(kept)))))
    yield Case(POSITIVE + "Unsqueeze(rz, m)", rx=X, rz=Gives((np.cumsum(X > 0) - (X > 0)).astype(I32)))
    yield Case(
        "ClearSpr<SpecialPurposeReg::AR>();"
        "UnalignRegForStore u;" + POSITIVE + "Squeeze<float, Reg::GatherMaskMode::STORE_REG>(rx, rx, m);"
        "StoreUnAlign<float, PostLiteral::POST_MODE_UPDATE>(z_p, rx, u); StoreUnAlignPost(z_p, u)",
        rx=X, z=Gives(kept),
    )  # fmt: skip


def masks():
    other, show = "MaskReg n, k, l; Compares<float, CMPMODE::GT>(n, ry, 0.f, all);", "Select(rz, rx, ry, k)"
    a, b = X > 0, Y > 0
    for call, lanes in (
        ("And(k, m, n, all)", a & b), ("Xor(k, m, n, all)", a ^ b), ("Not(k, m, all)", ~a),
        ("Select(k, m, all, n)", a | ~b),
        ("MaskInterleave<float>(k, l, m, n)", np.stack([a, b], axis=1).ravel()[:64]),
        ("MaskDeInterleave<float>(k, l, m, n)", np.append(a, b)[::2]),
        ("MaskPack(l, m); MaskUnPack(k, l)", a),
        ("StoreAlign(t_p, m); LocalMemBar<MemType::VEC_STORE, MemType::VEC_LOAD>(); LoadAlign(k, t_p)", a),
    ):  # fmt: skip
        yield Case(f"{POSITIVE} {other} {call}; {show}", rx=X, ry=Y, t=U, rz=Gives(np.where(lanes, X, Y)))
    bits = np.unpackbits(U[2:4].view(U8), bitorder="little")
    yield Case(
        "MaskReg k; MaskGenWithRegTensor<uint32_t, 1>(k, ri);" + show, rx=X, ry=Y, ri=U, rz=Gives(np.where(bits, X, Y))
    )


def loads_and_stores():
    yield Case(
        "UnalignRegForLoad u; LoadUnAlignPre(u, x_p + 3); LoadUnAlign(rz, u, x_p + 3)", x=LONG, rz=Gives(LONG[3:67])
    )
    yield Case("Load(rz, x_p + 5)", x=LONG, rz=Gives(LONG[5:69]))
    yield Case("Store(z_p + 3, rx, 10)", rx=X, z=Gives(np.pad(X[:10], 3)))
    yield Case(
        "UnalignRegForStore u; auto p = z_p + 1; StoreUnAlign(p, rx, u, 5); StoreUnAlign(p, ry, u, 9);"
        "StoreUnAlignPost(p, u, 0)",
        rx=X, ry=Y, z=Gives(np.pad(np.append(X[:5], Y[:9]), 1)),
    )  # fmt: skip
    yield Case("AddrReg at = CreateAddrReg<float>(2, 64); LoadAlign(rz, x_p, at)", x=LONG, rz=Gives(LONG[128:192]))
    yield Case(
        "LoadAlign<float, LoadDist::DIST_DINTLV_B32>(rz, rw, x_p)",
        x=LONG,
        rz=Gives(LONG[:128:2]),
        rw=Gives(LONG[1:128:2]),
    )
    yield Case(
        "StoreAlign<float, StoreDist::DIST_INTLV_B32>(z_p, rx, ry, all)", rx=X, ry=Y, z=Gives(np.stack([X, Y], axis=1))
    )
    yield Case(
        "LoadAlign<float, DataCopyMode::DATA_BLOCK_COPY>(rz, x_p, 2, all)",
        x=LONG,
        rz=Gives(LONG.reshape(-1, 8)[:16:2].copy()),
    )
    yield Case(
        "StoreAlign<float, DataCopyMode::DATA_BLOCK_COPY>(z_p, rx, 2, all)",
        rx=X,
        z=Gives(np.pad(X.reshape(8, 8), ((0, 0), (0, 8)))),
    )
    yield Case("GatherB(rz, x_p, ri, all)", x=LONG, ri=ORDER % 32 * 32, rz=Gives(LONG.reshape(-1, 8)[ORDER[:8] % 32]))


def test_register_calls(tmp_path):
    check([*arithmetic(), *rearrangements(), *masks(), *loads_and_stores()], "950", tmp_path, HELPERS)
