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
    commsim::require(commsim::this_core().groups, "no-hccl-contexts");
    return index < commsim::MOST_GROUPS ? commsim::this_core().groups[index].context : nullptr;
}

// All cores may make the same calls. Only the one that `config` names sends the tasks, and any can wait for them.
template <HcclServerType = HCCL_SERVER_TYPE_AICPU, const auto& config = DEFAULT_CFG>
class Hccl {
public:
    void Init(GM_ADDR context, const void* tiling = nullptr)
    {
        for (int i = 0; commsim::this_core().groups && i < commsim::MOST_GROUPS; i++) {
            if (context && commsim::this_core().groups[i].context == context) group = commsim::this_core().groups + i;
        }
        commsim::require(group, "hccl-wrong-context");
        queues = tiling ? static_cast<const Mc2InitTiling*>(tiling)->queueNum : 0;
        const bool is_kind = config.type != (commsim::this_core().is_cube ? CoreType::ON_AIV : CoreType::ON_AIC);
        is_sender = queues || (is_kind && GetBlockIdx() == config.blockId);
    }
    void InitV2(GM_ADDR context, const void* tiling) { Init(context, tiling); }

    // They choose an algorithm, and the server has only one.
    int32_t SetCcTiling(const void*) { return HCCL_SUCCESS; }
    int32_t SetCcTilingV2(uint64_t) { return HCCL_SUCCESS; }

    uint32_t GetRankId() { return Group().windows->rankId; }
    uint32_t GetRankDim() { return Group().windows->rankNum; }
    GM_ADDR GetWindowsInAddr(uint32_t rank) { return Window(Group().windows->startIndex, rank); }
    GM_ADDR GetWindowsOutAddr(uint32_t rank) { return Window(Group().windows->debugIndex, rank); }

    uint16_t GetQueueNum() { return queues; }

    // A stride of 0 stands for the count. Each repeat starts `count` elements after the one before.
    template <bool commit = false>
    HcclHandle AllReduce(GM_ADDR send, GM_ADDR receive, uint64_t count, HcclDataType type, HcclReduceOp op,
                         uint8_t repeat = 1)
    {
        return Prepare<commit>({"AllReduce", send, 0, receive, 0, count, type, op, repeat});
    }

    template <bool commit = false>
    HcclHandle AllGather(GM_ADDR send, GM_ADDR receive, uint64_t count, HcclDataType type, uint64_t stride,
                         uint8_t repeat = 1)
    {
        return Prepare<commit>({"AllGather", send, 0, receive, stride ?: count, count, type, -1, repeat});
    }

    template <bool commit = false>
    HcclHandle ReduceScatter(GM_ADDR send, GM_ADDR receive, uint64_t count, HcclDataType type, HcclReduceOp op,
                             uint64_t stride, uint8_t repeat = 1)
    {
        return Prepare<commit>({"ReduceScatter", send, stride ?: count, receive, 0, count, type, op, repeat});
    }

    template <bool commit = false>
    HcclHandle AlltoAll(GM_ADDR send, GM_ADDR receive, uint64_t count, HcclDataType type, uint64_t stride = 0,
                        uint8_t repeat = 1)
    {
        return Prepare<commit>({"AlltoAll", send, stride ?: count, receive, stride ?: count, count, type, -1, repeat});
    }

    // The four arrays have a uint64_t for each rank.
    template <bool commit = false>
    HcclHandle AlltoAllV(GM_ADDR send, void* sendCounts, void* sendOffsets, HcclDataType sendType, GM_ADDR receive,
                         void* receiveCounts, void* receiveOffsets, HcclDataType receiveType, uint8_t repeat = 1)
    {
        const uint32_t ranks = GetRankDim(), first = tableWords;
        commsim::require(first + 4 * ranks <= MOST_TABLE_WORDS, "hccl-too-many-tables");
        void* const arrays[] = {sendCounts, sendOffsets, receiveCounts, receiveOffsets};
        for (uint32_t i = 0; i < 4 * ranks; i++)
            tables[tableWords++] = static_cast<uint64_t*>(arrays[i / ranks])[i % ranks];
        return Prepare<commit>({nullptr, send, first, receive, receiveType, 0, sendType, -1, repeat});
    }

