// What a thread computes on `half` and `bfloat16_t`, and on pairs of them.
#pragma once

#include "asc_simt.h"

namespace commsim {

// One rounding. A product at a tie must not hide an addend that is too small for a double's sum.
COMMSIM_UNWATCHED inline double fused(double x, double y, double z)
{
    const double product = x * y, sum = product + z;
    return sum == product && z && __builtin_isfinite(sum) ? __builtin_nextafter(sum, z * __builtin_inf()) : sum;
}

} // namespace commsim

#define COMMSIM_HALF commsim::Float16<M>
#define COMMSIM_PAIR commsim::Pair<COMMSIM_HALF>

#define COMMSIM_UNARY(name, pair_name, result)                                                                \
    template <int M>                                                                                          \
    COMMSIM_HALF name(COMMSIM_HALF x) { return result; }                                                      \
    template <int M>                                                                                          \
    COMMSIM_PAIR pair_name(COMMSIM_PAIR x) { return {name(x.x), name(x.y)}; }
COMMSIM_UNARY(__habs, __habsx2, fabsf(x))
COMMSIM_UNARY(__hneg, __hnegx2, -x)
COMMSIM_UNARY(hrcp, h2rcp, 1 / static_cast<float>(x))
#define COMMSIM_AS_FLOAT(name) COMMSIM_UNARY(h##name, h2##name, name##f(x))
COMMSIM_AS_FLOAT(cos) COMMSIM_AS_FLOAT(sin) COMMSIM_AS_FLOAT(tanh) COMMSIM_AS_FLOAT(sqrt) COMMSIM_AS_FLOAT(rsqrt)
COMMSIM_AS_FLOAT(exp) COMMSIM_AS_FLOAT(exp2) COMMSIM_AS_FLOAT(exp10)
COMMSIM_AS_FLOAT(log) COMMSIM_AS_FLOAT(log2) COMMSIM_AS_FLOAT(log10)
COMMSIM_AS_FLOAT(floor) COMMSIM_AS_FLOAT(ceil) COMMSIM_AS_FLOAT(rint) COMMSIM_AS_FLOAT(trunc)
#undef COMMSIM_AS_FLOAT
#undef COMMSIM_UNARY

template <int M>
bool __hisnan(COMMSIM_HALF x) { return x != x; }
template <int M>
bool __hisinf(COMMSIM_HALF x) { return fabsf(x) == ASCRT_INF_F; }
template <int M>
COMMSIM_PAIR __isnanx2(COMMSIM_PAIR x) { return {__hisnan(x.x), __hisnan(x.y)}; }

#define COMMSIM_BINARY(name, pair_name, result)                                                               \
    template <int M>                                                                                          \
    COMMSIM_HALF name(COMMSIM_HALF x, COMMSIM_HALF y) { return result; }                                      \
    template <int M>                                                                                          \
    COMMSIM_PAIR pair_name(COMMSIM_PAIR x, COMMSIM_PAIR y) { return {name(x.x, y.x), name(x.y, y.y)}; }
COMMSIM_BINARY(__hadd, __haddx2, x + y)
COMMSIM_BINARY(__hsub, __hsubx2, x - y)
COMMSIM_BINARY(__hmul, __hmulx2, x * y)
COMMSIM_BINARY(__hdiv, __hdivx2, x / y)
// -0 counts as less than +0.
COMMSIM_BINARY(__hmax_nan, __hmaxx2_nan, x != x || x > y || (x == y && x.bits < y.bits) ? x : y)
COMMSIM_BINARY(__hmin_nan, __hminx2_nan, x != x || x < y || (x == y && x.bits > y.bits) ? x : y)
COMMSIM_BINARY(__hmax, __hmaxx2, x != x ? y : y != y ? x : __hmax_nan(x, y))
COMMSIM_BINARY(__hmin, __hminx2, x != x ? y : y != y ? x : __hmin_nan(x, y))
#undef COMMSIM_BINARY

#define COMMSIM_TERNARY(name, pair_name, result)                                                              \
    template <int M>                                                                                          \
    COMMSIM_HALF name(COMMSIM_HALF x, COMMSIM_HALF y, COMMSIM_HALF z) { return result; }                      \
    template <int M>                                                                                          \
    COMMSIM_PAIR pair_name(COMMSIM_PAIR x, COMMSIM_PAIR y, COMMSIM_PAIR z)                                    \
    {                                                                                                         \
        return {name(x.x, y.x, z.x), name(x.y, y.y, z.y)};                                                    \
    }
COMMSIM_TERNARY(__hfma, __hfmax2, commsim::fused(x, y, z))
COMMSIM_TERNARY(__hfma_relu, __hfmax2_relu, __hmax_nan(__hfma(x, y, z), COMMSIM_HALF(0)))
#undef COMMSIM_TERNARY

