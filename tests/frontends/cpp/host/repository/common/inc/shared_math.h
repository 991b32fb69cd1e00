#pragma once
#include <cstdint>

namespace shared {
uint32_t BlocksFor(int64_t count); // in common/src, which no source names
uint32_t DefinedNowhere();
}
