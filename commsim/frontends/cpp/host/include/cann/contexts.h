// What an operator's functions are given. driver.cpp fills one Node, and each context is a view of it.
#pragma once

#include "platform.h"
#include "shapes.h"

namespace gert {

class TilingData {
public:
    size_t GetCapacity() const { return bytes.size(); }
    size_t GetDataSize() const { return size; }
    void SetDataSize(size_t value) { size = value; }
    void* GetData() { return bytes.data(); }
    const void* GetData() const { return bytes.data(); }

    template <typename T>
    ge::graphStatus Append(const T* values, size_t count)
    {
        if (size + count * sizeof(T) > bytes.size()) return ge::GRAPH_FAILED;
        std::memcpy(&bytes[size], values, count * sizeof(T));
        size += count * sizeof(T);
        return ge::GRAPH_SUCCESS;
    }

    template <typename T>
    ge::graphStatus Append(const T& value) { return Append(&value, 1); }

private:
    std::string bytes = std::string(1 << 18, '\0');
    size_t size = 0;
};

struct AnchorInstanceInfo {
    size_t GetInstanceStart() const { return start; }
    size_t GetInstanceNum() const { return count; }
    size_t start, count;
};

} // namespace gert

namespace commsim::host {

// An operator's inputs, or its outputs. An absent one has no tensor and a list has several, so there are two indices:
// a tensor's place among all tensors, and its parameter's place in the definition.
struct Tensors {
    gert::Tensor* at(size_t index) { return index < all.size() ? &all[index] : nullptr; }
    gert::Tensor* of(size_t parameter, size_t index = 0)
    {
        const bool exists = parameter < parameters.size() && index < parameters[parameter].count;
        return exists ? at(parameters[parameter].start + index) : nullptr;
    }
    const gert::AnchorInstanceInfo* info(size_t index)
    {
        return index < parameters.size() ? &parameters[index] : nullptr;
    }
    std::vector<gert::Tensor> all;
    std::vector<gert::AnchorInstanceInfo> parameters;
};

struct Node {
    std::string type;
    Tensors inputs, outputs;
    gert::RuntimeAttrs attributes;
    void* compile_info = nullptr;
    gert::TilingData data;
    uint64_t key = 0;
    uint32_t blocks = 0, aicpu_blocks = 0, schedule_mode = 0, local_memory = 0;
    int32_t condition = 0;
    bool clears_outputs = false;
    size_t workspaces[16] = {}, workspace_count = 0;
};

inline Node node;

inline gert::StorageShape* shapes_of(gert::Tensor* tensor) { return tensor ? &tensor->shape : nullptr; }
inline gert::Shape* shape_of(gert::Tensor* tensor) { return tensor ? &tensor->shape.MutableOriginShape() : nullptr; }
inline ge::DataType type_of(gert::Tensor* tensor) { return tensor ? tensor->type : ge::DT_UNDEFINED; }
inline gert::Tensor* itself(gert::Tensor* tensor) { return tensor; }
inline gert::Range<gert::Shape>* range_of(gert::Tensor* tensor)
{
    return tensor ? new gert::Range<gert::Shape>{shape_of(tensor), shape_of(tensor)} : nullptr;
}

} // namespace commsim::host

// The four ways to name an input.
#define COMMSIM_INPUTS(Result, What, part)                                                                       \
    Result GetInput##What(size_t index) const { return commsim::host::part(Node().inputs.at(index)); }           \
    Result GetRequiredInput##What(size_t index) const { return commsim::host::part(Node().inputs.of(index)); }   \
    Result GetOptionalInput##What(size_t index) const { return commsim::host::part(Node().inputs.of(index)); }   \
    Result GetDynamicInput##What(size_t index, size_t item) const                                                \
    {                                                                                                            \
        return commsim::host::part(Node().inputs.of(index, item));                                               \
    }

