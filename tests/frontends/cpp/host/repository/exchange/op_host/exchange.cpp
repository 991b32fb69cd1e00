// One use of HCCL for each `task`, which the kernel lists. It has no shape inference.
#include "register/op_def_registry.h"

namespace ops {

struct Exchange : OpDef {
    explicit Exchange(const char* name) : OpDef(name)
    {
        Input("x").DataType({ge::DT_INT32});
        Output("y").DataType({ge::DT_INT32});
        Attr("group").String();
        Attr("task").Int();
        AICore().AddConfig("ascend910b").AddConfig("ascend910_93");
        AICore().SetTiling([](gert::TilingContext* context) {
            *context->GetTilingData<int64_t>() = *context->GetAttrs()->GetInt(1);
            return context->SetBlockDim(2);
        });
        MC2().HcclGroup("group");
    }
};

OP_ADD(Exchange);

} // namespace ops
