// OpDef: an operator's inputs, outputs, attributes and chips. driver.cpp reads the public members.
#pragma once

#include <deque>

#include "registry.h"

// A setting that changes nothing in a single call with known shapes.
#define COMMSIM_IGNORED(Name)     \
    template <typename... Values> \
    auto& Name(Values&&...) { return *this; }

namespace commsim::host {

// Asking for a name again gives the same item.
template <typename T>
T& named(std::deque<T>& items, const char* name)
{
    for (T& item : items) {
        if (item.name == name) return item;
    }
    items.emplace_back().name = name;
    return items.back();
}

} // namespace commsim::host

namespace ops {

enum Option { IGNORE, OPTIONAL, REQUIRED, DYNAMIC, VIRTUAL };
enum class DependScope { ALL, TILING };
enum class FollowType { ALL, DTYPE, FORMAT, SHAPE };
enum class InitValueType { INIT_VALUE_UINT64_T };
enum class ScalarType { UINT64, INT64, UINT32, INT32, UINT16, INT16, UINT8, INT8, FLOAT32, FLOAT16 };
enum class HcclServerType { AICPU, AICORE, CCU, MAX };
enum class FormatCheckOption { DEFAULT, STRICT };

struct OpParamDef {
    using Formats = std::vector<ge::Format>;

    auto& ParamType(Option value) { return option = value, *this; }
    // Entry i of every parameter's DataType is one combination. A DataTypeList goes with any of them.
    auto& DataType(std::vector<ge::DataType> values) { return types = values, is_free = false, *this; }
    auto& DataTypeList(std::vector<ge::DataType> values) { return types = values, is_free = true, *this; }
    auto& ValueDepend(Option value, DependScope = DependScope::ALL) { return is_by_value = value != IGNORE, *this; }
    auto& Follow(const char* input, FollowType what = FollowType::ALL)
    {
        if (what == FollowType::ALL || what == FollowType::DTYPE) type_from = input;
        if (what == FollowType::ALL || what == FollowType::SHAPE) shape_from = input;
        return *this;
    }
    auto& InitValue(uint64_t value) { return initial = std::to_string(value), *this; }

    auto& Format(Formats) { return *this; }
    auto& FormatList(Formats) { return *this; }
    auto& UnknownShapeFormat(Formats) { return *this; }
    auto& FormatForBinQuery(Formats) { return *this; }
    auto& DataTypeForBinQuery(std::vector<ge::DataType>) { return *this; }
    COMMSIM_IGNORED(AutoContiguous) COMMSIM_IGNORED(IgnoreContiguous) COMMSIM_IGNORED(Scalar)
    COMMSIM_IGNORED(ScalarList) COMMSIM_IGNORED(To) COMMSIM_IGNORED(Version) COMMSIM_IGNORED(Comment)
    COMMSIM_IGNORED(OutputShapeDependOnCompute)

    std::string name, type_from, shape_from, initial = "null";
    Option option = REQUIRED;
    std::vector<ge::DataType> types;
    bool is_free = false, is_by_value = false;
};

struct OpAttrDef {
    auto& AttrType(Option value) { return option = value, *this; }

#define COMMSIM_KIND(Name, Type)                         \
    auto& Name() { return kind = #Name, *this; }         \
    auto& Name(Type value) { return fallback = json(value), Name(); }
    COMMSIM_KIND(Bool, bool)
    COMMSIM_KIND(Int, int64_t)
    COMMSIM_KIND(Float, float)
    COMMSIM_KIND(String, const std::string&)
    COMMSIM_KIND(ListBool, std::vector<bool>)
    COMMSIM_KIND(ListInt, std::vector<int64_t>)
    COMMSIM_KIND(ListFloat, std::vector<float>)
    COMMSIM_KIND(ListListInt, std::vector<std::vector<int64_t>>)
#undef COMMSIM_KIND
    COMMSIM_IGNORED(Version) COMMSIM_IGNORED(Comment)

    static std::string json(bool value) { return value ? "true" : "false"; }
    static std::string json(int64_t value) { return std::to_string(value); }
    static std::string json(float value);
    static std::string json(const std::string& value);
    template <typename T>
    static std::string json(const std::vector<T>& values)
    {
        std::string text;
        for (const T& value : values) text += (text.empty() ? "" : ",") + json(value);
        return "[" + text + "]";
    }

    std::string name, kind, fallback = "null";
    Option option = REQUIRED;
};

// What holds for one chip. Its parameters replace those of the same name.
struct OpAICoreConfig {
    OpAICoreConfig(const char* = "") {}
    OpParamDef& Input(const char* name) { return commsim::host::named(inputs, name); }
    OpParamDef& Output(const char* name) { return commsim::host::named(outputs, name); }
    auto& ExtendCfgInfo(const char* key, const char* value) { return settings[key] = value, *this; }
    COMMSIM_IGNORED(DynamicCompileStaticFlag) COMMSIM_IGNORED(DynamicFormatFlag) COMMSIM_IGNORED(DynamicRankSupportFlag)
    COMMSIM_IGNORED(DynamicShapeSupportFlag) COMMSIM_IGNORED(NeedCheckSupportFlag) COMMSIM_IGNORED(PrecisionReduceFlag)

