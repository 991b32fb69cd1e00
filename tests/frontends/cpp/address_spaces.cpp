#include "kernel_operator.h"

using UbBytes = __ubuf__ uint8_t*;

namespace library {

template <typename T, int scale = 1>
__aicore__ inline int kind(__gm__ T* at, int32_t extra = 0);
template <typename U, int factor = 1>
__aicore__ inline int kind(__ubuf__ U* at, int extra = 0);

template <typename T, int scale>
__aicore__ inline int kind(__gm__ T*, int32_t extra) { return scale * 100 + extra; }
template <typename U, int factor>
__aicore__ inline int kind(__ubuf__ U* at, const int extra) { return factor * 200 + extra; }

#define COPIES(T)                                                                    \
    inline [aicore] int copy(__gm__ T* to, __gm__ T* from) { return *to = *from, 1; }  \
    inline [aicore] int copy(__ubuf__ T* to, __gm__ T* from) { return *to = *from, 2; } \
    inline [aicore] int copy(__gm__ T* to, __ubuf__ T* from) { return *to = *from, 3; }
COPIES(int32_t)
COPIES(float)

inline int bytes(GM_ADDR at) { return 4; }
inline int bytes(UbBytes at) { return 5; }

} // namespace library

template <typename T>
class Reader {
public:
    int Read(const T& own) const { return 6; }
    int Read(const __gm__ T& shared) const;
};

template <typename T>
int Reader<T>::Read(const __gm__ T& shared) const { return 7; }

extern "C" __global__ [aicore] void choose(__gm__ int32_t* out)
{
    using namespace library;
    __ubuf__ int32_t* ub = (__ubuf__ int32_t*)get_imm(0);
    int32_t own = 0, aicore = 1;
    out[0] = kind(out);
    out[aicore] = kind<int32_t, 3>(ub, 9);
    out[2] = copy(out + 10, out);
    out[3] = copy(ub, out);
    out[4] = copy(out + 11, ub);
    out[5] = bytes((GM_ADDR)out);
    out[6] = bytes((UbBytes)ub + 64);
    out[7] = Reader<int32_t>().Read(own);
    out[8] = Reader<int32_t>().Read(out[0]);
}

extern "C" __global__ __aicore__ void overrun(__gm__ int32_t* out)
{
    library::copy(out + 12, out);
}
