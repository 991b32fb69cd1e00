// A barrier. Its tiling wants eight ranks and a large window if FUSSY is defined.
#include <cstdlib>

#include "log/log.h"
#include "register/op_def_registry.h"

namespace ops {

static ge::graphStatus Tile(gert::TilingContext* context)
{
    const int64_t ranks = *context->GetAttrs()->GetInt(1);
#ifdef FUSSY
    OP_CHECK_IF(ranks < 8, OP_LOGE(context, "too few ranks"), return ge::GRAPH_FAILED);
    OP_CHECK_IF(std::atol(std::getenv("HCCL_BUFFSIZE")) < 300, OP_LOGE(context, "HCCL_BUFFSIZE is too small"),
                return ge::GRAPH_FAILED);
#endif
    context->SetTilingKey(ranks);
    context->SetBlockDim(1);
    return ge::GRAPH_SUCCESS;
}

class Meet : public OpDef {
public:
    explicit Meet(const char* name) : OpDef(name)
    {
        Input("x_ref").ParamType(REQUIRED).DataType({ge::DT_FLOAT});
        Output("x_ref").ParamType(REQUIRED).DataType({ge::DT_FLOAT});
        Attr("group").AttrType(REQUIRED).String();
        Attr("world_size").AttrType(REQUIRED).Int();
        AICore().SetTiling(Tile).AddConfig("ascend910b");
        MC2().HcclGroup("group");
    }
};

OP_ADD(Meet);

} // namespace ops
