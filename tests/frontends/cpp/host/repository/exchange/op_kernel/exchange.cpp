#include "kernel_operator.h"

inline uint64_t WindowOf(LinkedContext* context, int rank) { return context->remoteRes[rank].nextDevicePtr->windowsIn; }

#include "../exchange/exchange_context.h" // late, and by its installed path, as in published operators

using namespace AscendC;
enum Task {
    ALL_REDUCE,
    ALL_GATHER,
    REDUCE_SCATTER,
    ALL_TO_ALL,
    ALL_TO_ALL_V,
    BATCH_WRITE,
    FLAT,
    LINKED,
    NO_WAIT,
    PAST_END,
    RDMA
};
constexpr uint32_t N = 16; // elements for each rank
constexpr HcclDataType INT = HCCL_DATA_TYPE_INT32;

inline void Move(GM_ADDR to, GM_ADDR from)
{
    GlobalTensor<int32_t> source, target;
    source.SetGlobalBuffer((__gm__ int32_t*)from);
    target.SetGlobalBuffer((__gm__ int32_t*)to);
    const LocalTensor<int32_t> row(TPosition::VECCALC, 0, N);
    DataCopy(row, source, N); // loads
    PipeBarrier<PIPE_ALL>();
    DataCopy(target, row, N);
    PipeBarrier<PIPE_ALL>();
}

// The last word of x is its flag.
inline void WriteToNext(Hccl<>& hccl, GM_ADDR x, GM_ADDR y)
{
    const uint32_t own = hccl.GetRankId(), next = (own + 1) % hccl.GetRankDim();
    __gm__ uint64_t* item = (__gm__ uint64_t*)(y + 4 * N);
    const uint64_t words[] = {(uint64_t)x, (uint64_t)hccl.GetWindowsInAddr(next), N, INT | uint64_t{next} << 32};
    for (int i = 0; i < 4; i++) item[i] = words[i];
    dcci(item, SINGLE_CACHE_LINE);
    dsb(DSB_DDR);
    hccl.BatchWrite<true>((GM_ADDR)item, 1);
    volatile __gm__ int32_t* flag = (__gm__ int32_t*)hccl.GetWindowsInAddr(own) + N - 1;
    do dcci(flag, SINGLE_CACHE_LINE);
    while (!*flag);
    Move(y, hccl.GetWindowsInAddr(own));
}

extern "C" __global__ __aicore__ void exchange(GM_ADDR x, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling)
{
    GET_TILING_DATA_WITH_STRUCT(int64_t, task, tiling);
    GM_ADDR context = GetHcclContext<HCCL_GROUP_ID_0>();
    Hccl<> hccl;
    hccl.Init(context);
    const uint32_t ranks = hccl.GetRankDim();
    const bool is_first = GetBlockIdx() == 0;
    if (task == ALL_REDUCE) {
        const HcclHandle halves = hccl.AllReduce(x, y, N * ranks / 2, INT, HCCL_REDUCE_SUM, 2);
        for (int turn = 0; turn < 2; turn++) hccl.Commit(halves), hccl.Wait(halves);
    } else if (task == ALL_GATHER || task == NO_WAIT) {
        const HcclHandle handle = hccl.AllGather<true>(x, y, N, INT, 0); // gathers
        if (task == ALL_GATHER) hccl.Wait(handle);
        if (!is_first) Move(hccl.GetWindowsInAddr(hccl.GetRankId()), y);
    } else if (task == REDUCE_SCATTER) {
        hccl.ReduceScatter<true>(x, y, N, INT, HCCL_REDUCE_MAX, 0);
    } else if (task == ALL_TO_ALL) {
        hccl.AlltoAll<true>(x, y, N, INT);
    } else if (task == ALL_TO_ALL_V) { // rank r gets r + 1 elements from each
        uint64_t sent[8], from[8], received[8], to[8];
        for (uint32_t r = 0; r < ranks; r++)
            sent[r] = r + 1, from[r] = r * N, received[r] = hccl.GetRankId() + 1, to[r] = r * received[r];
        hccl.AlltoAllV<true>(x, sent, from, INT, y, received, to, INT);
    } else if (task == BATCH_WRITE && is_first) {
        WriteToNext(hccl, x, y);
    } else if (task == FLAT) {
        const auto* flat = (__gm__ FlatContext*)context;
        assert(flat->rankNum == ranks && (GM_ADDR)flat->windowsIn[1] == hccl.GetWindowsInAddr(1));
    } else if (task == LINKED) {
        auto* linked = (__gm__ LinkedContext*)context;
        assert(linked->rankSize == ranks && (GM_ADDR)WindowOf(linked, 1) == hccl.GetWindowsInAddr(1));
        assert((GM_ADDR)linked->localWindowsIn == hccl.GetWindowsInAddr(hccl.GetRankId()));
    } else if (task == PAST_END && is_first) {
        Move(y, hccl.GetWindowsInAddr(0) + ((__gm__ FlatContext*)context)->winSize);
    } else if (task == RDMA) {
        const auto* queues = (__gm__ uint32_t*)((__gm__ FlatContext*)context)->aiRMAInfo;
        assert(queues[1] > 0); // counts the queues
    }
    hccl.Finalize();
}
