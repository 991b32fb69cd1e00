// Each case runs on two cores, with 64 threads. Its kernel has the same name.
#include "simt_api/asc_simt.h"

using Ints = __gm__ int32_t*;

#define CASE(name)                                                                     \
    __simt_vf__ void name##_vf(bool good, Ints data, Ints flag, Ints out);             \
    extern "C" __global__ __aicore__ void name(bool good, Ints data, Ints flag, Ints out) \
    {                                                                                  \
        asc_vf_call<name##_vf>(dim3(64), good, data, flag, out);                       \
    }                                                                                  \
    __simt_vf__ void name##_vf(bool good, Ints data, Ints flag, Ints out)

static int fresh(const int32_t* word) { return *static_cast<const volatile int32_t*>(word); }

static void wait(const int32_t* flag, int value)
{
    while (fresh(flag) < value) {}
}

// Races, each with its fix.

CASE(a_barrier)
{
    __ubuf__ int32_t shared[64];
    shared[threadIdx.x] = threadIdx.x;
    if (good) asc_syncthreads();
    out[64 * blockIdx.x + threadIdx.x] = shared[63 - threadIdx.x];
}

CASE(a_fence)
{
    if (threadIdx.x) return;
    if (blockIdx.x == 1) {
        data[0] = 7;
        if (good) asc_threadfence();
        flag[0] = 1;
    } else {
        wait(flag, 1);
        out[0] = fresh(data);
    }
}

CASE(a_short_count)
{
    if (blockIdx.x == 0) {
        data[threadIdx.x] = 1;
        asc_threadfence();
        asc_atomic_add(flag, 1);
    } else {
        while (asc_atomic_add(flag, 0) < 32 + good) {} // any lane signals for its warp
        out[threadIdx.x] = fresh(data + threadIdx.x);
    }
}

CASE(a_ring_between_warps)
{
    __ubuf__ int32_t slots[4], counts[2];
    if (threadIdx.x < 2) counts[threadIdx.x] = 0;
    asc_syncthreads();
    for (int i = 0; i < 10 && threadIdx.x % 32 == 0; i++) {
        if (threadIdx.x == 0) {
            wait(counts + 1, i - 4 + good);
            slots[i % 4] = i + 1;
        } else {
            wait(counts, i + 1);
            out[16 * blockIdx.x + i] = fresh(slots + i % 4);
        }
        asc_threadfence();
        counts[threadIdx.x / 32] = i + 1;
    }
}

CASE(a_counted_loop)
{
    if (threadIdx.x) return;
    if (blockIdx.x == 1) {
        data[0] = 7;
        asc_threadfence();
        flag[0] = 1;
        return;
    }
    if (good) wait(flag, 1);
    int total = 0;
    for (int i = 0; i < 4; i++) total += fresh(data);
    out[0] = total;
}

CASE(a_time_out)
{
    if (threadIdx.x) return;
    if (blockIdx.x == 1) {
        data[0] = 7;
        asc_threadfence();
        flag[0] = 1;
        return;
    }
    int tries = 0;
    while (!fresh(flag) && ++tries < 1000000000) {}
    if (!good || tries < 1000000000) out[0] = fresh(data);
}

CASE(a_ticket)
{
    if (threadIdx.x) return;
    data[32 * blockIdx.x] = 7;
    asc_threadfence();
    const bool is_last = asc_atomic_add(flag, 1) == 1;
    if (good ? is_last : blockIdx.x == 1) out[0] = fresh(data) + fresh(data + 32);
}

CASE(a_sum_by_atomics)
{
    if (good) asc_atomic_add(out, 1);
    else out[0] += 1;
}

// Values.

struct Pixel {
    uint16_t x, y, strength;
};

struct Bits {
    uint32_t low : 4, high : 28;
};

CASE(paths)
{
    if (blockIdx.x) return;
    const int me = threadIdx.x;
    int counted = 0, endless = 0, turn = 0;
    for (int i = 0; i < 4; i++) {
        if ((me + i) % 2) continue;
        counted += __popc(asc_activemask());
    }
    while (true) {
        if (++turn > 4) break;
        if ((me + turn) % 2) continue;
        endless += __popc(asc_activemask());
    }
    for (;;) {
        if (--turn < 1) break;
        if ((me + turn) % 2) continue;
        endless += __popc(asc_activemask());
    }
    constexpr int ALWAYS = 2;
    while (ALWAYS > 1) {
        if (++turn > 4) break;
        if ((me + turn) % 2) continue;
        endless += __popc(asc_activemask());
    }
    for (turn = 0; ALWAYS;) {
        if (++turn > 4) break;
        if ((me + turn) % 2) continue;
        endless += __popc(asc_activemask());
    }
    while (const int left = --turn) endless += left == 1;
    out[me] = counted, out[64 + me] = endless, out[128 + me] = __popc(asc_activemask());
}

