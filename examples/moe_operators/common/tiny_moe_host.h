// The attributes and the tiling that dispatch and combine share.
#pragma once

#include <cstdlib>

#include "log/log.h"
#include "register/op_def_registry.h"
#include "tiling/platform/platform_ascendc.h"
#include "tiny_moe_tiling.h"

enum { GROUP_EP, EP_WORLD_SIZE, EP_RANK_ID, MOE_EXPERT_NUM, GLOBAL_BS };
enum { ROWS, EXPERT_IDS }; // the first two inputs of both

inline void DefineAttributes(ops::OpDef& op)
{
    op.Attr("group_ep").AttrType(ops::REQUIRED).String();
    op.Attr("ep_world_size").AttrType(ops::REQUIRED).Int();
    op.Attr("ep_rank_id").AttrType(ops::REQUIRED).Int();
    op.Attr("moe_expert_num").AttrType(ops::REQUIRED).Int();
    op.Attr("global_bs").AttrType(ops::OPTIONAL).Int(0); // ranks x the most tokens of any; 0 if all have equally many
    op.AICore().AddConfig("ascend910_93").AddConfig("ascend910b");
    op.MC2().HcclGroup("group_ep");
}

inline ge::graphStatus ReadSizes(const gert::RuntimeAttrs& attrs, const gert::Shape& rows, const gert::Shape& ids,
                                 TinyMoeTiling& sizes)
{
    const int64_t ranks = *attrs.GetInt(EP_WORLD_SIZE), experts = *attrs.GetInt(MOE_EXPERT_NUM);
    const int64_t globalBs = *attrs.GetInt(GLOBAL_BS);
    OP_CHECK_IF(rows.GetDimNum() != 2 || ids.GetDimNum() != 2,
                OP_LOGE("TinyMoe", "the rows and expert_ids must have two dimensions"), return ge::GRAPH_FAILED);
    OP_CHECK_IF(ranks < 1 || ranks > 32 || experts < 1 || experts > 1024 || experts % ranks,
                OP_LOGE("TinyMoe", "1 to 32 ranks must share up to 1024 experts evenly, not %ld", experts),
                return ge::GRAPH_FAILED);
    OP_CHECK_IF(rows[1] < 16 || rows[1] > 8192 || rows[1] % 16,
                OP_LOGE("TinyMoe", "hidden is %ld, but must be a multiple of 16 up to 8192", rows[1]),
                return ge::GRAPH_FAILED);
    OP_CHECK_IF(globalBs && globalBs < ids[0] * ranks, OP_LOGE("TinyMoe", "global_bs is too small"),
                return ge::GRAPH_FAILED);
    sizes.ranks = ranks;
    sizes.rank = *attrs.GetInt(EP_RANK_ID);
    sizes.localExperts = experts / ranks;
    sizes.tokens = ids[0];
    sizes.mostTokens = globalBs ? globalBs / ranks : ids[0];
    sizes.hidden = rows[1];
    sizes.topK = ids[1];
    return ge::GRAPH_SUCCESS;
}

// One core serves each peer. Dispatch and combine each have two areas of the window, which they use in turn.
inline ge::graphStatus Tile(gert::TilingContext* context)
{
    TinyMoeTiling& sizes = *context->GetTilingData<TinyMoeTiling>();
    const gert::Shape& rows = context->GetInputShape(ROWS)->GetStorageShape();
    const gert::Shape& ids = context->GetInputShape(EXPERT_IDS)->GetStorageShape();
    if (ReadSizes(*context->GetAttrs(), rows, ids, sizes) != ge::GRAPH_SUCCESS) return ge::GRAPH_FAILED;

    const uint64_t slots = uint64_t{sizes.mostTokens} * std::max(sizes.ranks * sizes.localExperts, sizes.topK);
    const char* megabytes = std::getenv("HCCL_BUFFSIZE");
    sizes.areaBytes = ((std::max(megabytes ? std::atol(megabytes) : 200, 1L) << 20) - FLAG_BYTES) / 4;
    OP_CHECK_IF(slots * (2 * sizes.hidden + BLOCK_BYTES) > sizes.areaBytes,
                OP_LOGE(context, "HCCL_BUFFSIZE is too small for %lu rows", slots), return ge::GRAPH_FAILED);

    context->SetBlockDim(sizes.ranks);
    const platform_ascendc::PlatformAscendC platform(context->GetPlatformInfo());
    context->GetWorkspaceSizes(1)[0] = platform.GetLibApiWorkSpaceSize();
    return ge::GRAPH_SUCCESS;
}