// x * y + z, for complex numbers.
template <int M>
COMMSIM_PAIR __hcmadd(COMMSIM_PAIR x, COMMSIM_PAIR y, COMMSIM_PAIR z)
{
    return {__hfma(-x.y, y.y, __hfma(x.x, y.x, z.x)), __hfma(x.y, y.x, __hfma(x.x, y.y, z.y))};
}

// Each comparison is false for NaN, and its form with `u` is true. A pair gives 1.0 and 0.0, a mask, or whether both hold.
#define COMMSIM_COMPARISON(name, result)                                                                      \
    template <int M>                                                                                          \
    bool __h##name(COMMSIM_HALF x, COMMSIM_HALF y) { return result; }                                         \
    template <int M>                                                                                          \
    COMMSIM_PAIR __h##name##x2(COMMSIM_PAIR x, COMMSIM_PAIR y) { return {__h##name(x.x, y.x), __h##name(x.y, y.y)}; } \
    template <int M>                                                                                          \
    unsigned __h##name##x2_mask(COMMSIM_PAIR x, COMMSIM_PAIR y)                                               \
    {                                                                                                         \
        return __h##name(x.x, y.x) * 0xFFFFU | __h##name(x.y, y.y) * 0xFFFF0000U;                             \
    }                                                                                                         \
    template <int M>                                                                                          \
    bool __hb##name##x2(COMMSIM_PAIR x, COMMSIM_PAIR y) { return __h##name(x.x, y.x) && __h##name(x.y, y.y); }
