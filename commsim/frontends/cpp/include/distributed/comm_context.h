// pypto's CommContext and virtual addresses. commsim/memory/address.py fills and encodes the same.
#pragma once

#include "commsim/prelude.h"

namespace TileOp {

// rank.hccl_context holds the address of one of these for each of the rank's groups.
struct CommContext {
    uint64_t rankId, rankNum;
    int64_t startIndex, statusIndex, debugIndex; // where each window's bases start in winAddr
    uint64_t winDataSize, winStatusSize, winDebugSize, totalWinNum;
    uint64_t winAddr[]; // by window, then by rank
};

namespace Distributed {

constexpr uint64_t TILE_NUM_SHIFT = 42, GROUP_SHIFT = 54, MEMTYPE_SHIFT = 56, FILL_SHIFT = 58;

constexpr uint64_t EncodeShmemAddr(uint64_t offset, uint64_t maxTileNum, uint64_t group, uint64_t memType)
{
    return 1ULL << FILL_SHIFT | memType << MEMTYPE_SHIFT | group << GROUP_SHIFT | maxTileNum << TILE_NUM_SHIFT | offset;
}

constexpr uint64_t AddrBits(uint64_t address, uint64_t low, uint64_t high) { return address % (1ULL << high) >> low; }
constexpr uint64_t DecodeShmemAddrOffset(uint64_t at) { return AddrBits(at, 0, TILE_NUM_SHIFT); }
constexpr uint64_t DecodeShmemAddrMaxTileNum(uint64_t at) { return AddrBits(at, TILE_NUM_SHIFT, GROUP_SHIFT); }
constexpr uint64_t DecodeShmemAddrGroupIndex(uint64_t at) { return AddrBits(at, GROUP_SHIFT, MEMTYPE_SHIFT); }
constexpr uint64_t DecodeShmemAddrMemtype(uint64_t at) { return AddrBits(at, MEMTYPE_SHIFT, FILL_SHIFT); }

} // namespace Distributed
} // namespace TileOp
