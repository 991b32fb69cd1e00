// IMPL_OP and its relatives, which attach shape inference and tiling to an operator's name.
#pragma once

#include "contexts.h"

namespace commsim::host {

struct Functions {
    uint32_t (*infer_shape)(gert::InferShapeContext*) = nullptr;
    uint32_t (*infer_types)(gert::InferDataTypeContext*) = nullptr;
    uint32_t (*tiling)(gert::TilingContext*) = nullptr;
    uint32_t (*parse)(gert::TilingParseContext*) = nullptr;
    void* (*new_compile_info)() = nullptr;
    std::set<int32_t> inputs_by_value;
};

inline Functions& functions_of(const std::string& type)
{
    static std::map<std::string, Functions> all;
    return all[type];
}

} // namespace commsim::host

namespace gert {

enum class TilingPlacement { TILING_ON_HOST, TILING_ON_AICPU };
class KernelContext;

class OpImplRegisterV2 {
public:
    explicit OpImplRegisterV2(const char* type) : functions(&commsim::host::functions_of(type)) {}

    auto& InferShape(uint32_t (*function)(InferShapeContext*)) { return functions->infer_shape = function, *this; }
    auto& InferDataType(uint32_t (*function)(InferDataTypeContext*))
    {
        return functions->infer_types = function, *this;
    }
    auto& Tiling(uint32_t (*function)(TilingContext*), size_t = 0) { return functions->tiling = function, *this; }

    template <typename CompileInfo>
    auto& TilingParse(uint32_t (*function)(TilingParseContext*))
    {
        functions->parse = function;
        functions->new_compile_info = []() -> void* { return new CompileInfo(); };
        return *this;
    }

    auto& InputsDataDependency(std::initializer_list<int32_t> inputs)
    {
        functions->inputs_by_value.insert(inputs);
        return *this;
    }
    auto& TilingInputsDataDependency(std::initializer_list<int32_t> inputs, std::initializer_list<TilingPlacement> = {})
    {
        return InputsDataDependency(inputs);
    }

    auto& InferOutDataTypeSameWithFirstInput()
    {
        return InferDataType([](InferDataTypeContext* context) {
            for (size_t i = 0; i < context->GetOutputsNum(); i++)
                context->SetOutputDataType(i, context->GetInputDataType(0));
            return ge::GRAPH_SUCCESS;
        });
    }

    // These matter only in a graph.
    auto& InferShapeRange(uint32_t (*)(InferShapeRangeContext*)) { return *this; }
    auto& OutputShapeDependOnCompute(std::initializer_list<int32_t>) { return *this; }
    auto& HostInputs(std::initializer_list<int32_t>) { return *this; }
    template <typename... Values>
    auto& PrivateAttr(Values...) { return *this; }
    template <typename Function>
    auto& GenSimplifiedKey(Function) { return *this; }
    template <typename Function>
    auto& ExceptionDumpParseFunc(Function) { return *this; }

private:
    commsim::host::Functions* functions;
};

} // namespace gert

#define COMMSIM_JOIN_NOW(a, b) a##b
#define COMMSIM_JOIN(a, b) COMMSIM_JOIN_NOW(a, b)
#define COMMSIM_UNIQUE COMMSIM_JOIN(__commsim_registered_, __COUNTER__)

#define IMPL_OP(Type) static ::gert::OpImplRegisterV2 COMMSIM_UNIQUE = ::gert::OpImplRegisterV2(#Type)
#define IMPL_OP_OPTILING IMPL_OP
#define IMPL_OP_INFERSHAPE IMPL_OP
#define DEVICE_IMPL_OP_OPTILING IMPL_OP
