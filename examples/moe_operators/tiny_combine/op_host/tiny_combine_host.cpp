// TinyCombine sends each row back to its token, and adds a token's rows with their weights.
#include "../../common/tiny_moe_host.h"

namespace ops {

class TinyCombine : public OpDef {
public:
    explicit TinyCombine(const char* name) : OpDef(name)
    {
        Input("expand_x").ParamType(REQUIRED).DataType({ge::DT_BF16, ge::DT_FLOAT16});
        Input("expert_ids").ParamType(REQUIRED).DataTypeList({ge::DT_INT32});
        Input("assist_info_for_combine").ParamType(REQUIRED).DataTypeList({ge::DT_INT32});
        Input("ep_send_counts").ParamType(REQUIRED).DataTypeList({ge::DT_INT32});
        Input("expert_scales").ParamType(REQUIRED).DataTypeList({ge::DT_FLOAT});
        Output("x").ParamType(REQUIRED).DataType({ge::DT_BF16, ge::DT_FLOAT16});
        DefineAttributes(*this);
    }
};

OP_ADD(TinyCombine);

static ge::graphStatus InferShape(gert::InferShapeContext* context)
{
    *context->GetOutputShape(0) = {context->GetInputShape(EXPERT_IDS)->GetDim(0),
                                   context->GetInputShape(ROWS)->GetDim(1)};
    return ge::GRAPH_SUCCESS;
}

IMPL_OP_INFERSHAPE(TinyCombine).InferShape(InferShape);
IMPL_OP_OPTILING(TinyCombine).Tiling(Tile);

} // namespace ops
