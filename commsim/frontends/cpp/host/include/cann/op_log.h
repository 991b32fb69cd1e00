// The logging and checking macros of the vendor's operator base library.
#pragma once

#include "log_levels.h"

namespace Ops::Base {

inline std::string GetOpInfo(const std::string& name) { return name; }
inline std::string GetOpInfo(const char* name) { return name ? name : "nil"; }
inline std::string GetOpInfo(const gert::ComputeNodeInfo* context) { return context ? context->GetNodeName() : "nil"; }
inline const char* GetSafeStr(const char* text) { return text ? text : "nil"; }
inline const char* GetSafeStr(const std::string& text) { return text.c_str(); }

inline std::string ToString(ge::DataType type) { return ge::TypeUtils::DataTypeToSerialString(type); }
inline std::string ToString(ge::Format format) { return ge::GetFormatName(format); }

inline std::string ToString(const std::vector<int64_t>& values)
{
    std::string text;
    for (int64_t value : values) text += (text.empty() ? "" : ", ") + std::to_string(value);
    return "[" + text + "]";
}

inline std::string ToString(const gert::Shape& shape)
{
    return ToString(std::vector(&shape[0], &shape[shape.GetDimNum()]));
}
inline std::string ToString(const gert::Shape* shape) { return shape ? ToString(*shape) : "nil"; }

} // namespace Ops::Base

#define OP_LOGE(name, ...) COMMSIM_LOG(__VA_ARGS__)
#define OP_LOGE_WITHOUT_REPORT(name, ...) COMMSIM_LOG(__VA_ARGS__)
#define D_OP_LOGE(name, ...) COMMSIM_LOG(__VA_ARGS__)
#define OP_LOGW(...) void()
#define OP_LOGI(...) void()
#define OP_LOGD(...) void()
#define OP_EVENT(...) void()
#define OP_LOG_FULL(...) void()
#define D_OP_LOGW(...) void()
#define D_OP_LOGI(...) void()
#define D_OP_LOGD(...) void()

#ifndef unlikely
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define likely(condition) __builtin_expect(!!(condition), 1)
#endif

#define OP_CHECK_IF(condition, report, action) \
    do {                                       \
        if (condition) {                       \
            report;                            \
            action;                            \
        }                                      \
    } while (0)

#define OP_CHECK_NULL_WITH_CONTEXT(context, pointer) \
    OP_CHECK_IF((pointer) == nullptr, COMMSIM_LOG("%s is nullptr", #pointer), return ge::GRAPH_FAILED)