#define COMMSIM_COMPARISONS(name, result) \
    COMMSIM_COMPARISON(name, result) COMMSIM_COMPARISON(name##u, x != x || y != y || result)
COMMSIM_COMPARISONS(eq, x == y) COMMSIM_COMPARISONS(ne, x < y || x > y)
COMMSIM_COMPARISONS(lt, x < y) COMMSIM_COMPARISONS(le, x <= y)
COMMSIM_COMPARISONS(gt, x > y) COMMSIM_COMPARISONS(ge, x >= y)
#undef COMMSIM_COMPARISONS
#undef COMMSIM_COMPARISON

template <int M>
float __low2float(COMMSIM_PAIR x) { return x.x; }
template <int M>
float __high2float(COMMSIM_PAIR x) { return x.y; }
template <int M>
COMMSIM_PAIR __lowhigh2highlow(COMMSIM_PAIR x) { return {x.y, x.x}; }

// A pair's arithmetic is atomic for each half.
#define COMMSIM_ATOMIC(name)                                                                                  \
    template <int M>                                                                                          \
    COMMSIM_PAIR name(COMMSIM_PAIR* address, COMMSIM_PAIR value)                                              \
    {                                                                                                         \
        return {name(&address->x, value.x), name(&address->y, value.y)};                                      \
    }
COMMSIM_ATOMIC(asc_atomic_add)
COMMSIM_ATOMIC(asc_atomic_max)
COMMSIM_ATOMIC(asc_atomic_min)
#undef COMMSIM_ATOMIC
template <int M>
COMMSIM_PAIR asc_atomic_sub(COMMSIM_PAIR* address, COMMSIM_PAIR value) { return asc_atomic_add(address, __hnegx2(value)); }
#undef COMMSIM_PAIR
#undef COMMSIM_HALF

#define COMMSIM_TO(mode, name, From, T, result, saturation)                                                   \
    inline T __##name##_##mode(From x)                                                                        \
    {                                                                                                         \
        return commsim::to_16_bits<T>(result, commsim::Rounding::mode, commsim::Saturation::saturation);      \
    }
#define COMMSIM_NARROWING(mode, name, From, T)                                                                \
    COMMSIM_TO(mode, name, From, T, x, NOT_NAMED)                                                             \
    inline T __##name##_##mode##_sat(From x)                                                                  \
    {                                                                                                         \
        return commsim::to_16_bits<T>(x, commsim::Rounding::mode, commsim::Saturation::NAMED);                \
    }
#define COMMSIM_FROM_FLOATS(mode, name, T)                                                                    \
    COMMSIM_NARROWING(mode, float2##name, float, T)                                                           \
    inline commsim::Pair<T> __float22##name##2_##mode(float2 x)                                               \
    {                                                                                                         \
        return {__float2##name##_##mode(x.x), __float2##name##_##mode(x.y)};                                  \
    }                                                                                                         \
    inline commsim::Pair<T> __float22##name##2_##mode##_sat(float2 x)                                         \
    {                                                                                                         \
        return {__float2##name##_##mode##_sat(x.x), __float2##name##_##mode##_sat(x.y)};                      \
    }
#define COMMSIM_WITH_INTEGER(mode, name, T, integer, Integer)                                                 \
    inline Integer __##name##2##integer##_##mode(T x) { return __float2##integer##_##mode(x); }               \
    COMMSIM_NARROWING(mode, integer##2##name, Integer, T)
#define COMMSIM_ROUNDED(mode, name, T)                                                                        \
    COMMSIM_FROM_FLOATS(mode, name, T)                                                                        \
    COMMSIM_TO(mode, name##2##name, T, T, __float2float_##mode(x), BY_CTRL)                                   \
    COMMSIM_WITH_INTEGER(mode, name, T, int, int)                                                             \
    COMMSIM_WITH_INTEGER(mode, name, T, uint, unsigned)                                                       \
    COMMSIM_WITH_INTEGER(mode, name, T, ll, long long)                                                        \
    COMMSIM_WITH_INTEGER(mode, name, T, ull, unsigned long long)
#define COMMSIM_CONVERSIONS(name, T)                                                                          \
    COMMSIM_EACH_ROUNDING(COMMSIM_ROUNDED, name, T)                                                           \
    inline float __##name##2float(T x) { return x; }                                                          \
    inline T __float2##name(float x) { return __float2##name##_rn(x); }                                       \
    inline T __ushort_as_##name(uint16_t bits) { return commsim::from_bits<T>(bits); }                        \
    inline T __low2##name(commsim::Pair<T> x) { return x.x; }                                                 \
    inline T __high2##name(commsim::Pair<T> x) { return x.y; }                                                \
    inline commsim::Pair<T> make_##name##2(T x, T y) { return {x, y}; }                                       \
    inline commsim::Pair<T> __halves2##name##2(T x, T y) { return {x, y}; }                                   \
    inline commsim::Pair<T> __floats2##name##2_rn(float x, float y) { return __float22##name##2_rn({x, y}); } \
    inline commsim::Pair<T> __low2##name##2(commsim::Pair<T> x) { return {x.x, x.x}; }                        \
    inline commsim::Pair<T> __high2##name##2(commsim::Pair<T> x) { return {x.y, x.y}; }                       \
    inline commsim::Pair<T> __lows2##name##2(commsim::Pair<T> x, commsim::Pair<T> y) { return {x.x, y.x}; }   \
    inline commsim::Pair<T> __highs2##name##2(commsim::Pair<T> x, commsim::Pair<T> y) { return {x.y, y.y}; }
COMMSIM_CONVERSIONS(half, half)
COMMSIM_CONVERSIONS(bfloat16, bfloat16_t)
COMMSIM_FROM_FLOATS(ro, half, half)
COMMSIM_EACH_ROUNDING(COMMSIM_NARROWING, bfloat162half, bfloat16_t, half)
COMMSIM_EACH_ROUNDING(COMMSIM_TO, half2bfloat16, half, bfloat16_t, x, BY_CTRL)
#undef COMMSIM_CONVERSIONS
#undef COMMSIM_ROUNDED
#undef COMMSIM_WITH_INTEGER
#undef COMMSIM_FROM_FLOATS
#undef COMMSIM_NARROWING
#undef COMMSIM_TO

inline bfloat16x2_t __float2bfloat162_rn(float x) { return __floats2bfloat162_rn(x, x); }
inline bfloat16x2_t __bfloat162bfloat162(bfloat16_t x) { return {x, x}; }
inline float2 __bfloat1622float2(bfloat16x2_t x) { return {x.x, x.y}; }

constexpr half ASCRT_ZERO_FP16 = 0, ASCRT_NEG_ZERO_FP16 = -0.0, ASCRT_ONE_FP16 = 1, ASCRT_INF_FP16 = ASCRT_INF_F;
constexpr half ASCRT_MIN_DENORM_FP16 = 0x1p-24, ASCRT_MAX_NORMAL_FP16 = 0x1.ffcp15;
constexpr half ASCRT_NAN_FP16 = __builtin_bit_cast(half, uint16_t{0x7FFF});
constexpr bfloat16_t ASCRT_ZERO_BF16 = 0, ASCRT_NEG_ZERO_BF16 = -0.0, ASCRT_ONE_BF16 = 1, ASCRT_INF_BF16 = ASCRT_INF_F;
constexpr bfloat16_t ASCRT_MIN_DENORM_BF16 = 0x1p-133, ASCRT_MAX_NORMAL_BF16 = 0x1.fep127;
constexpr bfloat16_t ASCRT_NAN_BF16 = __builtin_bit_cast(bfloat16_t, uint16_t{0x7FFF});
