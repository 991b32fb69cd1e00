// Ascend C on raw window bytes, for test_words.py.
#include "kernel_operator.h"
using namespace AscendC;

extern "C" __global__ __aicore__ void two_stores(__gm__ float* window)
{
    TPipe pipe;
    TBuf<> buffer;
    pipe.InitBuffer(buffer, 64);
    LocalTensor<float> row = buffer.Get<float>();
    GlobalTensor<float> inboxGm;
    inboxGm.SetGlobalBuffer(window, 64);
    Duplicate(row, 1.0f, 8);
    Duplicate(row[8], 2.0f, 8);
    PipeBarrier<PIPE_ALL>();
    DataCopy(inboxGm[8], row, 8);
    DataCopy(inboxGm[8], row[8], 8);
    DataCopy(row, inboxGm[32], 8);
    PipeBarrier<PIPE_ALL>();
}

extern "C" __global__ __aicore__ void float_wait(__gm__ float* window)
{
    do {
        dcci(window, SINGLE_CACHE_LINE);
    } while (*window < 1.5f || *window > 2.5f);
}
