// total += times * the sum of all elements of a list. It has a template key, reads an input's value, and works in
// place.
#include "../op_kernel/sum_list_key.h"
#include "register/op_def_registry.h"

namespace ops {

struct SumList : OpDef {
    explicit SumList(const char* name) : OpDef(name)
    {
        Input("terms").ParamType(DYNAMIC).DataType({ge::DT_FLOAT, ge::DT_INT32});
        Input("times").DataTypeList({ge::DT_INT64}).ValueDepend(REQUIRED);
        Input("total").DataType({ge::DT_FLOAT, ge::DT_INT32});
        Output("total").DataType({ge::DT_FLOAT, ge::DT_INT32});
        AICore().AddConfig("ascend910b");
    }
};

OP_ADD(SumList);

IMPL_OP_OPTILING(SumList).Tiling([](gert::TilingContext* context) {
    const int64_t times = *context->GetRequiredInputTensor(1)->GetData<int64_t>();
    ASCENDC_TPL_SEL_PARAM(context, context->GetDynamicInputDesc(0, 0)->GetDataType(), times);
    return context->SetBlockDim(1);
});

} // namespace ops
