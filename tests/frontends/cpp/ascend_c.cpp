// Kernels in Ascend C. A comment at the end of a line names what a test expects there.
#include "kernel_operator.h"
#include "kernel_tiling/kernel_tiling.h"

using namespace AscendC;
#define KERNEL extern "C" __global__ __aicore__ void

constexpr int32_t BLOCK_SIZE = 32; // the kernel's own, and not that of the matmul helpers
constexpr int32_t COUNT = 256;

template <typename A, typename B>
constexpr A Ceil(A a, B b) { return (a + b - 1) / b * b; } // the kernel's own too
static_assert(Ceil(5, 4u) == 8 && AscendC::Ceil(5, 4u) == 2 && AlignUp(33, ONE_BLK_SIZE) == 64);
static_assert(SupportType<Conditional<false, int, half>::type, float, half>() && !SupportType<int, float>());

struct AddTiling {
    uint32_t total, tile;
};

template <typename T>
GlobalTensor<T> Global(void* address)
{
    GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer((__gm__ T*)address);
    return tensor;
}

class Adder {
public:
    __aicore__ inline void Init(GM_ADDR x, GM_ADDR y, GM_ADDR z, const AddTiling& tiling, int omitted)
    {
        share = tiling.total / GetBlockNum();
        tile = tiling.tile;
        omit = omitted;
        xGm = Global<half>(x)[share * GetBlockIdx()];
        yGm = Global<half>(y)[share * GetBlockIdx()];
        zGm = Global<half>(z)[share * GetBlockIdx()];
        pipe.InitBuffer(xQueue, 2, tile * sizeof(half));
        pipe.InitBuffer(yQueue, 2, tile * sizeof(half));
        pipe.InitBuffer(zQueue, 2, tile * sizeof(half));
    }

    __aicore__ inline void Process()
    {
        for (uint32_t at = 0; at < share; at += tile) {
            LocalTensor<half> x = xQueue.AllocTensor<half>(), y = yQueue.AllocTensor<half>();
            DataCopy(x, xGm[at], tile);
            DataCopy(y, yGm[at], tile); // y comes in
            xQueue.EnQue(x);
            yQueue.EnQue(y);
            x = xQueue.DeQue<half>();
            y = yQueue.DeQue<half>();
            if (omit == 2) yQueue.FreeTensor(y);
            LocalTensor<half> z = zQueue.AllocTensor<half>();
            if (omit == 2) xQueue.FreeTensor(x);
            Add(z, x, y, tile); // sum
            if (omit != 2) xQueue.FreeTensor(x), yQueue.FreeTensor(y);
            if (omit != 1) zQueue.EnQue<half>(z), z = zQueue.DeQue<half>();
            DataCopy(zGm[at], z, tile); // z goes out
            zQueue.FreeTensor(z);
        }
    }

private:
    TPipe pipe;
    TQue<QuePosition::VECIN, 2> xQueue, yQueue;
    TQue<QuePosition::VECOUT, 2> zQueue;
    GlobalTensor<half> xGm, yGm, zGm;
    uint32_t share, tile;
    int omit;
};

KERNEL add(GM_ADDR x, GM_ADDR y, GM_ADDR z, GM_ADDR tilingAddress, int omitted)
{
    REGISTER_TILING_DEFAULT(AddTiling);
    GET_TILING_DATA(tiling, tilingAddress);
    Adder adder;
    adder.Init(x, y, z, tiling, omitted);
    adder.Process();
}

