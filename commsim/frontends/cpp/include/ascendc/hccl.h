// HCCL as kernels see it: a context for each group, and the client that hands tasks to the rank's server.
#pragma once

#include "../distributed/comm_context.h"
#include "api_tilings.h"
#include "kernel.h"

namespace commsim {

constexpr int MOST_GROUPS = 4;

struct GroupContext {
    GM_ADDR context; // as the kernel declares it; see hccl_context.py
    const TileOp::CommContext* windows;
    int64_t number; // among the rank's groups
};

} // namespace commsim

namespace AscendC {

constexpr uint32_t HCCL_GROUP_ID_0 = 0, HCCL_MAX_RANK_NUM = 32, CACHE_LINE_SIZE = 64;
constexpr int32_t HCCL_SUCCESS = 0, HCCL_FAILED = -1;
using HcclHandle = int8_t;
constexpr HcclHandle INVALID_HANDLE_ID = -1;

enum HcclDataType {
    HCCL_DATA_TYPE_INT8, HCCL_DATA_TYPE_INT16, HCCL_DATA_TYPE_INT32, HCCL_DATA_TYPE_FP16, HCCL_DATA_TYPE_FP32,
    HCCL_DATA_TYPE_INT64, HCCL_DATA_TYPE_UINT64, HCCL_DATA_TYPE_UINT8, HCCL_DATA_TYPE_UINT16, HCCL_DATA_TYPE_UINT32,
    HCCL_DATA_TYPE_FP64, HCCL_DATA_TYPE_BFP16, HCCL_DATA_TYPE_RESERVED = 255,
};
enum HcclReduceOp { HCCL_REDUCE_SUM, HCCL_REDUCE_PROD, HCCL_REDUCE_MAX, HCCL_REDUCE_MIN, HCCL_REDUCE_RESERVED };
enum class HcclCMDType {
    HCCL_CMD_INVALID, HCCL_CMD_BROADCAST, HCCL_CMD_ALLREDUCE, HCCL_CMD_REDUCE, HCCL_CMD_SEND, HCCL_CMD_RECEIVE,
    HCCL_CMD_ALLGATHER, HCCL_CMD_REDUCE_SCATTER, HCCL_CMD_ALLTOALLV, HCCL_CMD_ALLTOALLVC, HCCL_CMD_ALLTOALL,
    HCCL_CMD_GATHER, HCCL_CMD_SCATTER, HCCL_CMD_BATCH_WRITE = 18, HCCL_CMD_HALF_ALLTOALLV = 20, HCCL_CMD_ALL,
};
enum HcclServerType { HCCL_SERVER_TYPE_AICPU, HCCL_SERVER_TYPE_CCU = 5, HCCL_SERVER_TYPE_END };
enum class CoreType : uint8_t { DEFAULT, ON_AIV, ON_AIC };
enum class ScopeType : uint8_t { ALL, QUEUE, BLOCK };

struct HcclServerConfig {
    CoreType type;
    int64_t blockId;
};
inline constexpr HcclServerConfig DEFAULT_CFG = {CoreType::DEFAULT, 0};

struct MemDetails {
    uint64_t size, addr;
    uint32_t key;
};

struct IbVerbsData {
    MemDetails remoteInput, remoteOutput, localInput, localOutput;
    uint8_t res[24];
};

struct HcclCombineOpParam {
    uint64_t workSpace, workSpaceSize;
    uint32_t rankId, rankNum;
    uint64_t winSize, windowsIn[HCCL_MAX_RANK_NUM], windowsOut[HCCL_MAX_RANK_NUM];
};

// Null for a group that the call was not given.
template <uint32_t index>
GM_ADDR GetHcclContext()
{
    commsim::require(commsim::this_core().groups, "GetHcclContext is called, but only an operator has such contexts",
                     "load the operator's folder with cann.load");
    return index < commsim::MOST_GROUPS ? commsim::this_core().groups[index].context : nullptr;
}

template <HcclServerType = HCCL_SERVER_TYPE_AICPU, const auto& config = DEFAULT_CFG>
class Hccl {
public:
    void Init(GM_ADDR context, const void* = nullptr)
    {
        for (int i = 0; commsim::this_core().groups && i < commsim::MOST_GROUPS; i++) {
            if (context && commsim::this_core().groups[i].context == context) group = commsim::this_core().groups + i;
        }
        commsim::require(group, "Hccl is initialised with something that is no group's context",
                         "pass what GetHcclContext returns, and give the operator that group");
    }
    void InitV2(GM_ADDR context, const void* tiling) { Init(context, tiling); }

    // They choose an algorithm, and the server has only one.
    int32_t SetCcTiling(const void*) { return HCCL_SUCCESS; }
    int32_t SetCcTilingV2(uint64_t) { return HCCL_SUCCESS; }

    uint32_t GetRankId() { return Group().windows->rankId; }
    uint32_t GetRankDim() { return Group().windows->rankNum; }
    GM_ADDR GetWindowsInAddr(uint32_t rank) { return Window(Group().windows->startIndex, rank); }
    GM_ADDR GetWindowsOutAddr(uint32_t rank) { return Window(Group().windows->debugIndex, rank); }

    template <bool commit = false>
    HcclHandle BatchWrite(GM_ADDR items, uint32_t count, uint16_t queue = 0);
    template <bool sync = true>
    void Finalize() {}

private:
    const commsim::GroupContext& Group()
    {
        commsim::require(group, "an Hccl object is used before it is initialised", "call InitV2 first");
        return *group;
    }

    GM_ADDR Window(int64_t first, uint32_t rank)
    {
        return rank < GetRankDim() ? reinterpret_cast<GM_ADDR>(Group().windows->winAddr[first + rank]) : nullptr;
    }

    const commsim::GroupContext* group = nullptr;
};

} // namespace AscendC