    std::deque<OpParamDef> inputs, outputs;
    std::map<std::string, std::string> settings;
};

struct OpAICoreDef {
    auto& SetTiling(uint32_t (*function)(gert::TilingContext*)) { return functions->tiling = function, *this; }
    auto& AddConfig(const char* chip, const OpAICoreConfig& config = {}) { return chips[chip] = config, *this; }
    COMMSIM_IGNORED(SetCheckSupport) COMMSIM_IGNORED(SetOpSelectFormat) COMMSIM_IGNORED(SetOpSupportInfo)
    COMMSIM_IGNORED(SetOpSpecInfo) COMMSIM_IGNORED(SetParamGeneralize) COMMSIM_IGNORED(LaunchWithZeroEleOutputTensors)

    commsim::host::Functions* functions;
    std::map<std::string, OpAICoreConfig> chips;
};

struct OpMC2Def {
    auto& HcclGroup(const char* attribute) { return groups.push_back(attribute), *this; }
    auto& HcclGroup(std::initializer_list<const char*> attributes) { return HcclGroup(std::vector(attributes)); }
    OpMC2Def& HcclGroup(const std::vector<const char*>& attributes)
    {
        groups.insert(groups.end(), attributes.begin(), attributes.end());
        return *this;
    }
    COMMSIM_IGNORED(HcclServerType)

    std::vector<std::string> groups;
};

class OpDef {
public:
    explicit OpDef(const char* type) { core.functions = &commsim::host::functions_of(type); }
    OpParamDef& Input(const char* name) { return common.Input(name); }
    OpParamDef& Output(const char* name) { return common.Output(name); }
    OpAttrDef& Attr(const char* name) { return commsim::host::named(attributes, name); }
    OpAICoreDef& AICore() { return core; }
    OpMC2Def& MC2() { return communication; }
    auto& SetInferShape(uint32_t (*function)(gert::InferShapeContext*))
    {
        return core.functions->infer_shape = function, *this;
    }
    auto& SetInferDataType(uint32_t (*function)(gert::InferDataTypeContext*))
    {
        return core.functions->infer_types = function, *this;
    }
    COMMSIM_IGNORED(SetInferShapeRange) COMMSIM_IGNORED(FormatMatchMode) COMMSIM_IGNORED(EnableFallBack)
    COMMSIM_IGNORED(Comment)

    OpAICoreConfig common;
    std::deque<OpAttrDef> attributes;
    OpAICoreDef core;
    OpMC2Def communication;
};

} // namespace ops

#undef COMMSIM_IGNORED

namespace commsim::host {

using OpDefMaker = ops::OpDef* (*)();

inline OpDefMaker& definition_of(const std::string& type)
{
    static std::map<std::string, OpDefMaker> all;
    return all[type];
}

} // namespace commsim::host

#define OP_ADD(Type, ...) \
    static auto COMMSIM_UNIQUE = ::commsim::host::definition_of(#Type) = \
        []() -> ::ops::OpDef* { return new Type(#Type); }
