#include "shared_math.h"

uint32_t shared::BlocksFor(int64_t count) { return count / 64; }
