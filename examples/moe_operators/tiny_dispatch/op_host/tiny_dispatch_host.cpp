// TinyDispatch sends each token to the ranks of its experts. It has the signature of the production operators.
#include "../../common/tiny_moe_host.h"

namespace ops {

class TinyDispatch : public OpDef {
public:
    explicit TinyDispatch(const char* name) : OpDef(name)
    {
        Input("x").ParamType(REQUIRED).DataType({ge::DT_BF16, ge::DT_FLOAT16});
        Input("expert_ids").ParamType(REQUIRED).DataTypeList({ge::DT_INT32});
        Output("expand_x").ParamType(REQUIRED).DataType({ge::DT_BF16, ge::DT_FLOAT16});
        Output("assist_info_for_combine").ParamType(REQUIRED).DataTypeList({ge::DT_INT32});
        Output("expert_token_nums").ParamType(REQUIRED).DataTypeList({ge::DT_INT64});
        Output("ep_recv_count").ParamType(REQUIRED).DataTypeList({ge::DT_INT32});
        DefineAttributes(*this);
    }
};

OP_ADD(TinyDispatch);

static ge::graphStatus InferShape(gert::InferShapeContext* context)
{
    TinyMoeTiling sizes;
    const auto status =
        ReadSizes(*context->GetAttrs(), *context->GetInputShape(ROWS), *context->GetInputShape(EXPERT_IDS), sizes);
    if (status != ge::GRAPH_SUCCESS) return status;
    const int64_t rows = sizes.mostTokens * sizes.ranks * std::min(sizes.localExperts, sizes.topK);
    *context->GetOutputShape(0) = {rows, sizes.hidden};
    *context->GetOutputShape(1) = {3 * rows};                         // each row's source, token and k
    *context->GetOutputShape(2) = {sizes.localExperts};               // each expert's rows
    *context->GetOutputShape(3) = {sizes.localExperts * sizes.ranks}; // a running sum, by expert and then by source
    return ge::GRAPH_SUCCESS;
}

IMPL_OP_INFERSHAPE(TinyDispatch).InferShape(InferShape);
IMPL_OP_OPTILING(TinyDispatch).Tiling(Tile);

} // namespace ops