// Row n of `out` is the result of the n-th call, on rows a and b of `in`.
KERNEL calls(GM_ADDR in, GM_ADDR out)
{
    TPipe pipe;
    TBuf<TPosition::VECCALC> inBuf, outBuf, workBuf, bitsBuf;
    pipe.InitBuffer(inBuf, 2 * COUNT * sizeof(float));
    pipe.InitBuffer(outBuf, COUNT * sizeof(float));
    pipe.InitBuffer(workBuf, COUNT * sizeof(float));
    pipe.InitBuffer(bitsBuf, BLOCK_SIZE);
    const auto a = inBuf.Get<float>(), b = a[COUNT], r = outBuf.Get<float>(), work = workBuf.Get<float>();
    const auto bits = bitsBuf.Get<uint8_t>();
    DataCopy(a, Global<float>(in), 2 * COUNT);
    int row = 0;
    const auto run = [&](auto... steps) {
        Duplicate(r, 0, COUNT);
        ((PipeBarrier<PIPE_ALL>(), steps()), ...);
        PipeBarrier<PIPE_ALL>();
        DataCopy(Global<float>(out)[COUNT * row++], r, COUNT);
        PipeBarrier<PIPE_ALL>();
    };
#define DO(...) [&] { __VA_ARGS__; }
    uint64_t kept = 0, odd[2] = {0xAAAAAAAAAAAAAAAA, 0};
    run(DO(Sub(r, a, b, 100)));
    run(DO(Mul(r, a, b, 40, 4, {1, 1, 1, 8, 8, 8})));
    run(DO(Max(r, a, b, odd, 4, {})));
    run(DO(Abs(r, a, COUNT)), DO(Sqrt(r, r, COUNT)));
    run(DO(Muls(r, a, 2, COUNT)), DO(Axpy(r, b, 0.5f, COUNT)));
    run(DO(SetMaskCount(); SetVectorMask<float, MaskMode::COUNTER>(200)),
        DO(Adds<float, false>(r, a, 1, MASK_PLACEHOLDER, 1, {}); SetMaskNorm(); ResetMask()));
    run(DO(Cast(work.ReinterpretCast<half>(), a, RoundMode::CAST_NONE, COUNT)),
        DO(Cast(r, work.ReinterpretCast<half>(), RoundMode::CAST_NONE, COUNT)));
    run(DO(Cast(work.ReinterpretCast<int32_t>(), a, RoundMode::CAST_FLOOR, COUNT)),
        DO(Cast(r, work.ReinterpretCast<int32_t>(), RoundMode::CAST_NONE, COUNT)));
    run(DO(ReduceSum(r, a, work, 200)));
    run(DO(ReduceMax(r, a, work, 200)));
    run(DO(ReduceMin(r, a, work, 200, true)), DO(r.SetValue(1, r.ReinterpretCast<uint32_t>().GetValue(1))));
    run(DO(WholeReduceSum(r, a, 64, 4, 1, 1, 8)));
    run(DO(RepeatReduceSum(r, a, 2, 10, 0, 1, 2, 8)));
    run(DO(Sum(r, a, SumParams{3, 16, 9})));
    run(DO(Sum(r, a, SumParams{2, 128, 100})));
    run(DO(assert(sqrt(abs(-9.0f)) == 3, "%d", 3); r(0) = ScalarGetSFFValue<1>(28); r(1) = ScalarGetSFFValue<0>(-1);
           r(2) = ScalarGetCountOfValue<0>(28); r(3) = ScalarCountLeadingZero(28)));
    run(DO(BlockReduceMax(r, a, 4, 64, 1, 1, 8)));
    run(DO(Compare(bits, a, b, CMPMODE::LT, COUNT)),
        DO(Select(r, bits, a, b, SELMODE::VSEL_TENSOR_TENSOR_MODE, COUNT)));
    run(DO(CompareScalar(bits, a, 0, CMPMODE::GE, COUNT)),
        DO(Select(r, bits, a, 9.0f, SELMODE::VSEL_TENSOR_SCALAR_MODE, COUNT)));
    run(DO(GatherMask(r, a, 2, false, 0, {1, 4, 8, 0}, kept)), DO(r.SetValue(COUNT - 1, kept)));
    run(DO(CreateVecIndex(work.ReinterpretCast<int32_t>(), 0, 100)),
        DO(Muls(work.ReinterpretCast<int32_t>(), work.ReinterpretCast<int32_t>(), 8, 100)),
        DO(Gather(r, a, work.ReinterpretCast<uint32_t>(), 4, 100)));
    run(DO(Brcb(r, a, 4, {1, 8})));
    run(DO(DataCopy(r, b, 64)));
    run(DO(DataCopyPad(r, Global<float>(in)[1], {1, 12, 0, 0, 0}, {true, 2, 3, 7.0f})));
}

