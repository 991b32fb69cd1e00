// The vendor's C API. `in` has two rows of 64 floats, and each result is a row of `out`.
#include "c_api/asc_simd.h"

extern "C" __global__ __aicore__ void in_ub(__gm__ float* in, __gm__ float* out, bool is_ordered)
{
    asc_init();
    __ubuf__ float a[64], b[64], rows[6][64];
    asc_copy_gm2ub(a, in, 256);
    asc_copy_gm2ub_align(b, in + 64, 256);
    if (is_ordered) asc_sync_mte2(0);
    asc_sub(rows[0], a, b, 64);
    asc_set_vector_mask(0, -1); // a call by count leaves its count there
    asc_max_scalar(rows[1], a, 9, 1, 1, 1, 8, 8);
    asc_sqrt(rows[2], a, 64);
    asc_duplicate_sync(rows[3], 5, 64);
    asc_copy_ub2ub_sync(rows[4], b, 256);
    asc_mul(rows[5], a, b, 64);
    asc_sync_notify(PIPE_V, PIPE_MTE3, EVENT_ID0);
    asc_sync_wait(PIPE_V, PIPE_MTE3, EVENT_ID0);
    asc_set_atomic_add_float();
    asc_copy_ub2gm(out, rows, sizeof rows);
    asc_set_atomic_none();
    asc_sync_inter_arrive(PIPE_MTE3, 3);
    asc_sync_inter_wait(PIPE_S, 3);
    if (asc_get_block_idx() == asc_get_block_num() - 1) asc_copy_ub2gm_align_sync(out + 64 * 6, a, 12);
}

__simd_vf__ void compute(__ubuf__ float* in, __ubuf__ float* out)
{
    uint32_t left = 60;
    vector_bool mask = asc_update_mask_b32(left), is_small, is_less;
    vector_float a, b, c;
    asc_loadalign(a, in);
    asc_load(b, in + asc_get_vf_len() / sizeof(float));
    asc_add(c, a, b, mask);
    asc_mul_scalar(c, c, 2.0F, mask);
    asc_store(out, c);
    asc_lt_scalar(is_small, a, 40, mask);
    asc_gt(is_less, a, b, mask);
    asc_and(is_small, is_small, is_less, mask);
    asc_duplicate_scalar(b, -1.0F);
    asc_select(c, a, b, is_small);
    asc_storealign(out + 64, c, mask);
}

extern "C" __global__ __aicore__ void in_registers(__gm__ float* in, __gm__ float* out, bool is_ordered)
{
    __ubuf__ float both[128], rows[128];
    asc_lock(PIPE_MTE2, 1);
    asc_copy_gm2ub_align(both, in, 2, 256, 0, 0, false, asc_load_l2_cache_mode::NOTALLOC_KEEP, 256, 256);
    asc_unlock(PIPE_MTE2, 1);
    asc_lock(PIPE_V, 1);
    asc_vf_call<compute>(both, rows);
    asc_unlock(PIPE_V, 1);
    asc_lock(PIPE_MTE3, is_ordered);
    asc_copy_ub2gm(out, rows, 4 * 124);
    asc_unlock(PIPE_MTE3, is_ordered);
}

extern "C" __global__ __aicore__ void through_the_cache(__gm__ float* in, __gm__ float* out, bool is_ordered)
{
    __gm__ int32_t* words = reinterpret_cast<__gm__ int32_t*>(out);
    asc_datacache_preload(reinterpret_cast<__gm__ uint64_t*>(words), 256);
    asc_store_dev(words + 64, 7), asc_sync();
    if (is_ordered) asc_dcci_single(words + 64);
    out[0] = words[64], asc_dcci_entire_out(), asc_dcci_entire_all();
}
