"""Ascend C's copies and vector calls on tensors, and its scalar calls, against NumPy."""

import ml_dtypes
import numpy as np
from call_table import Case, Gives, check

from commsim import cce

F16, F32, I8, U8, I16, I32, U32, I64 = (
    np.float16,
    np.float32,
    np.int8,
    np.uint8,
    np.int16,
    np.int32,
    np.uint32,
    np.int64,
)
RANDOM = np.random.default_rng(0)
X, Y = RANDOM.integers(-40, 40, (2, 128)).astype(F32) / 4
H, G, N, M = X.astype(F16), Y.astype(F16), (4 * X).astype(I32), (4 * Y).astype(I32)
GRID = np.arange(16 * 48, dtype=I16).reshape(16, 48)
HELPERS = """
struct OwnPool {
    template <typename Queue> void InitBuffer(Queue& queue, uint32_t bytes)
    {
        const TBufHandle handle = GetBufHandle(GetCurBufSize());
        queue.InitStartBufHandle(handle, 1, bytes);
        queue.InitBufHandle(this, 0, handle, GetCurAddr(), bytes);
        SetCurAddr(GetCurAddr() + bytes);
        SetCurBufSize(GetCurBufSize() + 1);
    }
    EXTERN_IMPL_BUFPOOL(OwnPool, TPosition::VECCALC, 4);
};
"""


def relu(values):
    return np.maximum(values, 0)


def nz(matrix):
    return matrix.reshape(len(matrix), -1, 16).swapaxes(0, 1).copy()


def shaped_copies():
    slices = (
        "const SliceInfo wide[] = {{0, 47, 16, 1, 48}, {1, 5, 1, 1, 16}}, packed[] = {{0, 31, 0, 1, 32}, {0, 2, "
        "0, 1, 3}};"
    )
    picked, spread = GRID[1:6:2].reshape(3, 3, 16)[:, ::2].copy(), np.zeros((16, 3, 16), I16)
    spread[1:6:2, ::2] = picked
    yield Case(slices + "DataCopy(z, g, packed, wide, 2)", g=GRID, z=Gives(picked))
    yield Case(slices + "DataCopy(g, x, wide, packed, 2)", x=picked, g=Gives(spread))
    yield Case("DataCopy(z, g, Nd2NzParams(1, 16, 32, 0, 48, 16, 1, 0))", g=GRID, z=Gives(nz(GRID[:, :32])))
    yield Case("DataCopy(g, x, Nz2NdParamsFull(1, 16, 48, 1, 16, 48, 1))", x=nz(GRID), g=Gives(GRID))
    yield Case("DataCopy(z, g, DataCopyParams(1, 16, 0, 0), DataCopyEnhancedParams())", g=X, z=Gives(X))


def memory():
    yield Case(
        "LocalMemAllocator<Hardware::UB> ub; ub.Alloc<float>(1024); auto t = ub.Alloc<P::VECCALC, float, 128>();"
        "Abs(t, x, 128); Copy(z, t, 64, 2, {1, 1, 8, 8}); n.SetValue(0, ub.GetCurAddr())",
        x=X, z=Gives(abs(X)), n=Gives(np.array([4608], I32)),
    )  # fmt: skip
    yield Case("LocalTensor<float> t(P::VECCALC, 4096, 64); Abs(t, x, 128)", x=X, finds=["out-of-bounds"])
    yield Case(
        "OwnPool pool; TQue<P::VECIN, 1> in; TBuf<> work; pipe.InitBufPool(pool, 1024); pool.InitBuffer(in, 512);"
        "pool.InitBuffer(work, 512); auto t = in.AllocTensor<float>(); DataCopy(t, g, 128); in.EnQue(t);"
        "t = in.DeQue<float>(); Abs(work.Get<float>(), t, 128); Add(z, t, work.Get<float>(), 128); in.FreeTensor(t)",
        g=X, z=Gives(X + abs(X)),
    )  # fmt: skip
    yield Case(
        "LocalTensor<float> t; PopStackBuffer<float, P::LCM>(t); t = t[0]; Abs(t, x, 128); Abs(z, t, 128)",
        x=X,
        z=Gives(abs(X)),
    )
    yield Case("z = x * y; Sync(); w = z - x", x=X, y=Y, z=Gives(X * Y), w=Gives(X * Y - X))
    yield Case(
        "const uint32_t shape[] = {4, 32}; x.SetShapeInfo(ShapeInfo(2, shape));"
        "n.SetValue(0, GetShapeSize(x.GetShapeInfo()))",
        x=X, n=Gives(np.array([128], I32)),
    )  # fmt: skip
    yield Case(
        "const auto p = (__gm__ int32_t*)g.GetPhyAddr(); WriteGmByPassDCache(p + 1, ReadGmByPassDCache(p) + 1)",
        g=Gives(np.array([6, 7], I32), np.array([6, 0], I32)),
    )
    yield Case(
        "uint64_t list[] = {40, 1, 5, 1 | 1ULL << 32, 7, 0, (uint64_t)g.GetPhyAddr()}; ListTensorDesc all(list);"
        "*all.GetDataPtr<int32_t>(1) = all.GetSize()",
        g=Gives(np.array([2], I32)),
    )


