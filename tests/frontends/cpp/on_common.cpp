// Kernels on pypto's distributed/common.h, which the test supplies.
#include "distributed/common.h"
#include "kernel_operator.h"

using namespace TileOp::Distributed;
#define KERNEL extern "C" __global__ __aicore__ void

template <typename T>
__ubuf__ T* ub(uint64_t kib) { return (__ubuf__ T*)get_imm(kib * 1024); }

KERNEL pass_row(__gm__ int64_t* context, __gm__ float* x, __gm__ float* y, __gm__ float* inbox, __gm__ int32_t* ready,
                int me, int peer, bool has_barrier)
{
    auto* row = ub<float>(0);
    auto* flag = ub<int32_t>(1);
    copy_gm_to_ubuf(row, x, 0, 1, 8, 0, 0);
    PIPE_SYNC_EVENT(PIPE_MTE2, PIPE_MTE3, EVENT_ID0);
    copy_ubuf_to_gm(MapVirtualAddr<float>(context, inbox, peer), row, 0, 1, 8, 0, 0); // the row's store
    for (int i = 0; i < 8; i++) flag[i] = 1;
    PIPE_SYNC_EVENT(PIPE_S, PIPE_MTE3, EVENT_ID0);
    if (has_barrier) pipe_barrier(PIPE_MTE3);
    copy_ubuf_to_gm(MapVirtualAddr<int32_t>(context, ready, peer), flag, 0, 1, 1, 0, 0);
    PIPE_SYNC_EVENT(PIPE_MTE3, PIPE_S, EVENT_ID0);
    do {
        copy_gm_to_ubuf(flag, MapVirtualAddr<int32_t>(context, ready, me), 0, 1, 1, 0, 0);
        PIPE_SYNC_EVENT(PIPE_MTE2, PIPE_S, EVENT_ID0);
    } while (flag[0] != 1);
    CopyGmToGm(y, MapVirtualAddr<float>(context, inbox, me), row, {0, 1, 8, 0, 0}, {0, 1, 8, 0, 0});
}

// Every rank adds (1, its share) to its own block on every rank, and then waits for all blocks and sums them.
KERNEL exchange(__gm__ int64_t* context, __gm__ int32_t* flags, __gm__ int32_t* share, __gm__ int32_t* out, int me,
                int ranks)
{
    auto *blocks = ub<uint32_t>(1), *sum = ub<uint32_t>(2), *gathered = ub<uint32_t>(3);
    SetAttomicType<int32_t>();
    for (int peer = 0; peer < ranks; peer++) {
        CopyGmToGm(MapVirtualAddr<int32_t>(context, flags, peer) + 128 * me, share, ub<void>(0), {0, 1, 1, 0, 0},
                   {0, 1, 1, 0, 0});
    }
    set_atomic_none();
    DispatchInfo info{};
    do {
        ReadFlagV2<int32_t>(blocks, 0, ranks, context, flags, info);
        WaitFlagV2<int32_t>(out, blocks, sum, gathered, ranks, context);
    } while (sum[0] != ranks);
    GatherMaskAndSum(out, blocks, sum, gathered, MASK_SELECT_SEND_COUNT, ranks, context);
    out[0] = sum[0];
    for (int count = 0; count <= ranks; count++) {
        CumSum(sum, blocks, gathered, MASK_SELECT_SEND_COUNT, count);
        out[1 + count] = sum[0];
    }
    ClearFlagV2(ub<int32_t>(4), 0, ranks, context, info, flags);
}

// Uses only what is correct, however odd it looks.
KERNEL count(__gm__ int64_t* context, __gm__ int32_t* table, __gm__ float* floats, __gm__ int64_t* out,
             __gm__ int32_t* status, int length, int wanted)
{
    copy_gm_to_ubuf(ub<int32_t>(0), table, 0, 1, 8, 0, 0);
    copy_gm_to_ubuf(ub<float>(1), floats, 0, 1, 8, 0, 0);
    PIPE_SYNC_EVENT(PIPE_MTE2, PIPE_S, EVENT_ID0);
    CalcOccurrences(ub<int32_t>(0), wanted, length, ub<int32_t>(2));
    out[0] = *ub<int32_t>(2);
    out[1] = CalcOccurrencesVector(ub<int32_t>(0), wanted, 8, ub<int32_t>(8));
    out[2] = AlignUp<int64_t>(length, 32);
    out[3] = (int64_t)MapVirtualAddr<int32_t, 1>(context, status, 2);

    SumParams sum{1, 8, 1, 8};
    Sum(ub<float>(3), ub<float>(1), sum, length);
    ub<uint32_t>(4)[0] = ub<uint32_t>(4)[1] = MASK_SELECT_SEND_COUNT;
    PIPE_SYNC_EVENT(PIPE_S, PIPE_V, EVENT_ID0);
    GatherMaskParams gather{1, 1, 0, 8, 0};
    GatherMask(ub<uint32_t>(5), ub<uint32_t>(0), ub<uint32_t>(4), gather);
    PIPE_SYNC_EVENT(PIPE_V, PIPE_S, EVENT_ID0);
    out[4] = *ub<float>(3);
    DevWinLog(context, ub<uint8_t>(5), 32);
    DevWinLog(context, (GM_ADDR)table, ub<uint8_t>(6), 64, 32);
}

KERNEL shipped_sizes(__gm__ int32_t* table, __gm__ int32_t* out, int length)
{
    AscendC::TPipe pipe;
    AscendC::TBuf<> tableBuf, scratchBuf, neighbour;
    pipe.InitBuffer(tableBuf, 256);
    pipe.InitBuffer(scratchBuf, 1280);
    pipe.InitBuffer(neighbour, 4096);
    auto* experts = (__ubuf__ int32_t*)tableBuf.Get<int32_t>().GetPhyAddr();
    copy_gm_to_ubuf(experts, table, 0, 1, 8, 0, 0);
    PIPE_SYNC_EVENT(PIPE_MTE2, PIPE_V, EVENT_ID0);
    out[0] = CalcOccurrencesVector(experts, 3, length, (__ubuf__ int32_t*)scratchBuf.Get<int32_t>().GetPhyAddr());
}
