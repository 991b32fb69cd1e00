// An entry for the vendor's two matmul kernels, which the test supplies.
#include "fft_matmul.h"

template <bool trans_b, bool trans_c, typename... Arguments>
void multiply(bool split_k, Arguments... arguments)
{
    split_k ? fft_matmul_split_k_kernel<false, trans_b, trans_c>(arguments...)
            : fft_matmul_split_n_kernel<false, trans_b, trans_c>(arguments...);
}

extern "C" __global__ __aicore__ void matmul(__gm__ float* a, __gm__ float* b, __gm__ float* c, bool split_k,
                                             bool panel, bool trans_b, bool trans_c, int64_t batch, int64_t m,
                                             int64_t n, int64_t k, int64_t lda, int64_t ldb, int64_t ldc, int tile_m,
                                             int tile_n, int tile_k)
{
    const auto run = [&](auto... arguments) {
        if (trans_c) multiply<true, true>(split_k, arguments...);
        else if (trans_b) multiply<true, false>(split_k, arguments...);
        else multiply<false, false>(split_k, arguments...);
    };
    run(panel, a, b, c, nullptr, nullptr, nullptr, batch, m, n, k, lda, ldb, ldc, tile_m, tile_n, tile_k, 0, 1);
}
