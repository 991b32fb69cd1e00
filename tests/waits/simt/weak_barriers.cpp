// As `counting` in test_weak_barriers.py.
#include "simt_api/asc_simt.h"

using Ints = __gm__ int32_t*;
constexpr int TURNS = 4;

static int fresh(const int32_t* word) { return *static_cast<const volatile int32_t*>(word); }

__simt_vf__ void exchange(int weak, int weak_turn, int source, Ints rows, Ints count, Ints out)
{
    const int me = blockIdx.x, blocks = gridDim.x;
    for (int turn = 0; turn < TURNS; turn++) {
        rows[turn * blocks + me] = 1;
        asc_threadfence();
        asc_atomic_add(count, 1);
        while (fresh(count) < blocks * (turn + 1) - (me == weak && turn == weak_turn)) {}
        if (me == weak) out[me] = fresh(rows + turn * blocks + source);
    }
}

extern "C" __global__ __aicore__ void counting(int weak, int weak_turn, int source, Ints rows, Ints count, Ints out)
{
    asc_vf_call<exchange>(dim3(1), weak, weak_turn, source, rows, count, out);
}
