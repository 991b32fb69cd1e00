// y = 2 x + x, tile by tile through double-buffered queues, as Ascend C operators are written.
#include "kernel_operator.h"

using namespace AscendC;

constexpr uint32_t TILE = 512;

extern "C" __global__ __aicore__ void triple(GM_ADDR x, GM_ADDR y, uint32_t tiles)
{
    TPipe pipe;
    TQue<QuePosition::VECIN, 2> in;
    TQue<QuePosition::VECOUT, 2> out;
    pipe.InitBuffer(in, 2, TILE * sizeof(float));
    pipe.InitBuffer(out, 2, TILE * sizeof(float));
    GlobalTensor<float> source, target;
    source.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(x) + GetBlockIdx() * tiles * TILE);
    target.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(y) + GetBlockIdx() * tiles * TILE);
    for (uint32_t tile = 0; tile < tiles; tile++) {
        LocalTensor<float> row = in.AllocTensor<float>();
        DataCopy(row, source[tile * TILE], TILE);
        in.EnQue(row);
        row = in.DeQue<float>();
        LocalTensor<float> sum = out.AllocTensor<float>();
        Muls(sum, row, 2.0f, TILE);
        PipeBarrier<PIPE_V>();
        Add(sum, sum, row, TILE);
        in.FreeTensor(row);
        out.EnQue(sum);
        sum = out.DeQue<float>();
        DataCopy(target[tile * TILE], sum, TILE);
        out.FreeTensor(sum);
    }
}
