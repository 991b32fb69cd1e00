// What a tiling function may ask about a group.
#pragma once

#include "platform.h"

enum HcclResult {
    HCCL_SUCCESS, HCCL_E_PARA, HCCL_E_PTR, HCCL_E_MEMORY, HCCL_E_INTERNAL, HCCL_E_NOT_SUPPORT, HCCL_E_NOT_FOUND,
    HCCL_E_UNAVAIL, HCCL_E_SYSCALL, HCCL_E_TIMEOUT,
};
using HcclComm = void*;
enum CommTopo { COMM_TOPO_RESERVED = -1, COMM_TOPO_CLOS, COMM_TOPO_1DMESH, COMM_TOPO_910_93, COMM_TOPO_310P };

inline HcclResult HcomGetCommHandleByGroup(const char* group, HcclComm* handle)
{
    const auto found = commsim::host::group_sizes.find(group);
    return found == commsim::host::group_sizes.end() ? HCCL_E_NOT_FOUND : (*handle = &found->second, HCCL_SUCCESS);
}
inline HcclResult HcclGetRankSize(HcclComm handle, uint32_t* size)
{
    return *size = *static_cast<uint32_t*>(handle), HCCL_SUCCESS;
}
inline HcclResult HcomGetRankSize(const char* group, uint32_t* size)
{
    HcclComm handle;
    return HcomGetCommHandleByGroup(group, &handle) ? HCCL_E_NOT_FOUND : HcclGetRankSize(handle, size);
}

namespace ge {

struct HcomTopoInfo {
    enum class TopoLevel { L0, L1, MAX };
    struct TopoLevelDesc { uint32_t comm_sets, rank_size; };
    struct TopoInfo {
        int64_t rank_size;
        uint64_t local_window_size;
        TopoLevelDesc topo_level_descs[static_cast<int>(TopoLevel::MAX)];
    };

    static HcomTopoInfo& Instance()
    {
        static HcomTopoInfo only;
        return only;
    }

    // Every group is a full mesh.
    bool TryGetGroupTopoInfo(const char* group, TopoInfo& info)
    {
        uint32_t size;
        if (HcomGetRankSize(group, &size)) return false;
        info = {size, commsim::host::platform.Number("hccl", "window_bytes"), {{1, size}}};
        return true;
    }
    Status GetGroupRankSize(const char* group, int64_t& size)
    {
        TopoInfo info;
        return TryGetGroupTopoInfo(group, info) ? (size = info.rank_size, SUCCESS) : FAILED;
    }
    Status GetGroupLocalWindowSize(const char* group, uint64_t& size)
    {
        TopoInfo info;
        return TryGetGroupTopoInfo(group, info) ? (size = info.local_window_size, SUCCESS) : FAILED;
    }
};

} // namespace ge
