// Threads hand rows to the scalar code through a ring in UB, and get them back when a copy has fetched them.
#include "kernel_operator.h"
#include "simt_api/asc_simt.h"

using Word = __ubuf__ volatile int32_t*;
constexpr int ROWS = 6, SLOTS = 2;

__simt_vf__ void asks(Word asked, Word served, Word ring, __ubuf__ int32_t* rows, __gm__ int32_t* out, bool is_fenced)
{
    for (int n = 0; threadIdx.x == 0 && n < ROWS; n++) {
        while (n - *served >= SLOTS) {}
        ring[n % SLOTS] = ROWS - 1 - n;
        if (is_fenced) asc_threadfence();
        *asked = n + 1;
    }
    while (*served < ROWS) {}
    if (threadIdx.x < ROWS) out[threadIdx.x] = rows[8 * threadIdx.x];
}

extern "C" __global__ __aicore__ void serves(__gm__ int32_t* table, __gm__ int32_t* out, bool is_fenced)
{
    __ubuf__ int32_t asked[1], served[1], ring[SLOTS], rows[8 * ROWS];
    *asked = *served = 0;
    pipe_barrier(PIPE_ALL);
    asc_vf_call<asks>(dim3(64), asked, served, ring, rows, out, is_fenced);
    for (int n = 0; n < ROWS; n++) {
        while (*Word(asked) <= n) {}
        copy_gm_to_ubuf(rows + 8 * n, table + 8 * ring[n % SLOTS], 0, 1, 1, 0, 0);
        set_flag(PIPE_MTE2, PIPE_S, EVENT_ID0);
        wait_flag(PIPE_MTE2, PIPE_S, EVENT_ID0);
        *Word(served) = n + 1;
    }
}
