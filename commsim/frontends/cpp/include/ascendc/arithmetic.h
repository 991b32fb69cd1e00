// Arithmetic on the scalar unit, and questions about types.
#pragma once

#include "std_library.h"

namespace commsim {

// Any integer. It takes a conversion to make one, so a kernel's own function of the same name is always preferred.
struct Whole {
    template <typename T>
    constexpr Whole(T number) : value(static_cast<int64_t>(number)) {}

    int64_t value;
};

template <size_t bytes>
using Unsigned = std::conditional_t<
    bytes == 1, uint8_t, std::conditional_t<bytes == 2, uint16_t, std::conditional_t<bytes == 4, uint32_t, uint64_t>>>;

template <typename T>
constexpr uint64_t bits_of(T value) { return __builtin_bit_cast(Unsigned<sizeof(T)>, value); }

// A word whose ones stand where `word` has `bit`.
template <int bit>
constexpr uint64_t places_of(uint64_t word)
{
    static_assert(bit == 0 || bit == 1, "a bit is 0 or 1");
    return bit ? word : ~word;
}

} // namespace commsim

namespace AscendC {

constexpr uint32_t DivCeil(commsim::Whole a, commsim::Whole b) { return (a.value + b.value - 1) / b.value; }
constexpr uint32_t Ceil(commsim::Whole a, commsim::Whole b) { return DivCeil(a, b); }
constexpr int32_t CeilDivision(commsim::Whole a, commsim::Whole b) { return b.value ? DivCeil(a, b) : 0; }
constexpr uint32_t AlignUp(commsim::Whole a, commsim::Whole b) { return DivCeil(a, b) * b.value; }

template <int bit>
int64_t ScalarGetCountOfValue(uint64_t word) { return __builtin_popcountll(commsim::places_of<bit>(word)); }

// The lowest place that holds `bit`, or -1.
template <int bit>
int64_t ScalarGetSFFValue(uint64_t word)
{
    const uint64_t places = commsim::places_of<bit>(word);
    return places ? __builtin_ctzll(places) : -1;
}

template <int bit>
int64_t GetSFFValue(uint64_t word) { return ScalarGetSFFValue<bit>(word); }

inline int64_t ScalarCountLeadingZero(uint64_t word) { return word ? __builtin_clzll(word) : 64; }
inline int64_t CountLeadingZero(uint64_t word) { return ScalarCountLeadingZero(word); }

template <int bit>
int64_t GetBitCount(uint64_t word) { return ScalarGetCountOfValue<bit>(word); }

inline int64_t CountBitsCntSameAsSignBit(int64_t word)
{
    return word == 0 || word == -1 ? -1 : __builtin_clrsbll(word);
}

// For a division by a constant as a multiplication, after Granlund and Montgomery.
template <typename T>
void GetUintDivMagicAndShift(T& magic, T& shift, T divisor)
{
    using Wide = unsigned __int128;
    shift = 64 - CountLeadingZero(divisor - 1);
    magic = (((Wide(1) << shift) - divisor) << 8 * sizeof(T)) / divisor + 1;
}

template <typename T>
struct NumericLimits {
    static constexpr bool IS_WHOLE = std::is_integral_v<T>;
    static constexpr uint64_t SIGN = 1ULL << (8 * sizeof(T) - 1), ALL = 2 * SIGN - 1;
    static constexpr uint64_t ONE = 1 << (std::is_same_v<T, half> ? 10 : sizeof(T) == 2 ? 7 : 23); // of the exponent
    static constexpr uint64_t INFINITE = SIGN - ONE;

    static constexpr T Max() { return Of(IS_WHOLE ? (std::is_signed_v<T> ? SIGN - 1 : ALL) : INFINITE - 1); }
    static constexpr T Lowest() { return Of(IS_WHOLE ? SIGN * std::is_signed_v<T> : SIGN | (INFINITE - 1)); }
    static constexpr T Min() { return IS_WHOLE ? Lowest() : Of(ONE); }
    static constexpr T Infinity() { return Of(INFINITE); }
    static constexpr T NegativeInfinity() { return Of(SIGN | INFINITE); }
    static constexpr T QuietNaN() { return Of(INFINITE | ONE >> 1); }
    static constexpr T SignalingNaN() { return Of(INFINITE | ONE >> 2); }
    static constexpr T DeNormMin() { return Of(1); }

#define COMMSIM_FILL(Name)     \
    template <typename Tensor> \
    static void Name(const Tensor& dst, uint32_t count) { Duplicate(dst, Name(), count); }
    COMMSIM_FILL(Max) COMMSIM_FILL(Lowest) COMMSIM_FILL(Min) COMMSIM_FILL(Infinity) COMMSIM_FILL(NegativeInfinity)
    COMMSIM_FILL(QuietNaN) COMMSIM_FILL(SignalingNaN) COMMSIM_FILL(DeNormMin)
#undef COMMSIM_FILL

private:
    static constexpr T Of(uint64_t bits)
    {
        return __builtin_bit_cast(T, static_cast<commsim::Unsigned<sizeof(T)>>(bits));
    }
};

template <typename From, typename To>
constexpr To GetScalarBitcodeValue(From value)
{
    return __builtin_bit_cast(To, static_cast<commsim::Unsigned<sizeof(To)>>(commsim::bits_of(value)));
}

template <typename T, typename U>
using IsSameType = std::is_same<T, U>;

template <bool condition, typename T, typename U>
using Conditional = std::conditional<condition, T, U>;

template <typename T, typename... Choices>
constexpr bool SupportType() { return (std::is_same_v<T, Choices> || ...); }

template <typename T, int... sizes>
constexpr bool SupportBytes() { return ((sizeof(T) == sizes) || ...); }

} // namespace AscendC
