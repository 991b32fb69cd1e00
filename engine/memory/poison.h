// Every byte, in any memory, has a tag: 0 if it is initialised, else the origin of its data.
#pragma once

#include <cstdint>

namespace engine {

using Tag = uint32_t;

constexpr uint8_t POISON_BYTE = 0xFF; // what uninitialised memory holds: NaN as a float, -1 as an integer
constexpr Tag FRESH = 1;              // of a byte that nothing has written since it was allocated

} // namespace engine
