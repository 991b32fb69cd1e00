// The tiling structs of the high-level APIs, which the host half fills and the kernel reads.
#pragma once

#include <cstdint>

#define COMMSIM_CUBE_TILING(X)                                                                                       \
    X(usedCoreNum) X(M) X(N) X(Ka) X(Kb) X(singleCoreM) X(singleCoreN) X(singleCoreK) X(baseM) X(baseN) X(baseK)     \
    X(depthA1) X(depthB1) X(stepM) X(stepN) X(isBias) X(transLength) X(iterateOrder) X(shareMode) X(shareL1Size)     \
    X(shareL0CSize) X(shareUbSize) X(batchM) X(batchN) X(singleBatchM) X(singleBatchN) X(stepKa) X(stepKb)           \
    X(depthAL1CacheUB) X(depthBL1CacheUB) X(dbL0A) X(dbL0B) X(dbL0C) X(ALayoutInfoB) X(ALayoutInfoS) X(ALayoutInfoN) \
    X(ALayoutInfoG) X(ALayoutInfoD) X(BLayoutInfoB) X(BLayoutInfoS) X(BLayoutInfoN) X(BLayoutInfoG) X(BLayoutInfoD)  \
    X(CLayoutInfoB) X(CLayoutInfoS1) X(CLayoutInfoN) X(CLayoutInfoG) X(CLayoutInfoS2) X(BatchNum) X(mxTypePara)

namespace AscendC::tiling {

#define COMMSIM_FIELD(name) int32_t name = 0;
struct TCubeTiling {
    COMMSIM_CUBE_TILING(COMMSIM_FIELD)
};
#undef COMMSIM_FIELD

struct Mc2InitTiling {
    uint32_t version, mc2HcommCnt, offset[8];
    uint8_t debugMode, preparePosition;
    uint16_t queueNum, commBlockNum;
    char reserved[18];
};

struct Mc2CcTiling {
    uint8_t skipLocalRankCopy, skipBufferWindowCopy, stepSize, version;
    char reserved[9];
    uint8_t commEngine, srcDataType, dstDataType;
    char groupName[128], algConfig[128];
    uint32_t opType, reduceType;
};

} // namespace AscendC::tiling

using AscendC::tiling::Mc2CcTiling;
using AscendC::tiling::Mc2InitTiling;
using AscendC::tiling::TCubeTiling;
