// A tiling key that stands for the template arguments of the kernel.
#pragma once

#include "ascendc/template_constants.h"
#include "graph_types.h"

namespace commsim::host {

struct KeyParameter {
    enum Kind { VALUE, TYPE, LISTED, CORES } kind;
    std::string name;
    uint32_t bits;
    std::vector<uint64_t> declared;

    // An integer's declaration starts with its form: a list, or a count of ranges, their ends, and then a list.
    std::vector<uint64_t> Choices() const
    {
        if (kind != LISTED) return declared;
        const size_t listed = declared[0] == ASCENDC_TPL_UI_LIST ? 1 : 2 + 2 * declared[1];
        std::vector<uint64_t> values;
        for (size_t i = 2; i < listed; i += 2) {
            for (uint64_t value = declared[i]; value <= declared[i + 1]; value++) values.push_back(value);
        }
        values.insert(values.end(), declared.begin() + listed, declared.end());
        return values;
    }
};

// One ASCENDC_TPL_ARGS_SEL has these. Those without a parameter are named "struct" and "cores".
struct KeyChoice {
    KeyParameter parameter;
    std::string text;
};
using KeySelections = std::vector<std::vector<KeyChoice>>;

struct TemplateArguments {
    std::vector<std::pair<KeyParameter::Kind, uint64_t>> values;
    std::string tiling_struct;
    int64_t cores = -1;
};

inline std::map<uint64_t, TemplateArguments> template_arguments;

inline KeySelections& key_selections()
{
    static KeySelections all;
    return all;
}

// Returns INVALID_TILING_KEY, and logs why, unless the header declares and selects these values.
uint64_t encode_key(const std::vector<KeyParameter>& parameters, const std::vector<uint64_t>& values);

template <typename... Values>
std::vector<uint64_t> numbers(Values... values) { return {static_cast<uint64_t>(values)...}; }

} // namespace commsim::host

#define COMMSIM_KEY(kind, name, bits, ...)                                                     \
    ::commsim::host::KeyParameter                                                              \
    {                                                                                          \
        ::commsim::host::KeyParameter::kind, name, bits, ::commsim::host::numbers(__VA_ARGS__) \
    }

#define ASCENDC_TPL_DTYPE_DECL(name, ...) COMMSIM_KEY(VALUE, #name, 8, __VA_ARGS__)
#define ASCENDC_TPL_DATATYPE_DECL(name, ...) COMMSIM_KEY(TYPE, #name, 8, __VA_ARGS__)
#define ASCENDC_TPL_FORMAT_DECL(name, ...) COMMSIM_KEY(VALUE, #name, 8, __VA_ARGS__)
#define ASCENDC_TPL_BOOL_DECL(name, ...) COMMSIM_KEY(VALUE, #name, 1, __VA_ARGS__)
#define ASCENDC_TPL_UINT_DECL(name, bits, ...) COMMSIM_KEY(LISTED, #name, bits, __VA_ARGS__)
#define ASCENDC_TPL_KERNEL_TYPE_DECL(name, ...) COMMSIM_KEY(CORES, #name, 8, __VA_ARGS__)
#define ASCENDC_TPL_ARGS_DECL(Operator, ...) \
    static const std::vector<::commsim::host::KeyParameter> __commsim_key_parameters{__VA_ARGS__}

#define ASCENDC_TPL_DTYPE_SEL(name, ...) {COMMSIM_KEY(VALUE, #name, 0, __VA_ARGS__)}
#define ASCENDC_TPL_DATATYPE_SEL(name, ...) {COMMSIM_KEY(TYPE, #name, 0, __VA_ARGS__)}
#define ASCENDC_TPL_FORMAT_SEL(name, ...) {COMMSIM_KEY(VALUE, #name, 0, __VA_ARGS__)}
#define ASCENDC_TPL_BOOL_SEL(name, ...) {COMMSIM_KEY(VALUE, #name, 0, __VA_ARGS__)}
#define ASCENDC_TPL_UINT_SEL(name, ...) {COMMSIM_KEY(LISTED, #name, 0, __VA_ARGS__)}
#define ASCENDC_TPL_SHARED_KERNEL_TYPE_SEL(name, ...) {COMMSIM_KEY(CORES, #name, 0, __VA_ARGS__)}
#define ASCENDC_TPL_KERNEL_TYPE_SEL(...) {COMMSIM_KEY(CORES, "cores", 0, __VA_ARGS__)}
#define ASCENDC_TPL_DETERMINISTIC_SEL(...) {COMMSIM_KEY(VALUE, "deterministic", 0, __VA_ARGS__)}
#define ASCENDC_TPL_TILING_STRUCT_SEL(...) {COMMSIM_KEY(VALUE, "struct", 0), #__VA_ARGS__}
#define ASCENDC_TPL_ARGS_SEL(...) std::vector<::commsim::host::KeyChoice>{__VA_ARGS__}
#define ASCENDC_TPL_SEL(...)                                                                                         \
    static const auto& __commsim_key_selections = ::commsim::host::key_selections() = ::commsim::host::KeySelections \
    {                                                                                                                \
        __VA_ARGS__                                                                                                  \
    }

#define GET_TPL_TILING_KEY(...) \
    ::commsim::host::encode_key(__commsim_key_parameters, ::commsim::host::numbers(__VA_ARGS__))
#define ASCENDC_TPL_SEL_PARAM(context, ...) (context)->SetTilingKey(GET_TPL_TILING_KEY(__VA_ARGS__))