// Each block adds its number to the total, and after the barrier copies the total out.
KERNEL total(GM_ADDR sum, GM_ADDR out, bool waits)
{
    TPipe pipe;
    TQueBind<TPosition::VECIN, TPosition::VECOUT, 1> queue;
    TBuf<> own;
    pipe.InitBuffer(queue, 1, 32);
    pipe.InitBuffer(own, 32);
    Duplicate(own.Get<int32_t>(), GetBlockIdx() + 1, 8);
    const event_t id = static_cast<event_t>(GetTPipePtr()->FetchEventID(HardEvent::V_MTE3));
    SetFlag<HardEvent::V_MTE3>(id);
    WaitFlag<HardEvent::V_MTE3>(id);
    SetAtomicAdd<int32_t>();
    DataCopy(Global<int32_t>(sum), own.Get<int32_t>(), 8); // adds
    SetAtomicNone();
    waits ? SyncAll() : PipeBarrier<PIPE_ALL>();
    auto block = queue.AllocTensor<int32_t>();
    DataCopy(block, Global<int32_t>(sum), 8); // reads the total
    queue.EnQue(block);
    DataCopy(Global<int32_t>(out)[8 * GetBlockIdx()], queue.DeQue<int32_t>(), 8);
    queue.FreeTensor(block);
}

// In each turn, block 0 fills a row of the workspace and block 1 copies the row's end out.
KERNEL hand_over(GM_ADDR flags, GM_ADDR workspace, GM_ADDR out, int32_t length, bool signals_early)
{
    TPipe pipe;
    TBuf<> flag, end;
    pipe.InitBuffer(flag, 32);
    pipe.InitBuffer(end, 32);
    for (int32_t turn = 0; turn < 3; turn++) {
        const auto row = Global<int32_t>(GetUserWorkspace(workspace))[turn * length];
        if (GetBlockIdx() == 0) {
            if (signals_early) IBSet(Global<int32_t>(flags), flag.Get<int32_t>(), 0, 1);
            InitOutput(row, length, turn + 1); // fills
            if (!signals_early) IBSet(Global<int32_t>(flags), flag.Get<int32_t>(), 0, 1);
        } else {
            IBWait(Global<int32_t>(flags), flag.Get<int32_t>(), 0, 1);
            DataCopy(end.Get<int32_t>(), row[length - 8], 8); // takes
            PipeBarrier<PIPE_ALL>();
            DataCopy(Global<int32_t>(out)[8 * turn], end.Get<int32_t>(), 8);
        }
    }
}

// The cube core multiplies a by the transpose of b, and each vector core doubles half of the product.
KERNEL mixed(GM_ADDR a, GM_ADDR b, GM_ADDR c)
{
    TPipe pipe;
    if ASCEND_IS_AIC {
        TQue<TPosition::A1, 1> l1Queue;
        TQue<TPosition::A2, 1> aQueue;
        TQue<TPosition::B2, 1> bQueue;
        TQue<TPosition::CO1, 1> cQueue;
        pipe.InitBuffer(l1Queue, 1, 1024);
        pipe.InitBuffer(aQueue, 1, 512);
        pipe.InitBuffer(bQueue, 1, 512);
        pipe.InitBuffer(cQueue, 1, 1024);
        auto both = l1Queue.AllocTensor<half>();
        DataCopy(both, Global<half>(a), Nd2NzParams(1, 16, 16, 0, 16, 16, 1, 0));
        DataCopy(both[256], Global<half>(b), 256);
        l1Queue.EnQue(both);
        both = l1Queue.DeQue<half>();
        auto left = aQueue.AllocTensor<half>(), right = bQueue.AllocTensor<half>();
        LoadData(left, both, LoadData2DParams(0, 1, 1, 0, 0, false, 0));
        LoadData(right, both, LoadData2DParams(1, 1, 1, 0, 0, false, 0));
        aQueue.EnQue(left);
        bQueue.EnQue(right);
        auto product = cQueue.AllocTensor<float>();
        Mmad(product, aQueue.DeQue<half>(), bQueue.DeQue<half>(), MmadParams(16, 16, 16, 0, false, true));
        cQueue.EnQue(product);
        Fixpipe(Global<float>(c), cQueue.DeQue<float>(), FixpipeParamsV220(16, 16, 16, 16, false));
        CrossCoreSetFlag<2, PIPE_FIX>(3);
    } else {
        CrossCoreWaitFlag(3);
    }
    TBuf<> rows;
    pipe.InitBuffer(rows, 512);
    const auto mine = Global<float>(c)[128 * GetBlockIdx()];
    DataCopy(rows.Get<float>(), mine, 128);
    SET_FLAG(MTE2, V, EVENT_ID0);
    WAIT_FLAG(MTE2, V, EVENT_ID0);
    Muls(rows.Get<float>(), rows.Get<float>(), 2, 128);
    PIPE_BARRIER(ALL);
    DataCopy(mine, rows.Get<float>(), 128);
}

