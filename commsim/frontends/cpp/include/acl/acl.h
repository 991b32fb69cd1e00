// The host's runtime. Each call is answered by the method of its name in runtime/acl.
//
// Only a program's host code can make these calls. In any other build they are declared and not defined.
#pragma once

#include <cstddef>
#include <cstdint>

#include "commsim/numbers.h"

#ifdef __COMMSIM_HOST__
#include "commsim/launches.h"
#define __commsim_answer(Result, ...) { return (Result)::commsim::host::ask(__func__, ##__VA_ARGS__); }
#define __commsim_host inline
#else
#define __commsim_answer(...) ;
#define __commsim_host
#endif
#define COMMSIM_CALL(name, parameters, ...) __commsim_host aclError name parameters __commsim_answer(int, ##__VA_ARGS__)

using aclError = int;
using aclrtContext = void*;
using aclrtEvent = void*;
using aclrtStream = void*;
using aclmdlRI = void*;
using aclFloat16 = uint16_t;

constexpr aclError ACL_SUCCESS = 0, ACL_ERROR_NONE = 0, ACL_ERROR_INVALID_PARAM = 100000,
                   ACL_ERROR_UNINITIALIZE = 100001, ACL_ERROR_REPEAT_INITIALIZE = 100002,
                   ACL_ERROR_BAD_ALLOC = 200000, ACL_ERROR_FAILURE = 500001;
constexpr uint32_t ACL_EVENT_SYNC = 1, ACL_EVENT_CAPTURE_STREAM_PROGRESS = 2, ACL_EVENT_TIME_LINE = 8;
constexpr uint32_t ACL_STREAM_FAST_LAUNCH = 1, ACL_STREAM_FAST_SYNC = 2;

enum aclrtRunMode { ACL_DEVICE, ACL_HOST };
enum aclrtLastErrLevel { ACL_RT_THREAD_LEVEL };
enum aclrtStreamStatus { ACL_STREAM_STATUS_COMPLETE, ACL_STREAM_STATUS_NOT_READY };
enum aclrtEventRecordedStatus { ACL_EVENT_RECORDED_STATUS_NOT_READY, ACL_EVENT_RECORDED_STATUS_COMPLETE };
enum aclmdlRICaptureMode {
    ACL_MODEL_RI_CAPTURE_MODE_GLOBAL, ACL_MODEL_RI_CAPTURE_MODE_THREAD_LOCAL, ACL_MODEL_RI_CAPTURE_MODE_RELAXED,
};
enum aclmdlRICaptureStatus {
    ACL_MODEL_RI_CAPTURE_STATUS_NONE, ACL_MODEL_RI_CAPTURE_STATUS_ACTIVE, ACL_MODEL_RI_CAPTURE_STATUS_INVALIDATED,
};
enum aclrtMemAttr { ACL_DDR_MEM, ACL_HBM_MEM };
enum aclrtMemcpyKind {
    ACL_MEMCPY_HOST_TO_HOST, ACL_MEMCPY_HOST_TO_DEVICE, ACL_MEMCPY_DEVICE_TO_HOST, ACL_MEMCPY_DEVICE_TO_DEVICE,
    ACL_MEMCPY_DEFAULT, ACL_MEMCPY_HOST_TO_BUF_TO_DEVICE, ACL_MEMCPY_INNER_DEVICE_TO_DEVICE,
};
enum aclrtMemMallocPolicy {
    ACL_MEM_MALLOC_HUGE_FIRST, ACL_MEM_MALLOC_HUGE_ONLY, ACL_MEM_MALLOC_NORMAL_ONLY, ACL_MEM_MALLOC_HUGE_FIRST_P2P,
    ACL_MEM_MALLOC_HUGE_ONLY_P2P, ACL_MEM_MALLOC_NORMAL_ONLY_P2P, ACL_MEM_MALLOC_HUGE1G_ONLY,
    ACL_MEM_MALLOC_HUGE1G_ONLY_P2P, ACL_MEM_TYPE_LOW_BAND_WIDTH = 0x100, ACL_MEM_TYPE_HIGH_BAND_WIDTH = 0x1000,
};
enum aclrtDevAttr {
    ACL_DEV_ATTR_AICORE_CORE_NUM = 101, ACL_DEV_ATTR_CUBE_CORE_NUM, ACL_DEV_ATTR_VECTOR_CORE_NUM = 201,
    ACL_DEV_ATTR_UBUF_PER_VECTOR_CORE = 204, ACL_DEV_ATTR_LOCAL_MEM_PER_VECTOR_CORE = 204,
    ACL_DEV_ATTR_TOTAL_GLOBAL_MEM_SIZE = 301,
};