def scalars():
    calls = {
        "CountLeadingZero(0x0FULL << 56)": 4, "GetBitCount<1>(0xF3)": 6,
        "CountBitsCntSameAsSignBit(0x0F00000000000000)": 3,
        "(ScalarCast<float, int32_t, RoundMode::CAST_ROUND>(2.5f))": 3,
        "(Cast<float, int32_t, RoundMode::CAST_FLOOR>(-2.5f))": -3,
        "ToFloat(ToBfloat16(257.f))": 256, "sbitset0(sbitset1(1, 4), 0)": 16, "Std::get<1>(Std::make_tuple(1, 9))": 9,
    }  # fmt: skip
    code = "".join(f"n.SetValue({place}, {call});" for place, call in enumerate(calls))
    yield Case(code, n=Gives(np.array(list(calls.values()), I32)))
    yield Case(
        "uint64_t magic, shift; GetUintDivMagicAndShift<uint64_t>(magic, shift, 7);"
        "n.SetValue(0, (uint64_t((unsigned __int128)1000 * magic >> 64) + 1000) >> shift);"
        "n.SetValue(1, NumericLimits<int16_t>::Lowest());"
        "n.SetValue(2, MakeTensorTrait<float, P::VECIN>(MakeLayout(MakeShape(3, 5), MakeStride(5, 1)))"
        ".GetLayout().GetSize()); SetSyncBaseAddr(0); DumpAccChkPoint(n, 1, 0, 3)",
        n=Gives(np.array([1000 // 7, -32768, 15], I32)),
    )
    yield Case('assert(GetBlockIdx() == 1, "block %d", 0)', finds=["crash"])


def vector_calls():
    for call, values in (("AddRelu", relu(X + Y)), ("SubRelu", relu(X - Y)), ("MulAddRelu", relu(X * Y + Y))):
        yield Case(f"{call}(z, x, y, 128)", x=X, y=Y, z=Gives(values, Y))
    yield Case("AddReluCast(z, x, y, 128)", x=X, y=Y, z=Gives(relu(H + G)))
    yield Case("SubReluCast(z, x, y, 128)", x=H, y=G, z=Gives(np.rint(relu(X - Y)).astype(I8)))
    yield Case("MulCast(z, x, y, 128)", x=H, y=G, z=Gives(np.rint(H * G).astype(I8)))
    yield Case("MulAddDst(z, x, y, 128)", x=H, y=G, z=Gives(X * Y + X, X))
    yield Case("SetDeqScale(half(0.5)); AddDeqRelu(z, x, y, 128)", x=N, y=M, z=Gives(relu((N + M) / 2).astype(F16)))
    halves = np.pad((2 * N + 3).astype(I8).reshape(-1, 16), ((0, 0), (16, 0)))
    yield Case(
        "SetDeqScale(2.f, 3, true); CastDequant<int8_t, int16_t, false, true>(z, x, 128)",
        x=N.astype(I16),
        z=Gives(halves),
    )
    codes = (N % 16).astype(U8)
    nibbles, numbers = (codes[::2] | codes[1::2] << 4).view(cce.int4x2_t), ((codes ^ 8) - 8.0).astype(F16)
    yield Case("Cast(z, x, RoundMode::CAST_NONE, 128)", x=nibbles, z=Gives(numbers))
    yield Case("Cast(z, x, RoundMode::CAST_RINT, 128)", x=numbers, z=Gives(nibbles))
    yield Case("CreateVecIndex(z, 5, 64, 2, 1, 8)", z=Gives(np.arange(5, 133, dtype=I32)))
    yield Case("Transpose(z, x)", x=GRID[:, :16].copy(), z=Gives(GRID[:, :16].T.copy()))
    yield Case(
        "LocalTensor<int16_t> to[16], from[16]; for (int i = 0; i < 16; i++) to[i] = z[16 * i], from[i] = x[48 * i];"
        "TransDataTo5HD(to, from, TransDataTo5HDParams(false, false, 3, 16, 1))",
        x=GRID, z=Gives(GRID.T.copy()),
    )  # fmt: skip
    yield Case(
        "Transpose(z, x, LocalTensor<uint8_t>(P::VECCALC, 16384, 9216), TransposeParamsExt(1, 16, 3, 16, "
        "TransposeType::TRANSPOSE_NCHW2NHWC))",
        x=GRID, z=Gives(GRID.T.copy()),
    )  # fmt: skip
    blocks, weights = RANDOM.integers(0, 8, 16).astype(U32), np.arange(16, dtype=F16)
    picked = H.reshape(8, 16)[blocks].reshape(2, 128)
    yield Case(
        "BilinearInterpolation(z, x, i, w[0], 128, 2, false, 1, 128, 1, At<uint8_t>(P::VECCALC, 16384))",
        x=H, i=32 * blocks, w=weights + 2, z=Gives(2 * picked[0] + 3 * picked[1]),
    )  # fmt: skip
    order = RANDOM.permutation(8).astype(U32)
    yield Case("Gatherb(z, x, i, 1, {1, 8})", x=N.view(U32), i=32 * order, z=Gives(N.view(U32).reshape(-1, 8)[order]))


def test_calls_before_the_950(tmp_path):
    extreme = (
        "WholeReduceMax(t, x, 64, 1, 1, 1, 8); Sync(); float value, place; GetReduceRepeatMaxMinSpr(value, place);"
    )
    cases = [
        *shaped_copies(), *memory(), *scalars(), *vector_calls(),
        Case(extreme + "z.SetValue(0, value)", x=X, t=X, z=Gives(X[:64].max(keepdims=True))),
        Case("Neg(z, x, 128)", x=X, z=X, finds=["invalid"]),
    ]  # fmt: skip
    check(cases, "A2", tmp_path, HELPERS)


def looped_copies():
    flat, packed = GRID.ravel(), np.full(32, 9, I16)
    packed[:15] = GRID[:3, :5].ravel()
    yield Case(
        "DataCopyPad<int16_t, PaddingMode::Compact>(z, g, DataCopyExtParams(3, 10, 86, 0, 0), {true, 0, 0, 9})",
        g=GRID, z=Gives(packed[:16]),
    )  # fmt: skip
    yield Case(
        "DataCopyPad<int16_t, PaddingMode::Compact>(g, x, DataCopyExtParams(3, 10, 0, 2, 0))",
        x=flat, g=Gives(np.pad(flat[:15].reshape(3, 5), ((0, 0), (0, 1)))),
    )  # fmt: skip
    yield Case(
        "DataCopyPad(z, g[96], DataCopyExtParams(3, 32, -128, 0, 0), {})", g=GRID, z=Gives(GRID[2::-1, :16].copy())
    )
    filled = np.pad(GRID[:2, :5], ((0, 0), (0, 11)), constant_values=9)
    yield Case("DataCopyPad(z, g, DataCopyExtParams(2, 10, 86, 0, 0), {true, 0, 0, 9})", g=GRID, z=Gives(filled))
    loops = "SetLoopModePara({%s}, DataCopyMVType::%s); %s; ResetLoopModePara(DataCopyMVType::%s); Sync(); %s"
    yield Case(
        loops % ("16, 3, 96, 32, 32, 512", "OUT_TO_UB", "DataCopy(z, g, 16)", "OUT_TO_UB", "DataCopy(w, g, 16)"),
        g=GRID, z=Gives(nz(GRID)), w=Gives(flat[:16]),
    )  # fmt: skip
    yield Case(
        loops % ("16, 3, 32, 96, 512, 32", "UB_TO_OUT", "DataCopy(g, x, 16)", "UB_TO_OUT", ""),
        x=nz(GRID),
        g=Gives(GRID),
    )
    block = "NdDmaParams<int16_t, 2> p{{{1, 48}, {1, 8}, {5, 3}, {1, 0}, {2, 1}}, 7}; NdDmaDci();"
    pads = ((0, 1), (1, 2))
    yield Case(block + "DataCopy(z, g, p)", g=GRID, z=Gives(np.pad(GRID[:3, :5], pads, constant_values=7)))
    nearest = "static constexpr NdDmaConfig nearest{true}; DataCopy<int16_t, 2, nearest>(z, g, p)"
    yield Case(block + nearest, g=GRID, z=Gives(np.pad(GRID[:3, :5], pads, "edge")))
    yield Case(
        "DataCopy(z, g, NdDmaParams<int64_t, 4>{{{24, 12, 4, 1}, {1, 2, 4, 12}, {2, 2, 3, 4}}, 0})",
        g=np.arange(48), z=Gives(np.arange(48).reshape(2, 2, 3, 4).T.copy()),
    )  # fmt: skip


def test_calls_of_the_950(tmp_path):
    bits, wide, order = (N % 31).astype(I32), N.astype(I64) << 33, RANDOM.permutation(128).astype(U32)
    products, woven = (N << 20).astype(I64) * (M << 20), np.stack([X, Y], axis=1).ravel()
    by_count = {
        "Neg(z, x": -X, "Prelu(z, x, y": np.where(X >= 0, X, X * Y), "AbsSub(z, x, y": abs(X - Y),
        "Subs(z, 3.f, x": 3 - X,
        "Subs(z, x, 3.f": X - 3, "Divs(z, x, 4.f": X / 4, "Adds(z, x, y[8]": X + Y[8], "Copy(z, x": X,
        "Truncate<float, RoundMode::CAST_FLOOR>(z, x": np.floor(X), "MulsCast(z, x, 2.f": 2 * H,
        "Duplicate(z, y": np.full(128, Y[0]),
    }  # fmt: skip
    cases = [
        *shaped_copies(), *looped_copies(),
        *(Case(f"{call}, 128)", x=X, y=Y, z=Gives(values)) for call, values in by_count.items()),
        Case("ExpSub(z, x, y, 128)", x=X, y=Y, z=Gives(np.exp(X - Y), rtol=1e-6)),
        Case("Ands(z, x, int16_t(12), 128);"
        "Ors(w, x, int16_t(12), 128)", x=N.astype(I16), z=Gives(N.astype(I16) & 12), w=Gives(N.astype(I16) | 12)),
        Case("ShiftLeft(z, x, y, 128);"
        "ShiftRight(w, x, y, 128)", x=M.view(U32), y=bits, z=Gives((M << bits).view(U32)),
        w=Gives(M.view(U32) >> bits.view(U32))),
        Case(
            "static constexpr DivConfig exact{DivAlgo::PRECISION_0ULP_FTZ_FALSE};"
            "Div<float, exact>(z, x, y, 8); Div(w, x, y, 8)",
            x=np.full(8, 2.0**-120, F32), y=np.full(8, 2.0**10, F32),
            z=Gives(np.full(8, 2.0**-130, F32)), w=Gives(np.zeros(8, F32), X[:8]),
        ),
        Case("ReduceSum(t, x, t, 128); z.SetValue(0, GetAccVal<float>())", x=X, t=Y, z=Gives(X.sum(keepdims=True))),
        Case("Add(z, x, x, 128)", x=wide, z=Gives(2 * wide)),
        Case("Mull(z, w, x, y, 128)", x=N << 20, y=M << 20,
             z=Gives(products.astype(I32)), w=Gives((products >> 32).astype(I32))),
        Case("Interleave(z, w, x, y, 128)", x=X, y=Y, z=Gives(woven[:128]), w=Gives(woven[128:])),
        Case("DeInterleave(z, w, x, x[128], 128)", x=woven, z=Gives(X), w=Gives(Y)),
        Case("DeInterleave(z, w, x, 256)", x=woven, z=Gives(X), w=Gives(Y)),
        Case("Scatter(z, x, i, 0, 128)", x=X[order], i=4 * order, z=Gives(X)),
        Case("Compares(z, 1.f, x, CMPMODE::LT, 128)", x=X, z=Gives(np.packbits(X > 1, bitorder="little"))),
        Case("Cast(z, x, RoundMode::CAST_RINT, 128)", x=X, z=Gives(X.astype(ml_dtypes.float8_e4m3fn))),
        Case(
            "SetCtrlSpr<48, 48>(0); Muls(z, x, half(60000), 16); n.SetValue(0, GetCtrlSpr<48, 48>() + 2);"
            "ResetCtrlSpr<48, 48>()",
            x=np.full(16, 2, F16), z=Gives(np.full(16, 65504, F16)), n=Gives(np.array([2], I32)),
        ),
        Case(
            "const MutexID id = AllocMutexID(); Mutex::Lock<PIPE_MTE2>(id); DataCopy(t, g, 128);"
            "Mutex::Unlock<PIPE_MTE2>(id);"
            "Mutex::Lock<PIPE_V>(id); Abs(z, t, 128); Mutex::Unlock<PIPE_V>(id); ReleaseMutexID(id)",
            g=X, t=Y, z=Gives(abs(X)),
        ),
        Case("Mutex::Lock<PIPE_MTE2>(0); DataCopy(t, g, 128); Mutex::Unlock<PIPE_MTE2>(0);"
        "Abs(t, t, 128)", g=X, t=Y, finds=["race"]),
    ]  # fmt: skip
    check(cases, "950", tmp_path)
