// A conversion between two element types, in one rounding mode. In Python it takes an array and the result's dtype.
#pragma once

#include <cstdint>

namespace engine {

struct Conversion {
    int64_t from_bytes, to_bytes; // of an element
    // The two ranges may not overlap.
    void (*run)(const void* from, void* to, int64_t count);
};

} // namespace engine