constexpr Reg::CastTrait DOWN = {
    Reg::RegLayout::UNKNOWN, Reg::SatMode::SAT, Reg::MaskMergeMode::ZEROING, RoundMode::CAST_FLOOR};

__simd_vf__ inline void Clamp(__ubuf__ float* data, bool hasBarrier)
{
    Reg::MaskReg all = Reg::CreateMask<float>(), negative;
    Reg::RegTensor<float> x, zero, again;
    Reg::RegTensor<int32_t> whole;
    Reg::LoadAlign(x, data);
    Reg::Duplicate(zero, 0);
    Reg::Compares<float, CMPMODE::LT>(negative, x, 0, all);
    Reg::Select(x, zero, x, negative);
    Reg::StoreAlign(data, x, all); // register store
    if (hasBarrier) Reg::LocalMemBar<Reg::MemType::VEC_STORE, Reg::MemType::VEC_LOAD>();
    Reg::LoadAlign(again, data); // register load
    Reg::Adds(again, again, -0.25f, all);
    Reg::Cast<int32_t, float, DOWN>(whole, again, all);
    Reg::Cast<float, int32_t, DOWN>(again, whole, all);
    Reg::StoreAlign(data + 64, again, all);
}

KERNEL registers(GM_ADDR x, bool hasBarrier)
{
    LocalTensor<float> data(TPosition::VECCALC, 0, 192);
    DataCopy(data, Global<float>(x), 64);
    PipeBarrier<PIPE_ALL>();
    for (int turn = 0; turn < 2; turn++) asc_vf_call<Clamp>((__ubuf__ float*)data.GetPhyAddr(64 * turn), hasBarrier);
    PipeBarrier<PIPE_ALL>();
    DataCopy(Global<float>(x), data[128], 64);
}

KERNEL tickets(__gm__ int32_t* counter, __gm__ float* total, __gm__ float* out)
{
    out[16 * (AtomicAdd(counter, 1) + 3)] = AtomicAdd(total, 0.5f);
}

KERNEL misuse(GM_ADDR x, int which)
{
    TPipe pipe;
    TQue<TPosition::VECIN, 1> queue;
    TBuf<> first, second;
    pipe.InitBuffer(queue, 1, 32);
    pipe.InitBuffer(first, 32);
    pipe.InitBuffer(second, 32);
    auto tensor = queue.AllocTensor<float>();
    if (which == 0) queue.AllocTensor<float>(); // no buffer left
    if (which == 1) queue.DeQue<float>(); // nothing queued
    if (which == 2) queue.FreeTensor(first.Get<float>()); // not its tensor
    if (which == 3) first.Get<float>().SetValue(8, 1); // in the next buffer
    if (which == 4) pipe.InitBuffer(second, 192 * 1024); // UB is full
    if (which == 5) ((__ubuf__ float*)get_imm(32))[100] = 1;
}
