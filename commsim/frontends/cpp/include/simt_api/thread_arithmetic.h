// What a SIMT thread computes on its own registers. The C library has the common functions of floats.
#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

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
inline int32_t __float_as_int(float x) { return __builtin_bit_cast(int32_t, x); }
inline uint32_t __float_as_uint(float x) { return __builtin_bit_cast(uint32_t, x); }
inline float __int_as_float(int32_t x) { return __builtin_bit_cast(float, x); }
inline float __uint_as_float(uint32_t x) { return __builtin_bit_cast(float, x); }
