// The kernels of test_odd_loops.py.
#include "kernel_operator.h"

using Word = __gm__ int32_t*;

static int get(Word word)
{
    dcci(word, SINGLE_CACHE_LINE);
    return *word;
}

static void wait(Word flag)
{
    if (get(flag) != 1) wait(flag);
}

extern "C" __global__ __aicore__ void recurses(Word flag, Word out) { wait(flag); }

extern "C" __global__ __aicore__ void fails_in_a_wait(Word flag, Word out)
{
    while (true) {
        int seen = get(flag);
        if (seen == 1) break;
        out[600] = seen;
    }
}

extern "C" __global__ __aicore__ void fails_on_an_index(Word flag, Word out)
{
    int turn = 0;
    while (turn++ < 1) {
        int index = get(flag);
        out[600 - 600 * index] = 1;
    }
}
