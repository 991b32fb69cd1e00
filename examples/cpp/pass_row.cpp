// Each rank sends one row to the next, and then raises a flag there to say that the row has arrived.
// As it stands, the flag can overtake the row. Define FIXED to add the missing barrier.

#include "comm_context.h"

constexpr int ROW_BLOCKS = 8; // 64 floats; copies count 32-byte blocks

// The address of a window buffer on one rank.
template <typename T>
__aicore__ inline __gm__ T* OnRank(__gm__ TileOp::CommContext* context, __gm__ T* buffer, uint64_t rank)
{
    return (__gm__ T*)(context->winAddr[rank] + TileOp::Distributed::DecodeShmemAddrOffset((uint64_t)buffer));
}

__aicore__ inline void Order(pipe_t first, pipe_t then)
{
    set_flag(first, then, EVENT_ID0);
    wait_flag(first, then, EVENT_ID0);
}

extern "C" __global__ __aicore__ void pass_row(
    __gm__ int64_t* hcclContext, __gm__ float* x, __gm__ float* y, __gm__ float* inbox, __gm__ int32_t* ready)
{
    auto* context = (__gm__ TileOp::CommContext*)hcclContext[0];
    const uint64_t me = context->rankId, next = (me + 1) % context->rankNum;
    auto* row = (__ubuf__ float*)get_imm(0);
    auto* flag = (__ubuf__ int32_t*)get_imm(ROW_BLOCKS * 32);

    copy_gm_to_ubuf(row, x, 0, 1, ROW_BLOCKS, 0, 0);
    Order(PIPE_MTE2, PIPE_MTE3);
    copy_ubuf_to_gm(OnRank(context, inbox, next), row, 0, 1, ROW_BLOCKS, 0, 0);

    for (int word = 0; word < 8; word++) {
        flag[word] = 1;
    }
    Order(PIPE_S, PIPE_MTE3);
#ifdef FIXED
    pipe_barrier(PIPE_MTE3); // the row lands before the flag leaves
#endif
    copy_ubuf_to_gm(OnRank(context, ready, next), flag, 0, 1, 1, 0, 0);
    Order(PIPE_MTE3, PIPE_S);

    do {
        copy_gm_to_ubuf(flag, OnRank(context, ready, me), 0, 1, 1, 0, 0);
        Order(PIPE_MTE2, PIPE_S);
    } while (flag[0] != 1);

    copy_gm_to_ubuf(row, OnRank(context, inbox, me), 0, 1, ROW_BLOCKS, 0, 0);
    Order(PIPE_MTE2, PIPE_MTE3);
    copy_ubuf_to_gm(y, row, 0, 1, ROW_BLOCKS, 0, 0);
}
