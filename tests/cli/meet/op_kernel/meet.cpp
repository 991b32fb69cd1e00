// Each rank counts its calls in a block of every window. With LEAKY, it waits for all ranks but the last.
#include "kernel_operator.h"

using namespace AscendC;

#ifndef LEAKY
#define LEAKY 0
#endif

extern "C" __global__ __aicore__ void meet(GM_ADDR x, GM_ADDR out, GM_ADDR workspace, GM_ADDR tiling)
{
    Hccl<HCCL_SERVER_TYPE_AICPU> hccl;
    hccl.Init(GetHcclContext<HCCL_GROUP_ID_0>());
    TPipe pipe;
    TBuf<> buffer;
    pipe.InitBuffer(buffer, 32);
    const LocalTensor<int32_t> block = buffer.Get<int32_t>();
    const uint32_t me = hccl.GetRankId(), ranks = hccl.GetRankDim();
    const auto count = [&](uint32_t owner, uint32_t writer) {
        GlobalTensor<int32_t> tensor;
        tensor.SetGlobalBuffer(reinterpret_cast<__gm__ int32_t*>(hccl.GetWindowsInAddr(owner) + 32 * writer));
        return tensor;
    };
    DataCopy(block, count(me, me), 8);
    PipeBarrier<PIPE_ALL>();
    const int32_t call = block.GetValue(0) + 1;
    block.SetValue(0, call);
    PipeBarrier<PIPE_ALL>();
    for (uint32_t peer = 0; peer < ranks; peer++) DataCopy(count(peer, me), block, 8);
    PipeBarrier<PIPE_ALL>();
    for (uint32_t peer = 0; peer < ranks - LEAKY; peer++) {
        do {
            DataCopy(block, count(me, peer), 8);
            PipeBarrier<PIPE_ALL>();
        } while (block.GetValue(0) < call);
    }
}
