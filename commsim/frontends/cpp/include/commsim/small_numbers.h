// The element types of 8 and 4 bits. The scalar unit can only move them, and read them as floats.
#pragma once

#include "numbers.h"

namespace commsim {

// `kind` is its place in SMALL_TYPES of isa/small_types.py. The last three are pairs.
template <int kind>
struct Small {
    uint8_t data;
};

// One signed integer of 4 bits. A tensor of them counts such halves.
struct Nibble {
    Nibble() = default;
    constexpr Nibble(int value) : storage(value & 15) {}
    constexpr operator int() const { return (storage ^ 8) - 8; }

    uint8_t storage;
};

template <typename T>
inline constexpr int SMALL_KIND = -1;
template <int kind>
inline constexpr int SMALL_KIND<Small<kind>> = kind;
template <>
inline constexpr int SMALL_KIND<Nibble> = 6;

} // namespace commsim

using fp8_e4m3fn_t = commsim::Small<0>;
using fp8_e5m2_t = commsim::Small<1>;
using fp8_e8m0_t = commsim::Small<2>;
using hifloat8_t = commsim::Small<3>;
using fp4x2_e2m1_t = commsim::Small<4>;
using fp4x2_e1m2_t = commsim::Small<5>;
using int4x2_t = commsim::Small<6>;
using float8_e4m3_t = fp8_e4m3fn_t;
using float8_e5m2_t = fp8_e5m2_t;
using float8_e8m0_t = fp8_e8m0_t;
using float4_e2m1x2_t = fp4x2_e2m1_t;
using float4_e1m2x2_t = fp4x2_e1m2_t;
