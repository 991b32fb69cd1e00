// Conversions on the scalar unit.
#pragma once

#include "kernel.h"

namespace AscendC {

enum class RoundMode : uint8_t {
    CAST_NONE, CAST_RINT, CAST_FLOOR, CAST_CEIL, CAST_ROUND, CAST_TRUNC, CAST_ODD, CAST_HYBRID, UNKNOWN = CAST_NONE,
};

template <typename T>
float ToFloat(const T& value)
{
    if constexpr (commsim::SMALL_KIND<T> < 0) return value;
    else return GetScalarBitcodeValue<uint32_t, float>(commsim::engine::small_number(commsim::TYPE<T>,
        commsim::bits_of(value)));
}

inline bfloat16_t ToBfloat16(float value) { return value; }
inline bfloat16_t Cast(const float& value) { return value; }

template <typename T, typename U = float>
std::enable_if_t<!std::is_arithmetic_v<T>, U> Cast(T value) { return ToFloat(value); }

// From float, to half by CAST_ODD, or to int32_t.
template <typename T, typename U, RoundMode mode>
U Cast(T value)
{
    using Mode = RoundMode;
    if constexpr (std::is_same_v<U, half>) {
        commsim::require(mode == Mode::CAST_ODD, "no-such-scalar-cast");
        half result = value;
        if (Std::abs<float>(result) > Std::abs(value)) result.bits--;
        if (Std::abs<float>(result) < Std::abs(value)) result.bits |= 1;
        return result;
    } else {
        static_assert(std::is_same_v<U, int32_t>, "the scalar Cast gives half or int32_t");
        commsim::require(mode >= Mode::CAST_RINT && mode <= Mode::CAST_ROUND, "no-such-scalar-cast");
        const double whole = mode == Mode::CAST_RINT ? __builtin_rint(value)
            : mode == Mode::CAST_FLOOR ? __builtin_floor(value)
            : mode == Mode::CAST_CEIL ? __builtin_ceil(value) : __builtin_round(value);
        return value != value ? 0 : Std::max<double>(INT32_MIN, Std::min<double>(whole, INT32_MAX));
    }
}

template <typename T, typename U, RoundMode mode>
U ScalarCast(T value) { return Cast<T, U, mode>(value); }

} // namespace AscendC
