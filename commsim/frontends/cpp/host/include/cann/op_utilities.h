// The arithmetic, shape and platform helpers of the vendor's operator base library.
#pragma once

#include "op_log.h"

namespace Ops::Base {

template <typename T>
T FloorDiv(T value, T unit) { return unit ? value / unit : value; }
template <typename T>
T CeilDiv(T value, T unit) { return unit ? value / unit + (value % unit && (value < 0) == (unit < 0)) : value; }
template <typename T>
T CeilAlign(T value, T unit) { return CeilDiv(value, unit) * unit; }
template <typename T>
T FloorAlign(T value, T unit) { return unit ? value / unit * unit : 0; }

inline bool IsUnknownRank(const gert::Shape& shape) { return shape == gert::Shape{ge::UNKNOWN_DIM_NUM}; }
inline void SetUnknownRank(gert::Shape& shape) { shape = {ge::UNKNOWN_DIM_NUM}; }
inline bool IsUnknownShape(const gert::Shape& shape) { return std::count(&shape[0], &shape[shape.GetDimNum()], -1); }
inline void SetUnknownShape(int64_t rank, gert::Shape& shape)
{
    shape.SetScalar();
    while (rank-- > 0) shape.AppendDim(ge::UNKNOWN_DIM);
}

inline platform_ascendc::PlatformAscendC& Chip() { return *platform_ascendc::PlatformAscendCManager::GetInstance(); }
inline uint32_t GetAivCoreNum(const void*) { return Chip().GetCoreNumAiv(); }
inline uint32_t GetAicCoreNum(const void*) { return Chip().GetCoreNumAic(); }
inline uint32_t GetVRegSize(const void*) { return Chip().GetVecRegLen(); }
inline uint32_t GetWorkspaceSize(const void*) { return Chip().GetLibApiWorkSpaceSize(); }
inline uint32_t GetUbBlockSize(const void*) { return 32; }
inline uint32_t GetUbSize(const void*)
{
    uint64_t size;
    Chip().GetCoreMemSize(platform_ascendc::CoreMemType::UB, size);
    return size;
}

} // namespace Ops::Base
