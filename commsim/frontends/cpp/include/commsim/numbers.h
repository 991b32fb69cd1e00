// The 16-bit floating-point types. Arithmetic is done in float, and rounded to nearest, ties to even.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

// For code that touches only the kernel's own variables, and so needs neither hooks nor a place in a call stack.
#define COMMSIM_UNWATCHED __attribute__((no_sanitize("thread", "undefined"), no_sanitize_coverage))
// Before a function, so that the user or the C library may have one of the same name and type, which is then called.
#define COMMSIM_GIVES_WAY template <typename = void>

namespace commsim {

// A binary format with a sign, and Mantissa stored bits of the remaining 15.
template <int Mantissa>
class Float16 {
public:
    Float16() = default;
    template <typename T, std::enable_if_t<std::is_arithmetic_v<T>, int> = 0>
    constexpr Float16(T value) : bits(round(static_cast<double>(value))) {}
    template <int Other>
    constexpr explicit Float16(const Float16<Other>& other) : Float16(static_cast<float>(other)) {}

    // Templates, so that the type stays trivially copyable, as a member of a union must be.
    template <typename = void>
    Float16(const volatile Float16& other) : bits(other.bits) {}
    template <typename = void>
    void operator=(Float16 other) volatile { bits = other.bits; }

    constexpr operator float() const { return widen(bits); }
    operator float() const volatile { return widen(bits); }
    constexpr Float16 operator-() const { return -static_cast<float>(*this); }

    uint16_t bits;

private:
    static constexpr int BIAS = (1 << (14 - Mantissa)) - 1;
    static constexpr uint16_t INFINITE = 0x7FFF >> Mantissa << Mantissa;

    COMMSIM_UNWATCHED static constexpr uint16_t round(double value)
    {
        const uint64_t wide = __builtin_bit_cast(uint64_t, value), sign = wide >> 63 << 15;
        if (value != value) return sign | INFINITE | 1 << (Mantissa - 1);
        const int exponent = static_cast<int>(wide >> 52 & 0x7FF) - 1023 + BIAS;
        const int dropped = 52 - Mantissa + (exponent < 1 ? 1 - exponent : 0);
        if (dropped > 53) return sign;
        const uint64_t digits = (wide & ((1ULL << 52) - 1)) | 1ULL << 52;
        const uint64_t kept = (digits + (1ULL << (dropped - 1)) - 1 + (digits >> dropped & 1)) >> dropped;
        const uint64_t size = kept + (exponent < 1 ? 0 : static_cast<uint64_t>(exponent - 1) << Mantissa);
        return sign | (size < INFINITE ? size : INFINITE);
    }

    COMMSIM_UNWATCHED static constexpr float widen(uint16_t narrow)
    {
        const int exponent = (narrow & 0x7FFF) >> Mantissa, digits = narrow & ((1 << Mantissa) - 1);
        float size = digits ? __builtin_nanf("") : __builtin_inff();
        if ((narrow & INFINITE) != INFINITE) {
            const uint64_t power = (exponent ? exponent : 1) - BIAS - Mantissa + 1023;
            size = (digits | (exponent > 0) << Mantissa) * __builtin_bit_cast(double, power << 52);
        }
        return narrow >> 15 ? -size : size;
    }
};

// With an operand of another type, the result is a float.
#define COMMSIM_OPERATOR(op)                                                                              \
    template <int M>                                                                                      \
    constexpr Float16<M> operator op(const Float16<M>& a, const Float16<M>& b)                            \
    {                                                                                                     \
        return static_cast<float>(a) op static_cast<float>(b);                                            \
    }                                                                                                     \
    template <int M, typename T>                                                                          \
    constexpr Float16<M>& operator op##=(Float16<M>& a, const T& b) { return a = Float16<M>(a op b); }
COMMSIM_OPERATOR(+)
COMMSIM_OPERATOR(-)
COMMSIM_OPERATOR(*)
COMMSIM_OPERATOR(/)
#undef COMMSIM_OPERATOR

} // namespace commsim

using half = commsim::Float16<10>;
using bfloat16_t = commsim::Float16<7>;