    // The vendor's commits it at once, whatever `commit` says.
    template <bool commit = false>
    HcclHandle BatchWrite(GM_ADDR items, uint32_t count, uint16_t = 0)
    {
        const HcclHandle handle = Prepare<false>({.repeat = 1, .commits = 1});
        if (is_sender) commsim::engine::hccl_batch_write(Group().number, handle, items, count);
        return handle;
    }

    // Lets the server start the next repeat.
    void Commit(HcclHandle handle)
    {
        Task& t = Prepared(handle);
        commsim::require(t.commits < t.repeat, "hccl-extra-commit");
        const uint32_t repeat = t.commits++;
        if (!is_sender) return;
        if (t.name) {
            return commsim::engine::hccl_collective(Group().number, handle, repeat, t.name, t.send, t.sendStride,
                                                    t.receive, t.receiveStride, t.count, t.type, t.operation);
        }
        const uint64_t table = reinterpret_cast<uint64_t>(tables + t.sendStride), row = GetRankDim() * sizeof *tables;
        commsim::engine::hccl_all_to_all_v(Group().number, handle, repeat, t.send, table, table + row, t.type, t.receive,
                                           table + 2 * row, table + 3 * row, t.receiveStride);
    }

    // Each call waits for one more repeat. With several queues, the vendor's does not wait at all.
    int32_t Wait(HcclHandle handle)
    {
        if (queues) return HCCL_SUCCESS;
        Task& task = Prepared(handle);
        commsim::require(task.waits < task.commits, "hccl-extra-wait");
        commsim::engine::hccl_wait(Group().number, handle, ++task.waits);
        return HCCL_SUCCESS;
    }

    // Only the core that sends the tasks waits for them.
    template <bool sync = true>
    void Finalize()
    {
        if (sync && is_sender) commsim::engine::hccl_finalize(Group().number);
    }

    // A server takes the tasks of all queues in turn.
    template <ScopeType = ScopeType::ALL>
    void QueueBarrier(uint16_t) {}

#define COMMSIM_REFUSED(Name)                                                                                     \
    template <bool = false, typename... Values>                                                                   \
    int32_t Name(Values...)                                                                                       \
    {                                                                                                             \
        commsim::engine::refuse_hccl_call(#Name);                                                                 \
        return HCCL_FAILED;                                                                                       \
    }
    COMMSIM_REFUSED(Query) COMMSIM_REFUSED(Iterate) COMMSIM_REFUSED(InterHcclGroupSync) COMMSIM_REFUSED(AlltoAllvWrite)
#undef COMMSIM_REFUSED

private:
    static constexpr int MOST_TASKS = 63, MOST_TABLE_WORDS = 512;

    // An AlltoAllV has no name. Its strides hold the place of its tables and the type that it receives.
    struct Task {
        const char* name;
        GM_ADDR send;
        uint64_t sendStride;
        GM_ADDR receive;
        uint64_t receiveStride, count;
        int32_t type, operation;
        uint8_t repeat, commits, waits;
    };

    template <bool commit>
    HcclHandle Prepare(const Task& task)
    {
        commsim::require(taskCount < MOST_TASKS, "hccl-too-many-tasks");
        tasks[taskCount++] = task;
        for (int done = 0; commit && done < task.repeat; done++) Commit(taskCount - 1);
        return taskCount - 1;
    }

    Task& Prepared(HcclHandle handle)
    {
        commsim::require(handle >= 0 && handle < taskCount, "hccl-no-task");
        return tasks[handle];
    }

    const commsim::GroupContext& Group()
    {
        commsim::require(group, "hccl-uninitialized");
        return *group;
    }

    GM_ADDR Window(int64_t first, uint32_t rank)
    {
        return rank < GetRankDim() ? reinterpret_cast<GM_ADDR>(Group().windows->winAddr[first + rank]) : nullptr;
    }

    const commsim::GroupContext* group = nullptr;
    bool is_sender = false;
    uint16_t queues = 0, taskCount = 0, tableWords = 0;
    Task tasks[MOST_TASKS];
    uint64_t tables[MOST_TABLE_WORDS];
};

} // namespace AscendC
