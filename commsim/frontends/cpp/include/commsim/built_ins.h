// Names that kernels often declare themselves. Each becomes global only in a source that needs it; see on_demand.py.
#pragma once

#include "prelude.h"

namespace commsim::on_demand {

// The sizes of the vendor's FFT library, in floats. Each PINGPONG length is half of its buffer.
constexpr int32_t BLOCK_SIZE = 16, C0_SIZE = 8, CUBE_MATRIX_SIZE = 128;
constexpr int32_t L0AB_PINGPONG_BUFFER_LEN = 8192, L0C_PINGPONG_BUFFER_LEN = 16384, L1_PINGPONG_BUFFER_LEN = 65536;

using float16_t = half;

constexpr int64_t ROUND(int64_t value, int64_t unit) { return unit ? (value + unit - 1) / unit * unit : value; }
constexpr int64_t MIN(int64_t a, int64_t b) { return a < b ? a : b; }

template <typename A, typename B>
constexpr std::common_type_t<A, B> min(A a, B b) { return b < a ? b : a; }
template <typename A, typename B>
constexpr std::common_type_t<A, B> max(A a, B b) { return a < b ? b : a; }
template <typename T>
constexpr T abs(T value) { return value < T(0) ? -value : value; }
inline float sqrt(float value) { return __builtin_sqrtf(value); }
inline void trap() { __builtin_abort(); }
inline void __trap() { __builtin_abort(); } // a SIMT thread's
inline int64_t get_sys_cnt() { return engine::instructions(); }
constexpr bool likely(bool condition) { return condition; }
constexpr bool unlikely(bool condition) { return condition; }

template <int64_t (*read)()>
struct BuiltIn {
    operator int64_t() const { return read(); }
};
inline constexpr BuiltIn<get_block_idx> block_idx;
inline constexpr BuiltIn<get_block_num> block_num;

} // namespace commsim::on_demand
