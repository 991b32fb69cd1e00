// Arithmetic on the scalar unit, and questions about types.
#pragma once

#include "commsim/prelude.h"

namespace commsim {

// Any integer. It takes a conversion to make one, so a kernel's own function of the same name is always preferred.
struct Whole {
    template <typename T>
    constexpr Whole(T number) : value(static_cast<int64_t>(number)) {}

    int64_t value;
};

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

template <typename T, typename U>
using IsSameType = std::is_same<T, U>;

template <bool condition, typename T, typename U>
using Conditional = std::conditional<condition, T, U>;

template <typename T, typename... Choices>
constexpr bool SupportType() { return (std::is_same_v<T, Choices> || ...); }

namespace Std {

using std::conditional, std::conditional_t, std::enable_if, std::enable_if_t, std::is_same, std::is_same_v;

template <typename T, typename U>
using IsSame = std::is_same<T, U>;

template <typename T>
constexpr T min(T a, T b) { return b < a ? b : a; }
template <typename T>
constexpr T max(T a, T b) { return a < b ? b : a; }

} // namespace Std
} // namespace AscendC