COMMSIM_CALL(aclInit, (const char*))
COMMSIM_CALL(aclFinalize, ())
COMMSIM_CALL(aclrtSetDevice, (int32_t device), device)
COMMSIM_CALL(aclrtResetDevice, (int32_t))
COMMSIM_CALL(aclrtResetDeviceForce, (int32_t))
COMMSIM_CALL(aclrtGetDevice, (int32_t* device), device)
COMMSIM_CALL(aclrtGetDeviceCount, (uint32_t* count), count)
COMMSIM_CALL(aclrtGetDeviceInfo, (uint32_t, aclrtDevAttr attribute, int64_t* value), attribute, value)
COMMSIM_CALL(aclrtGetMemInfo, (aclrtMemAttr, size_t* free, size_t* total), free, total)
COMMSIM_CALL(aclrtCreateContext, (aclrtContext* context, int32_t device), context, device)
COMMSIM_CALL(aclrtDestroyContext, (aclrtContext context), context)
COMMSIM_CALL(aclrtSetCurrentContext, (aclrtContext context), context)
COMMSIM_CALL(aclrtGetCurrentContext, (aclrtContext* context), context)
__commsim_host const char* aclrtGetSocName() __commsim_answer(const char*)

COMMSIM_CALL(aclrtMalloc, (void** devPtr, size_t size, aclrtMemMallocPolicy), devPtr, size)
COMMSIM_CALL(aclrtMallocAlign32, (void** devPtr, size_t size, aclrtMemMallocPolicy), devPtr, size)
COMMSIM_CALL(aclrtFree, (void* devPtr), devPtr)
COMMSIM_CALL(aclrtMallocHost, (void** hostPtr, size_t size), hostPtr, size)
COMMSIM_CALL(aclrtFreeHost, (void* hostPtr), hostPtr)
COMMSIM_CALL(aclrtFreeWithDevSync, (void* devPtr), devPtr)
COMMSIM_CALL(aclrtMemcpy, (void* dst, size_t destMax, const void* src, size_t count, aclrtMemcpyKind), dst, destMax,
             src, count)
COMMSIM_CALL(aclrtMemcpyAsync,
             (void* dst, size_t destMax, const void* src, size_t count, aclrtMemcpyKind, aclrtStream stream), dst,
             destMax, src, count, stream)
COMMSIM_CALL(aclrtMemcpy2d,
             (void* dst, size_t dpitch, const void* src, size_t spitch, size_t width, size_t height, aclrtMemcpyKind),
             dst, dpitch, src, spitch, width, height)
COMMSIM_CALL(aclrtMemcpy2dAsync,
             (void* dst, size_t dpitch, const void* src, size_t spitch, size_t width, size_t height, aclrtMemcpyKind,
              aclrtStream stream),
             dst, dpitch, src, spitch, width, height, stream)
COMMSIM_CALL(aclrtMemset, (void* devPtr, size_t maxCount, int32_t value, size_t count), devPtr, maxCount, value, count)
COMMSIM_CALL(aclrtMemsetAsync, (void* devPtr, size_t maxCount, int32_t value, size_t count, aclrtStream stream), devPtr,
             maxCount, value, count, stream)

