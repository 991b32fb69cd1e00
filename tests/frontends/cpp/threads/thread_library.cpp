// Short vectors, conversions, 16-bit arithmetic and groups. Each case runs on 64 threads.
#include "simt_api/asc_bf16.h"
#include "simt_api/asc_fp16.h"
#include "simt_api/cooperative_groups.h"

namespace cg = cooperative_groups;

#define CASE(name)                                                                                              \
    __simt_vf__ void name##_vf(__gm__ float* in, __gm__ float* out, int me);                                    \
    __simt_vf__ void name##_start(__gm__ float* in, __gm__ float* out) { name##_vf(in, out, threadIdx.x); }     \
    extern "C" __global__ __aicore__ void name(__gm__ float* in, __gm__ float* out)                             \
    {                                                                                                           \
        asc_vf_call<name##_start>(dim3(64), in, out);                                                           \
    }                                                                                                           \
    __simt_vf__ void name##_vf(__gm__ float* in, __gm__ float* out, int me)

// A row of `out` for each value.
template <typename... Values>
void put(float* out, Values... values)
{
    int row = 0;
    ((out[64 * row++ + threadIdx.x] = static_cast<float>(values)), ...);
}

CASE(vectors)
{
    __ubuf__ float4 shared[64];
    __ubuf__ half2 sum, most, swapped;
    shared[me] = reinterpret_cast<float4*>(in)[me] * make_float4(1, 2, 3, 4);
    if (!me) sum = most = swapped = make_half2(0, 0);
    asc_syncthreads();
    const half2 own = __floats2half2_rn(me, -me);
    asc_atomic_sub(&sum, own), asc_atomic_max(&most, own), asc_atomic_cas(&swapped, make_half2(0, 0), make_half2(3, 4));
    asc_syncthreads();
    float4 other = shared[63 - me];
    other += asc_ldcg(reinterpret_cast<float4*>(in));
    const half2 next = asc_shfl_xor(own, 1) + own;
    put(out, other.x, other.w, next.x, __high2float(next), sum.y, most.x, swapped.y, make_int3(1, 2, me).z);
}

CASE(conversions)
{
    const float x = in[me];
    put(out, __float2int_rn(x), __float2int_rna(x), __float2int_rz(x), __float2uint_rd(x), __float2float_ru(x),
        __float2half(x), __float2half_rd(x), __float2half_ru(x), __float2half_rn_sat(x), __float2bfloat16_rz(x),
        __float2half_ro(x), __int2float_ru(16777217), __ull2float_rz(~0ULL), __int2half_rna(2049),
        __half2int_rd(__float2half(x)));
}

__simt_vf__ void too_large(float* out) { put(out, __float2half_rn_sat(1e6F), __float2half_rn(1e6F)); }

extern "C" __global__ __aicore__ void saturation(__gm__ float*, __gm__ float* out)
{
    set_ctrl(get_ctrl() & ~(1ULL << 60));
    asc_vf_call<too_large>(dim3(64), out);
    set_ctrl(get_ctrl() & ~(1ULL << 48) | 1ULL << 60);
    asc_vf_call<too_large>(dim3(64), out + 128);
}

CASE(arithmetic)
{
    const half x = me, nan = ASCRT_NAN_FP16;
    const bfloat16x2_t pair = __floats2bfloat162_rn(me, 4), ten = __float2bfloat162_rn(10);
    put(out, hsqrt(x), __hfma_relu(x, half(2), half(-9)), __hmax(x, nan), __hisnan(__hmin_nan(x, nan)), __hne(x, nan),
        __hneu(x, nan), __hltx2_mask(pair, ten) >> 15, __hbltx2(pair, ten), __hcmadd(pair, ten, ten).y,
        __hfma(bfloat16_t(17), bfloat16_t(17), bfloat16_t(1e-30)), rsqrtf(me + 1), cospif(me), norm3df(2, 3, 6),
        __byte_perm(0x03020100, 0x07060504, 0x0051), __rhadd(me, -2), __sad(me, 5, 1), __saturatef(me - 1), ASCRT_PI_F);
}

CASE(groups)
{
    const cg::thread_block block = cg::this_thread_block();
    const cg::thread_block_tile<16> tile = cg::tiled_partition<16>(block);
    const auto quad = cg::tiled_partition<4>(tile);
    const cg::coalesced_group side = cg::binary_partition(tile, me % 2);
    int among = -1;
    if (me % 3 == 0) among = cg::tiled_partition(cg::coalesced_threads(), 4).shfl(me, 0);
    put(out, block.thread_rank(), tile.meta_group_rank(), quad.meta_group_rank(), quad.shfl_xor(me, 3),
        quad.ballot(me % 2), tile.any(me == 20), side.thread_rank(), side.shfl_down(me, 1), side.ballot(me % 16 < 4),
        among, cg::tiled_partition(block, 8).thread_rank());
}

template <unsigned Size>
void tile_sums(float* in, float* out, int me, bool is_in_step)
{
    __ubuf__ float sums[64];
    const auto tile = cg::tiled_partition<32>(cg::this_thread_block());
    sums[me] = in[me];
    for (int step = Size / 2; step; step /= 2) {
        if (is_in_step || me % 2) tile.sync();
        if (me % Size < step) sums[me] += sums[me + step];
    }
    put(out, me % Size ? 0 : sums[me]);
}

CASE(sums_of_warps) { tile_sums<32>(in, out, me, true); }
CASE(a_sync_of_too_few) { tile_sums<64>(in, out, me, true); }
CASE(a_skipped_sync) { tile_sums<32>(in, out, me, false); }
CASE(a_misaligned_vector) { put(out, (reinterpret_cast<float2*>(in + 1)[0] + float2{}).x); }
CASE(a_pair_past_the_end) { put(out, __low2float(reinterpret_cast<half2*>(in)[256])); }

CASE(a_race_on_one_groups_word)
{
    __ubuf__ float words[8];
    if (me < 8) words[me] = in[me];
    asc_syncthreads();
    if (me == 0) words[5] = 1;
    put(out, words[me / 8]);
}
