// The C++ versions of the kernels in native.py.
#include "kernel_operator.h"

#define KERNEL extern "C" __global__ __aicore__ void
constexpr int TILE = 512;

__aicore__ inline void order(pipe_t first, pipe_t then)
{
    set_flag(first, then, EVENT_ID0);
    wait_flag(first, then, EVENT_ID0);
}

KERNEL tiles(__gm__ float* x, __gm__ float* y, int rounds)
{
    auto* tile = (__ubuf__ float*)get_imm(0);
    for (int turn = 0; turn < rounds; turn++) {
        copy_gm_to_ubuf(tile, x + turn * TILE, 0, 1, TILE / 8, 0, 0);
        order(PIPE_MTE2, PIPE_V);
        vmuls(tile, tile, 2.0f, TILE / 64, 1, 1, 8, 8);
        order(PIPE_V, PIPE_MTE3);
        copy_ubuf_to_gm(y + turn * TILE, tile, 0, 1, TILE / 8, 0, 0);
        order(PIPE_MTE3, PIPE_MTE2);
    }
}

KERNEL counted_tiles(__gm__ float* x, __gm__ float* y, int rounds)
{
    AscendC::GlobalTensor<float> source, target;
    source.SetGlobalBuffer(x);
    target.SetGlobalBuffer(y);
    AscendC::LocalTensor<float> tile(AscendC::TPosition::VECCALC, 0, TILE);
    for (int turn = 0; turn < rounds; turn++) {
        AscendC::DataCopy(tile, source[turn * TILE], TILE);
        order(PIPE_MTE2, PIPE_V);
        AscendC::Muls(tile, tile, 2.0f, TILE);
        order(PIPE_V, PIPE_MTE3);
        AscendC::DataCopy(target[turn * TILE], tile, TILE);
        order(PIPE_MTE3, PIPE_MTE2);
    }
}

KERNEL ub_scalars(__gm__ float*, __gm__ float* y, int rounds)
{
    auto* words = (__ubuf__ int32_t*)get_imm(0);
    words[0] = 0;
    for (int i = 0; i < 10 * rounds; i++) words[0] += 1;
    y[0] = words[0];
}

KERNEL gm_scalars(__gm__ float* x, __gm__ float* y, int rounds)
{
    for (int i = 0; i < 4 * rounds; i++) y[i] = 2 * x[i];
}

KERNEL many_blocks(__gm__ float* x, __gm__ float* y, int)
{
    const int64_t start = get_block_idx() * TILE;
    tiles(x + start, y + start, 1);
}
