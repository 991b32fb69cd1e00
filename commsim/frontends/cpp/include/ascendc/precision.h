// The 950's options for Exp, Div and the like. Results are always rounded from the exact value, so all that an option
// decides here is whether subnormal numbers are kept.
#pragma once

#include "vector.h"

namespace commsim {

constexpr int KEEPS_SUBNORMALS = 16; // the first of the algorithms that do

template <typename Algorithm>
constexpr bool keeps_subnormals(Algorithm algorithm) { return static_cast<int>(algorithm) >= KEEPS_SUBNORMALS; }

} // namespace commsim

namespace AscendC {

#define COMMSIM_OPTIONS(Name, NAME)                                                                 \
    enum class Name##Algo {                                                                         \
        INTRINSIC, FAST_INVERSE, DIFF_COMPENSATION, PRECISION_0ULP_FTZ_TRUE, PRECISION_1ULP_FTZ_TRUE, \
        PRECISION_0ULP_FTZ_FALSE = commsim::KEEPS_SUBNORMALS, PRECISION_1ULP_FTZ_FALSE,             \
    };                                                                                              \
    struct Name##Config {                                                                           \
        Name##Algo algo = Name##Algo::INTRINSIC;                                                    \
    };                                                                                              \
    inline constexpr Name##Config DEFAULT_##NAME##_CONFIG;
#define COMMSIM_WITH_OPTIONS(Name, NAME)                                                            \
    COMMSIM_OPTIONS(Name, NAME)                                                                     \
    template <typename T, bool isSetMask, const Name##Config& config, typename... Rest>             \
    void Name(const LocalTensor<T>& dst, const Rest&... rest)                                       \
    {                                                                                               \
        commsim::engine::keep_subnormals(commsim::keeps_subnormals(config.algo));                   \
        if constexpr (sizeof...(rest) > 3) Name<T, isSetMask>(dst, rest...);                        \
        else Name<T>(dst, rest...);                                                                 \
        commsim::engine::keep_subnormals(false);                                                    \
    }                                                                                               \
    template <typename T, const Name##Config& config, typename... Rest>                             \
    void Name(const LocalTensor<T>& dst, const Rest&... rest) { Name<T, true, config>(dst, rest...); }
COMMSIM_WITH_OPTIONS(Div, DIV)
COMMSIM_WITH_OPTIONS(Exp, EXP)
COMMSIM_WITH_OPTIONS(Ln, LN)
COMMSIM_WITH_OPTIONS(Reciprocal, RECIPROCAL)
COMMSIM_WITH_OPTIONS(Rsqrt, RSQRT)
COMMSIM_WITH_OPTIONS(Sqrt, SQRT)
COMMSIM_OPTIONS(Log, Log)
COMMSIM_OPTIONS(Log2, Log2)
COMMSIM_OPTIONS(Log10, Log10)
#undef COMMSIM_WITH_OPTIONS
#undef COMMSIM_OPTIONS

} // namespace AscendC
