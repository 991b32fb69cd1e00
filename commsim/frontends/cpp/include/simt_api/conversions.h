// A thread's conversions. The end of each name says how it rounds: to nearest with ties to even (rn) or away from
// zero (rna), towards zero (rz), down (rd), up (ru), or to an odd last bit (ro).
#pragma once

#include <limits>

#include "../commsim/prelude.h"

namespace commsim {

enum class Rounding { rn, rna, rz, rd, ru, ro };
using Exact = long double; // holds every 64-bit integer

COMMSIM_UNWATCHED inline Exact whole(Exact value, Rounding rounding)
{
    const Exact cut = __builtin_truncl(value);
    switch (rounding) {
    case Rounding::rn: return __builtin_rintl(value);
    case Rounding::rna: return __builtin_roundl(value);
    case Rounding::rd: return __builtin_floorl(value);
    case Rounding::ru: return __builtin_ceill(value);
    case Rounding::ro: return cut == value || __builtin_fmodl(cut, 2) ? cut : cut + (value < 0 ? -1 : 1);
    default: return cut;
    }
}

// To a float with so many stored bits of mantissa. No exponent is too large here.
COMMSIM_UNWATCHED inline Exact to_digits(Exact value, Rounding rounding, int digits, int least_exponent)
{
    if (!value || !__builtin_isfinite(value)) return value;
    const int exponent = __builtin_ilogbl(value);
    const int unit = (exponent < least_exponent ? least_exponent : exponent) - digits;
    return __builtin_ldexpl(whole(__builtin_ldexpl(value, -unit), rounding), unit);
}

// NaN gives 0, and a value out of range gives the nearest one.
template <typename Integer>
Integer to_integer(float value, Rounding rounding)
{
    constexpr Exact LEAST = std::numeric_limits<Integer>::min(), MOST = std::numeric_limits<Integer>::max();
    const Exact result = whole(value, rounding);
    return result != result ? 0 : result < LEAST ? LEAST : result > MOST ? MOST : result;
}

// Whether a result saturates. Only with bit 60 of CTRL cleared does the name of a call count, and else bit 48.
enum class Saturation { BY_CTRL, NOT_NAMED, NAMED };

template <typename Narrow>
Narrow to_16_bits(Exact value, Rounding rounding, Saturation saturation)
{
    constexpr bool IS_HALF = std::is_same_v<Narrow, half>;
    constexpr Exact MOST = IS_HALF ? 0x1.ffcp15 : 0x1.fep127;
    const Exact result = to_digits(value, rounding, IS_HALF ? 10 : 7, IS_HALF ? -14 : -126);
    if (result >= -MOST && result <= MOST) return result;
    const uint64_t ctrl = get_ctrl();
    const bool by_ctrl = saturation == Saturation::BY_CTRL || ctrl >> 60 & 1;
    if (by_ctrl ? ctrl >> 48 & 1 : saturation == Saturation::NOT_NAMED) return result * __builtin_infl();
    return result != result ? 0 : result < 0 ? -MOST : MOST;
}

} // namespace commsim

#define COMMSIM_EACH_ROUNDING(define, ...)                                                                    \
    define(rn, __VA_ARGS__) define(rna, __VA_ARGS__) define(rz, __VA_ARGS__) define(rd, __VA_ARGS__)          \
    define(ru, __VA_ARGS__)

#define COMMSIM_WITH_INTEGER(mode, name, Integer)                                                             \
    inline Integer __float2##name##_##mode(float x)                                                           \
    {                                                                                                         \
        return commsim::to_integer<Integer>(x, commsim::Rounding::mode);                                      \
    }                                                                                                         \
    inline float __##name##2float_##mode(Integer x) { return commsim::to_digits(x, commsim::Rounding::mode, 23, 0); }
COMMSIM_EACH_ROUNDING(COMMSIM_WITH_INTEGER, int, int)
COMMSIM_EACH_ROUNDING(COMMSIM_WITH_INTEGER, uint, unsigned)
COMMSIM_EACH_ROUNDING(COMMSIM_WITH_INTEGER, ll, long long)
COMMSIM_EACH_ROUNDING(COMMSIM_WITH_INTEGER, ull, unsigned long long)
#undef COMMSIM_WITH_INTEGER

#define COMMSIM_WHOLE(mode, ...) \
    inline float __float2float_##mode(float x) { return commsim::whole(x, commsim::Rounding::mode); }
COMMSIM_EACH_ROUNDING(COMMSIM_WHOLE)
#undef COMMSIM_WHOLE

inline int32_t __float_as_int(float x) { return __builtin_bit_cast(int32_t, x); }
inline uint32_t __float_as_uint(float x) { return __builtin_bit_cast(uint32_t, x); }
inline float __int_as_float(int32_t x) { return __builtin_bit_cast(float, x); }
inline float __uint_as_float(uint32_t x) { return __builtin_bit_cast(float, x); }