template <typename A, typename B>
struct Both {
    A a;
    B b;
};

CASE(spellings_of_ub)
{
    if (blockIdx.x) return;
    const int me = threadIdx.x, other = 63 - me;
    alignas(32) __ubuf__ int32_t a[64];
    __ubuf__ int32_t b[64], *into_b = b, c[64 >> 0];
    int32_t __ubuf__ d[64] __attribute__((aligned(32)));
    __ubuf__ Both<int32_t, unsigned int> e[64];
    [[maybe_unused]] static volatile __ubuf__ unsigned int f[2][32];
    __ubuf__ int32_t(*rows)[32] = (__ubuf__ int32_t(*)[32])a;
    rows[me / 32][me % 32] = me, into_b[me] = me, c[me] = me, d[me] = me, e[me].b = me, f[me / 32][me % 32] = me;
    asc_syncthreads();
    out[me] = a[other] + b[other] + c[other] + d[other] + e[other].b + f[other / 32][other % 32];
}

CASE(values)
{
    if (blockIdx.x) return;
    const int me = threadIdx.x;
    int total = 0;
    for (int turn = 0; turn < 3; turn++) { // the warp is whole again at each turn's start
        total += asc_shfl_down(me + turn, 1);
        if (me % 3 == turn) data[me] = total;
    }
    out[me] = total;
    out[64 + me] = me % 2 ? __popc(asc_ballot(me < 40)) : asc_reduce_add(laneid()) + asc_any(me == 2);
    Pixel* pixels = reinterpret_cast<Pixel*>(flag);
    pixels[me] = {uint16_t(me), 2, 3};
    pixels[64 + me] = pixels[me];
    out[128 + me] = pixels[64 + me].x + 100 * pixels[64 + me].strength;
    Bits& bits = reinterpret_cast<Bits*>(data)[64 + me];
    bits.high = me, bits.low = 5;
    out[192 + me] = data[64 + me];
    asc_atomic_add(reinterpret_cast<float*>(out + 256), 0.5f);
    asc_atomic_max(out + 257, me - 7);
    if (asc_atomic_cas(out + 258, 0, 9) == 0) asc_atomic_sub(out + 259, 4);
}

// Faults.

CASE(a_loser_in_the_winners_warp)
{
    if (blockIdx.x || threadIdx.x > 1) return;
    if (asc_atomic_cas(flag, 0, 1) != 0) wait(flag + 1, 1);
    else asc_atomic_exch(flag + 1, 1);
}

CASE(a_missing_signal) { wait(flag, 3); }

CASE(a_skipped_barrier)
{
    if (threadIdx.x < 32) asc_syncthreads();
}

CASE(an_overrun)
{
    __ubuf__ int32_t small[63];
    small[threadIdx.x] = 1;
}

CASE(an_overrun_of_gm) { out[8 * threadIdx.x + 256 * blockIdx.x + 8] = 1; }

CASE(an_unwritten_word)
{
    __ubuf__ int32_t word;
    if (threadIdx.x == 0) out[blockIdx.x] = word;
}

CASE(a_division) { out[64 * blockIdx.x + threadIdx.x] = 5 / int(threadIdx.x); }
CASE(a_trap) { __trap(); }
CASE(a_scalar_instruction) { pipe_barrier(PIPE_ALL); }

__simt_vf__ __launch_bounds__(32) void narrow() {}
extern "C" __global__ __aicore__ void above_the_bound(bool, Ints, Ints, Ints) { asc_vf_call<narrow>(dim3(8, 8)); }
extern "C" __global__ __aicore__ void no_thread(bool, Ints, Ints, Ints out) { out[0] = threadIdx.x; }

// In the good one, the block waits in the vector pipe's queue while the scalar code goes on.
__simt_vf__ void twice(__ubuf__ int32_t* tile, Ints out) { out[threadIdx.x] = 2 * tile[threadIdx.x] + 1; }

extern "C" __global__ __aicore__ void after_a_copy(bool good, Ints data, Ints, Ints out)
{
    __ubuf__ int32_t tile[64];
    if (good) wait_flag(PIPE_MTE2, PIPE_V, EVENT_ID0);
    else copy_gm_to_ubuf(tile, data, 0, 1, 8, 0, 0);
    asc_vf_call<twice>(dim3(64), tile, out + 64 * get_block_idx());
    if (good) copy_gm_to_ubuf(tile, data, 0, 1, 8, 0, 0), set_flag(PIPE_MTE2, PIPE_V, EVENT_ID0);
}