namespace gert {

class ComputeNodeInfo {
public:
    const char* GetNodeType() const { return Node().type.c_str(); }
    const char* GetNodeName() const { return Node().type.c_str(); }
    const RuntimeAttrs* GetAttrs() const { return &Node().attributes; }
    size_t GetIrInputsNum() const { return Node().inputs.parameters.size(); }
    size_t GetIrOutputsNum() const { return Node().outputs.parameters.size(); }
    size_t GetInputsNum() const { return Node().inputs.all.size(); }
    size_t GetOutputsNum() const { return Node().outputs.all.size(); }
    const AnchorInstanceInfo* GetInputInstanceInfo(size_t index) const { return Node().inputs.info(index); }
    const AnchorInstanceInfo* GetOutputInstanceInfo(size_t index) const { return Node().outputs.info(index); }
    const CompileTimeTensorDesc* GetInputTdInfo(size_t index) const { return Node().inputs.at(index); }
    const CompileTimeTensorDesc* GetOutputTdInfo(size_t index) const { return Node().outputs.at(index); }

protected:
    static commsim::host::Node& Node() { return commsim::host::node; }
};

class ExtendedKernelContext : public ComputeNodeInfo {
public:
    COMMSIM_INPUTS(const CompileTimeTensorDesc*, Desc, itself)
    const CompileTimeTensorDesc* GetOutputDesc(size_t index) const { return GetOutputTdInfo(index); }
    const AnchorInstanceInfo* GetIrInputInstanceInfo(size_t index) const { return GetInputInstanceInfo(index); }
    const AnchorInstanceInfo* GetIrOutputInstanceInfo(size_t index) const { return GetOutputInstanceInfo(index); }
    size_t GetComputeNodeInputNum() const { return GetInputsNum(); }
    size_t GetComputeNodeOutputNum() const { return GetOutputsNum(); }
    const ComputeNodeInfo* GetComputeNodeInfo() const { return this; }
    const char* GetKernelName() const { return GetNodeName(); }
    const char* GetKernelType() const { return GetNodeType(); }
};

class InferShapeContext : public ExtendedKernelContext {
public:
    COMMSIM_INPUTS(const Shape*, Shape, shape_of)
    COMMSIM_INPUTS(const Tensor*, Tensor, itself)
    Shape* GetOutputShape(size_t index) { return commsim::host::shape_of(Node().outputs.at(index)); }
};

// Shapes are always known here, so functions of this kind are compiled and never called.
class InferShapeRangeContext : public ExtendedKernelContext {
public:
    COMMSIM_INPUTS(const Range<Shape>*, ShapeRange, range_of)
    Range<Shape>* GetOutputShapeRange(size_t index) { return commsim::host::range_of(Node().outputs.at(index)); }
};

class InferDataTypeContext : public ExtendedKernelContext {
public:
    COMMSIM_INPUTS(ge::DataType, DataType, type_of)
    ge::DataType GetOutputDataType(size_t index) const { return commsim::host::type_of(Node().outputs.at(index)); }
    ge::graphStatus SetOutputDataType(size_t index, ge::DataType type)
    {
        if (!Node().outputs.at(index)) return ge::GRAPH_FAILED;
        Node().outputs.at(index)->type = type;
        return ge::GRAPH_SUCCESS;
    }
};

class TilingParseContext : public ExtendedKernelContext {
public:
    fe::PlatFormInfos* GetPlatformInfo() const { return &commsim::host::platform; }
    const char* GetCompiledJson() const { return "{}"; }
    template <typename T>
    T* GetCompiledInfo() { return static_cast<T*>(Node().compile_info); }
};

class TilingContext : public ExtendedKernelContext {
public:
    COMMSIM_INPUTS(const StorageShape*, Shape, shapes_of)
    COMMSIM_INPUTS(const Tensor*, Tensor, itself)
    const StorageShape* GetOutputShape(size_t index) const
    {
        return commsim::host::shapes_of(Node().outputs.at(index));
    }
    const Tensor* GetOutputTensor(size_t index) const { return Node().outputs.at(index); }

    fe::PlatFormInfos* GetPlatformInfo() const { return &commsim::host::platform; }
    int32_t GetDeterministic() const { return 0; }
    int32_t GetDeterministicLevel() const { return 0; }
    template <typename T = void>
    const T* GetCompileInfo() const { return static_cast<const T*>(Node().compile_info); }

#define COMMSIM_SETTING(Name, field)                             \
    auto Get##Name() const { return Node().field; }              \
    ge::graphStatus Set##Name(decltype(Node().field) value)      \
    {                                                            \
        Node().field = value;                                    \
        return ge::GRAPH_SUCCESS;                                \
    }
    COMMSIM_SETTING(TilingKey, key)
    COMMSIM_SETTING(BlockDim, blocks)
    COMMSIM_SETTING(SimdNumBlocks, blocks)
    COMMSIM_SETTING(AicpuBlockDim, aicpu_blocks)
    COMMSIM_SETTING(AicpuNumBlocks, aicpu_blocks)
    COMMSIM_SETTING(ScheduleMode, schedule_mode)
    COMMSIM_SETTING(LocalMemorySize, local_memory)
    COMMSIM_SETTING(DynUBufSize, local_memory)
    COMMSIM_SETTING(TilingCond, condition)
    COMMSIM_SETTING(NeedAtomic, clears_outputs)
#undef COMMSIM_SETTING
    bool NeedAtomic() const { return GetNeedAtomic(); }

    TilingData* GetRawTilingData() const { return &Node().data; }

    template <typename T>
    T* GetTilingData()
    {
        if (sizeof(T) > Node().data.GetCapacity()) return nullptr;
        Node().data.SetDataSize(sizeof(T));
        return static_cast<T*>(Node().data.GetData());
    }

    size_t GetWorkspaceNum() const { return Node().workspace_count; }
    size_t* GetWorkspaceSizes(size_t count)
    {
        if (count > std::size(Node().workspaces)) return nullptr;
        Node().workspace_count = count;
        return Node().workspaces;
    }
};

} // namespace gert

#undef COMMSIM_INPUTS
