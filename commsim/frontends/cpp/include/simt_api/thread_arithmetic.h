// What a SIMT thread computes on its own registers. The C library has the common functions of floats.
#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "../commsim/numbers.h"

template <typename T>
int __popc(T value) { return __builtin_popcountll(static_cast<std::make_unsigned_t<T>>(value)); }
template <typename T>
int __ffs(T value) { return __builtin_ffsll(value); }

template <typename T>
int __clz(T value)
{
    constexpr int BITS = 8 * sizeof(T);
    return value ? __builtin_clzll(static_cast<std::make_unsigned_t<T>>(value)) - (64 - BITS) : BITS;
}

template <typename T>
T __brev(T value)
{
    T reversed = 0;
    for (unsigned bit = 0; bit < 8 * sizeof(T); bit++) reversed = reversed << 1 | (value >> bit & 1);
    return reversed;
}

inline int32_t __mulhi(int32_t x, int32_t y) { return int64_t{x} * y >> 32; }
inline uint32_t __umulhi(uint32_t x, uint32_t y) { return uint64_t{x} * y >> 32; }
inline int64_t __mul64hi(int64_t x, int64_t y) { return static_cast<__int128>(x) * y >> 64; }
inline uint64_t __umul64hi(uint64_t x, uint64_t y) { return static_cast<unsigned __int128>(x) * y >> 64; }
inline int64_t __mul_i32toi64(int32_t x, int32_t y) { return int64_t{x} * y; }
inline uint32_t __umul24(uint32_t x, uint32_t y) { return (x & 0xFFFFFF) * (y & 0xFFFFFF); }
inline uint32_t __sad(int32_t x, int32_t y, uint32_t z) { return z + (x < y ? 0U + y - x : 0U + x - y); }
inline uint32_t __usad(uint32_t x, uint32_t y, uint32_t z) { return z + (x < y ? y - x : x - y); }

// Means, rounded up where the name has an `r`.
inline int32_t __rhadd(int32_t x, int32_t y) { return (int64_t{x} + y + 1) >> 1; }
inline uint32_t __uhadd(uint32_t x, uint32_t y) { return (uint64_t{x} + y) >> 1; }
inline uint32_t __urhadd(uint32_t x, uint32_t y) { return (uint64_t{x} + y + 1) >> 1; }

// Each hexadecimal digit of `choice` names one of the eight bytes.
inline uint32_t __byte_perm(uint32_t low, uint32_t high, uint32_t choice)
{
    const auto byte = [=](int i) { return ((uint64_t{high} << 32 | low) >> 8 * (choice >> 4 * i & 7) & 0xFF) << 8 * i; };
    return byte(0) | byte(1) | byte(2) | byte(3);
}

inline float __saturatef(float x) { return x > 0 ? x < 1 ? x : 1 : 0; }
inline float __fdividef(float x, float y) { return x / y; }

COMMSIM_GIVES_WAY unsigned umin(unsigned x, unsigned y) { return x < y ? x : y; }
COMMSIM_GIVES_WAY unsigned umax(unsigned x, unsigned y) { return x < y ? y : x; }
COMMSIM_GIVES_WAY long long llmin(long long x, long long y) { return x < y ? x : y; }
COMMSIM_GIVES_WAY long long llmax(long long x, long long y) { return x < y ? y : x; }
COMMSIM_GIVES_WAY unsigned long long ullmin(unsigned long long x, unsigned long long y) { return x < y ? x : y; }
COMMSIM_GIVES_WAY unsigned long long ullmax(unsigned long long x, unsigned long long y) { return x < y ? y : x; }

COMMSIM_GIVES_WAY float fdividef(float x, float y) { return x / y; }
COMMSIM_GIVES_WAY float rsqrtf(float x) { return 1 / sqrtf(x); }
COMMSIM_GIVES_WAY float rcbrtf(float x) { return 1 / cbrtf(x); }
COMMSIM_GIVES_WAY float rhypotf(float x, float y) { return 1 / hypotf(x, y); }
COMMSIM_GIVES_WAY float norm3df(float x, float y, float z) { return hypot(hypot(x + 0.0, y), z); }
COMMSIM_GIVES_WAY float norm4df(float x, float y, float z, float w) { return hypot(hypot(x + 0.0, y), hypot(z + 0.0, w)); }
COMMSIM_GIVES_WAY float rnorm3df(float x, float y, float z) { return 1 / norm3df(x, y, z); }
COMMSIM_GIVES_WAY float rnorm4df(float x, float y, float z, float w) { return 1 / norm4df(x, y, z, w); }
COMMSIM_GIVES_WAY float normcdff(float x) { return erfc(-x * M_SQRT1_2) / 2; }
COMMSIM_GIVES_WAY float sinpif(float x) { return x - rintf(x) == 0 ? copysignf(0, x) : sin(M_PI * fmodf(x, 2)); }
COMMSIM_GIVES_WAY float cospif(float x) { return fabsf(x - rintf(x)) == 0.5F ? 0 : cos(M_PI * fmodf(x, 2)); }
COMMSIM_GIVES_WAY float tanpif(float x) { return sinpif(x) / cospif(x); }
COMMSIM_GIVES_WAY void sincospif(float x, float* sine, float* cosine) { *sine = sinpif(x), *cosine = cospif(x); }

constexpr float ASCRT_ZERO_F = 0, ASCRT_NEG_ZERO_F = -0.0F, ASCRT_ONE_F = 1, ASCRT_THIRD_F = 1.0 / 3;
constexpr float ASCRT_INF_F = __builtin_inff(), ASCRT_NAN_F = __builtin_bit_cast(float, 0x7FFFFFFF);
constexpr float ASCRT_MIN_DENORM_F = 0x1p-149, ASCRT_MAX_NORMAL_F = 0x1.fffffep127, ASCRT_NORM_HUGE_F = 0x1.fffffep127;
constexpr float ASCRT_PI_F = M_PI, ASCRT_PIO2_F = M_PI / 2, ASCRT_PIO4_F = M_PI / 4, ASCRT_3PIO4_F = M_PI * 0.75;
constexpr float ASCRT_2_OVER_PI_F = M_2_PI, ASCRT_SQRT_2_OVER_PI_F = M_2_SQRTPI * M_SQRT1_2;
constexpr float ASCRT_SQRT_HALF_F = M_SQRT1_2, ASCRT_SQRT_TWO_F = M_SQRT2, ASCRT_LN2_F = M_LN2, ASCRT_LNT_F = M_LN10;
constexpr float ASCRT_L2E_F = M_LOG2E, ASCRT_L2T_F = M_LN10 / M_LN2, ASCRT_LGE_F = M_LOG10E, ASCRT_LG2_F = M_LN2 / M_LN10;
constexpr float ASCRT_TWO_TO_23_F = 0x1p23, ASCRT_TWO_TO_24_F = 0x1p24, ASCRT_TWO_TO_31_F = 0x1p31;
constexpr float ASCRT_TWO_TO_32_F = 0x1p32, ASCRT_TWO_TO_126_F = 0x1p126, ASCRT_TWO_TO_M126_F = 0x1p-126;
