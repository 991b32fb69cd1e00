// The address that a kernel passes to SetSyncBaseAddr. commsim's cross-core flags need none.
#pragma once

#include <cstdint>

using rtError_t = int32_t;
constexpr rtError_t RT_ERROR_NONE = 0;

inline rtError_t rtGetC2cCtrlAddr(uint64_t* address, uint32_t* length) { return *address = *length = 0, RT_ERROR_NONE; }
