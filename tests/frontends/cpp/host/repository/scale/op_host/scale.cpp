// y = x * factor + offsets[0]. Its tiling data is declared with the macros, and `mode` makes the tiling misbehave.
#include "log/log.h"
#include "register/op_def_registry.h"
#include "register/tilingdata_base.h"
#include "shared_math.h"
#include "tiling/platform/platform_ascendc.h"
#include "tiling/tiling_api.h"

namespace optiling {

BEGIN_TILING_DATA_DEF(Terms)
    TILING_DATA_FIELD_DEF(float, factor);
    TILING_DATA_FIELD_DEF_ARR(int16_t, 3, offsets);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(TermsOp, Terms)

BEGIN_TILING_DATA_DEF(ScaleTiling)
    TILING_DATA_FIELD_DEF(uint8_t, cores);
    TILING_DATA_FIELD_DEF_STRUCT(Terms, terms);
    TILING_DATA_FIELD_DEF(uint64_t, ub);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(Scale, ScaleTiling)

static ge::graphStatus Tile(gert::TilingContext* context)
{
    const std::string mode = context->GetAttrs()->GetStr(2);
    OP_CHECK_IF(mode == "refuse", OP_LOGE(context, "mode %s is not welcome", mode.c_str()), return ge::GRAPH_FAILED);
    if (mode == "null") return context->GetOptionalInputShape(1)->GetStorageShape().GetDimNum();
    if (mode == "divide") return 1 / (mode.size() - 6); // divides
    if (mode == "undefined") return shared::DefinedNowhere(); // undefined
    if (mode == "matmul") return matmul_tiling::MatmulApiTiling().SetShape(1, 2, 3);

    const platform_ascendc::PlatformAscendC platform(context->GetPlatformInfo());
    const auto* given = context->GetAttrs()->GetListInt(1);
    int16_t offsets[3] = {};
    std::copy_n(given->GetData(), given->GetSize(), offsets);
    uint64_t ub;
    platform.GetCoreMemSize(platform_ascendc::CoreMemType::UB, ub);

    ScaleTiling tiling;
    tiling.set_cores(platform.GetCoreNumAiv());
    tiling.terms.set_factor(*context->GetAttrs()->GetFloat(0));
    tiling.terms.set_offsets(offsets);
    tiling.set_ub(ub);
    tiling.SaveToBuffer(context->GetRawTilingData()->GetData(), context->GetRawTilingData()->GetCapacity());
    context->GetRawTilingData()->SetDataSize(tiling.GetDataSize());
    context->SetBlockDim(shared::BlocksFor(context->GetInputShape(0)->GetStorageShape().GetShapeSize()));
    context->SetTilingKey(mode == "" ? 1 : std::stoi(mode));
    context->GetWorkspaceSizes(1)[0] = platform.GetLibApiWorkSpaceSize() + 64;
    return ge::GRAPH_SUCCESS;
}

} // namespace optiling

namespace ops {

class Scale : public OpDef {
public:
    explicit Scale(const char* name) : OpDef(name)
    {
        Input("x").ParamType(REQUIRED).DataType({ge::DT_FLOAT, ge::DT_FLOAT16}).Format({ge::FORMAT_ND, ge::FORMAT_ND});
        Input("unused").ParamType(OPTIONAL).DataType({ge::DT_INT32, ge::DT_INT8});
        Output("y").ParamType(REQUIRED).DataType({ge::DT_FLOAT, ge::DT_FLOAT16});
        Attr("factor").AttrType(OPTIONAL).Float(2.5);
        Attr("offsets").AttrType(OPTIONAL).ListInt({1, 2});
        Attr("mode").AttrType(OPTIONAL).String("");
        AICore().SetTiling(optiling::Tile).AddConfig("ascend910b");
    }
};

OP_ADD(Scale);

} // namespace ops
