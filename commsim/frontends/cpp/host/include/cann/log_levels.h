// The logging and error reporting under the operators' macros. Only errors are kept, to explain a refusal.
#pragma once

#include "contexts.h"
#include "secure_c.h"

enum { DLOG_DEBUG, DLOG_INFO, DLOG_WARN, DLOG_ERROR, DLOG_NULL, DLOG_EVENT = 16 };
enum { OP = 63, ASCENDCKERNEL = 73 }; // the modules that log
enum { DLOG_TYPE_DEBUG, DLOG_TYPE_RUN };

namespace commsim::host {
void log_error(const char* file, int line, const char* format, ...);
}

#define COMMSIM_LOG(...) ::commsim::host::log_error(__FILE__, __LINE__, __VA_ARGS__)

inline int32_t CheckLogLevel(int32_t, int32_t level) { return level == DLOG_ERROR; }
inline int32_t AlogCheckDebugLevel(uint32_t, int32_t level) { return level == DLOG_ERROR; }
#define DlogRecord(module, level, ...) ((level) == DLOG_ERROR ? COMMSIM_LOG(__VA_ARGS__) : void())
#define AlogRecord(module, type, level, ...) DlogRecord(module, level, __VA_ARGS__)
#define DlogSub(module, part, level, ...) DlogRecord(module, level, __VA_ARGS__)
#define dlog_error(module, ...) COMMSIM_LOG(__VA_ARGS__)
#define dlog_warn(...) void()
#define dlog_info(...) void()
#define dlog_debug(...) void()

#define REPORT_INNER_ERR_MSG(code, ...) COMMSIM_LOG(__VA_ARGS__)
#define REPORT_INNER_ERROR REPORT_INNER_ERR_MSG
#define REPORT_CALL_ERROR REPORT_INNER_ERR_MSG
#define REPORT_PREDEFINED_ERR_MSG(code, ...) COMMSIM_LOG("error %s", std::string(code).c_str())
#define REPORT_INPUT_ERROR REPORT_PREDEFINED_ERR_MSG