COMMSIM_CALL(aclrtCreateStream, (aclrtStream* stream), stream)
COMMSIM_CALL(aclrtCreateStreamWithConfig, (aclrtStream* stream, uint32_t, uint32_t), stream)
COMMSIM_CALL(aclrtDestroyStream, (aclrtStream stream), stream)
COMMSIM_CALL(aclrtDestroyStreamForce, (aclrtStream stream), stream)
COMMSIM_CALL(aclrtSynchronizeStream, (aclrtStream stream), stream)
COMMSIM_CALL(aclrtSynchronizeStreamWithTimeout, (aclrtStream stream, int32_t), stream)
COMMSIM_CALL(aclrtSynchronizeDevice, ())
COMMSIM_CALL(aclrtSynchronizeDeviceWithTimeout, (int32_t))
COMMSIM_CALL(aclrtStreamQuery, (aclrtStream stream, aclrtStreamStatus* status), stream, status)

COMMSIM_CALL(aclrtCreateEvent, (aclrtEvent* event, uint32_t flag = 0), event, flag)
COMMSIM_CALL(aclrtCreateEventWithFlag, (aclrtEvent* event, uint32_t flag), event, flag)
COMMSIM_CALL(aclrtCreateEventExWithFlag, (aclrtEvent* event, uint32_t flag), event, flag)
COMMSIM_CALL(aclrtDestroyEvent, (aclrtEvent event), event)
COMMSIM_CALL(aclrtRecordEvent, (aclrtEvent event, aclrtStream stream), event, stream)
COMMSIM_CALL(aclrtResetEvent, (aclrtEvent event, aclrtStream stream), event, stream)
COMMSIM_CALL(aclrtStreamWaitEvent, (aclrtStream stream, aclrtEvent event, int32_t = 0), stream, event)
COMMSIM_CALL(aclrtSynchronizeEvent, (aclrtEvent event), event)
COMMSIM_CALL(aclrtSynchronizeEventWithTimeout, (aclrtEvent event, int32_t), event)
COMMSIM_CALL(aclrtQueryEventStatus, (aclrtEvent event, aclrtEventRecordedStatus* status), event, status)
COMMSIM_CALL(aclrtEventElapsedTime, (float* ms, aclrtEvent start, aclrtEvent end), ms, start, end)

COMMSIM_CALL(aclmdlRICaptureBegin, (aclrtStream stream, aclmdlRICaptureMode mode), stream, mode)
COMMSIM_CALL(aclmdlRICaptureEnd, (aclrtStream stream, aclmdlRI* modelRI), stream, modelRI)
COMMSIM_CALL(aclmdlRICaptureGetInfo, (aclrtStream stream, aclmdlRICaptureStatus* status, aclmdlRI* modelRI), stream,
             status, modelRI)
COMMSIM_CALL(aclmdlRICaptureThreadExchangeMode, (aclmdlRICaptureMode* mode), mode)
COMMSIM_CALL(aclmdlRIExecuteAsync, (aclmdlRI modelRI, aclrtStream stream), modelRI, stream)
COMMSIM_CALL(aclmdlRIDebugJsonPrint, (aclmdlRI modelRI, const char* path, uint32_t), modelRI, path)
COMMSIM_CALL(aclmdlRIDestroy, (aclmdlRI modelRI), modelRI)

#undef COMMSIM_CALL

// A call that fails is a finding, so none leaves an error behind.
inline aclError aclrtGetLastError(aclrtLastErrLevel) { return ACL_SUCCESS; }
inline aclError aclrtPeekAtLastError(aclrtLastErrLevel) { return ACL_SUCCESS; }
inline const char* aclGetRecentErrMsg() { return nullptr; }

inline aclError aclrtGetRunMode(aclrtRunMode* mode) { return *mode = ACL_HOST, ACL_SUCCESS; }
inline float aclFloat16ToFloat(aclFloat16 value) { return __builtin_bit_cast(half, value); }
inline aclFloat16 aclFloatToFloat16(float value) { return half(value).bits; }
