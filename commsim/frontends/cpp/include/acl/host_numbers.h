// The host's 16-bit floating-point types, of opdev/fp16_t.h and opdev/bfloat16.h.
#pragma once

#include "commsim/numbers.h"

namespace op {

struct fp16_t : half {
    using Float16::Float16;
    fp16_t() = default;
    fp16_t(half value) : half(value) {}
};

struct bfloat16 : bfloat16_t {
    using Float16::Float16;
    bfloat16() = default;
    bfloat16(bfloat16_t value) : bfloat16_t(value) {}
};

} // namespace op
