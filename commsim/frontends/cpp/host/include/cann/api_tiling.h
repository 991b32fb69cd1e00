// The host side of Ascend C's high-level APIs. What is only declared is refused if it is called.
#pragma once

#include "log_levels.h"
#include "tiling_data.h"

namespace AscendC {

constexpr int32_t BLOCK_CUBE = 16, ONE_BLK_SIZE = 32, ONE_REPEAT_BYTE_SIZE = 256;

class Mc2CcTilingConfig {
public:
    explicit Mc2CcTilingConfig(const std::string& group, uint32_t operation, const std::string& algorithm,
                               uint32_t reduction = 0, uint8_t dstType = 0, uint8_t srcType = 0, uint8_t engine = 0)
    {
        SetGroupName(group);
        SetOpType(operation);
        SetAlgConfig(algorithm);
        SetReduceType(reduction, dstType, srcType);
        SetCommEngine(engine);
    }

    uint32_t GetTiling(Mc2InitTiling& tiling) { return tiling = start, 0; }
    uint32_t GetTiling(Mc2CcTiling& tiling) { return tiling = task, 0; }

    uint32_t SetGroupName(const std::string& name)
    {
        return strcpy_s(task.groupName, sizeof task.groupName, name.c_str());
    }
    uint32_t SetAlgConfig(const std::string& text)
    {
        return strcpy_s(task.algConfig, sizeof task.algConfig, text.c_str());
    }
    uint32_t SetOpType(uint32_t value) { return task.opType = value, 0; }
    uint32_t SetStepSize(uint8_t value) { return task.stepSize = value, 0; }
    uint32_t SetSkipLocalRankCopy(uint8_t value) { return task.skipLocalRankCopy = value, 0; }
    uint32_t SetSkipBufferWindowCopy(uint8_t value) { return task.skipBufferWindowCopy = value, 0; }
    uint32_t SetCommEngine(uint8_t value) { return task.commEngine = value, 0; }
    uint32_t SetDebugMode(uint8_t value) { return start.debugMode = value, 0; }
    uint32_t SetQueueNum(uint16_t value) { return start.queueNum = value, 0; }
    uint32_t SetCommBlockNum(uint16_t value) { return start.commBlockNum = value, 0; }
    uint32_t SetReduceType(uint32_t reduction, uint8_t dstType = 0, uint8_t srcType = 0)
    {
        task.reduceType = reduction, task.dstDataType = dstType, task.srcDataType = srcType;
        return 0;
    }

private:
    Mc2InitTiling start{};
    Mc2CcTiling task{};
};

using TensorShape = ge::Shape;

// As the vendor's, it leaves both sizes alone unless the shape is of rows of whole blocks.
inline void GetCumSumMaxMinTmpSize(const ge::Shape& shape, uint32_t itemsize, bool isLastAxis, bool, uint32_t& most,
                                   uint32_t& least)
{
    constexpr uint32_t ROWS_AT_ONCE = 16;
    const uint32_t rows = shape.GetDim(0), width = shape.GetDim(1);
    if (shape.GetDimNum() != 2 || !width || width * itemsize % ONE_BLK_SIZE) return;
    const uint32_t row_bytes = width * (itemsize == 2 ? 6 : 8);
    least = isLastAxis ? ROWS_AT_ONCE * row_bytes : itemsize == 2 ? rows * width * sizeof(float) : 0;
    most = isLastAxis ? least * ((rows + ROWS_AT_ONCE - 1) / ROWS_AT_ONCE) : least;
}

// Each takes and gives whatever the vendor's does.
bool SoftMaxTilingFunc(...), SoftMaxFlashTilingFunc(...), SoftMaxFlashV2TilingFunc(...), SoftMaxGradTilingFunc(...),
    TopKTilingFunc(...), GetTopKMaxMinTmpSize(...), GetRmsNormTilingInfo(...), GetRmsNormMaxMinTmpSize(...),
    GetLayerNormNDTilingInfo(...), GetLayerNormMaxMinTmpSize(...), GetConfusionTransposeTilingInfo(...),
    GetSigmoidMaxMinTmpSize(...), GetSelectWithBytesMaskMaxMinTmpSize(...), GetBroadCastMaxMinTmpSize(...),
    GetAscendQuantMaxMinTmpSize(...), GetAscendDequantMaxMinTmpSize(...), GetSumMaxMinTmpSize(...);
uint32_t GetSoftMaxMinTmpSize(...), GetSoftMaxMaxTmpSize(...), GetSoftMaxFlashV2MinTmpSize(...),
    GetSoftMaxFlashV2MaxTmpSize(...), GetSoftMaxGradMinTmpSize(...), GetSoftMaxGradMaxTmpSize(...),
    GetDropOutMinTmpSize(...), GetSortTmpSize(...), GetConcatTmpSize(...);
enum TopKMode { TOPK_NORMAL, TOPK_NSMALL };

} // namespace AscendC

namespace optiling {
#define COMMSIM_EMPTY(Name) BEGIN_TILING_DATA_DEF(Name) TILING_DATA_FIELD_DEF(uint64_t, unused) END_TILING_DATA_DEF
COMMSIM_EMPTY(SoftMaxTiling) COMMSIM_EMPTY(TopkTiling) COMMSIM_EMPTY(RmsNormTiling) COMMSIM_EMPTY(LayerNormTiling)
COMMSIM_EMPTY(ConfusionTransposeTiling)
#undef COMMSIM_EMPTY
} // namespace optiling

namespace matmul_tiling {

enum class DataType : int32_t {
    DT_FLOAT, DT_FLOAT16, DT_INT8, DT_INT32, DT_UINT8, DT_INT16 = 6, DT_UINT16, DT_UINT32, DT_INT64, DT_UINT64,
    DT_DOUBLE, DT_BOOL, DT_BF16 = 27, DT_UNDEFINED, DT_INT4, DT_UINT1, DT_INT2, DT_UINT2, DT_BFLOAT16, DT_HIFLOAT8,
    DT_FLOAT8_E4M3FN, DT_FLOAT8_E5M2, DT_FLOAT8_E8M0, DT_FLOAT4_E2M1, DT_FLOAT4_E1M2, DT_MAX,
};
enum class TPosition : int32_t {
    GM, A1, A2, B1, B2, C1, C2, CO1, CO2, VECIN, VECOUT, VECCALC, LCM = VECCALC, SPM, SHM = SPM, TSCM, MAX,
};
enum class CubeFormat : int32_t { ND, NZ, ZN, ZZ, NN, ND_ALIGN, SCALAR, VECTOR };
enum class MatrixTraverse : int32_t { NOSET, FIRSTM, FIRSTN };
enum class DequantType : int32_t { SCALAR, TENSOR };
enum class ScheduleType : int32_t { INNER_PRODUCT, OUTER_PRODUCT };

struct PlatformInfo {
    platform_ascendc::SocVersion socVersion;
    uint64_t l1Size = 0, l0CSize = 0, ubSize = 0, l0ASize = 0, l0BSize = 0;
};

struct MatmulApiTilingBase {
    MatmulApiTilingBase();
    explicit MatmulApiTilingBase(const platform_ascendc::PlatformAscendC&);
    explicit MatmulApiTilingBase(const PlatformInfo&);
#define COMMSIM_CALL(Name)        \
    template <typename... Values> \
    int32_t Name(Values&&...) const { return Unsupported(); }
    COMMSIM_CALL(SetAType) COMMSIM_CALL(SetBType) COMMSIM_CALL(SetCType) COMMSIM_CALL(SetBiasType)
    COMMSIM_CALL(SetShape) COMMSIM_CALL(SetOrgShape) COMMSIM_CALL(SetSingleShape) COMMSIM_CALL(SetBias)
    COMMSIM_CALL(EnableBias) COMMSIM_CALL(SetFixSplit) COMMSIM_CALL(SetBufferSpace) COMMSIM_CALL(SetTraverse)
    COMMSIM_CALL(SetDim) COMMSIM_CALL(SetDequantType) COMMSIM_CALL(SetSplitRange) COMMSIM_CALL(SetSingleRange)
    COMMSIM_CALL(SetAlignSplit) COMMSIM_CALL(SetALayout) COMMSIM_CALL(SetBLayout) COMMSIM_CALL(SetCLayout)
    COMMSIM_CALL(SetBatchNum) COMMSIM_CALL(SetDoubleBuffer) COMMSIM_CALL(SetMatmulConfigParams)
    COMMSIM_CALL(EnableMultiCoreSplitK) COMMSIM_CALL(GetTiling) COMMSIM_CALL(GetBaseM) COMMSIM_CALL(GetBaseN)
    COMMSIM_CALL(GetBaseK) COMMSIM_CALL(GetSingleShape) COMMSIM_CALL(GetCoreNum)
#undef COMMSIM_CALL
    int32_t Unsupported() const;
};
struct MatmulApiTiling : MatmulApiTilingBase { using MatmulApiTilingBase::MatmulApiTilingBase; };
struct MultiCoreMatmulTiling : MatmulApiTilingBase { using MatmulApiTilingBase::MatmulApiTilingBase; };
struct BatchMatmulTiling : MatmulApiTilingBase { using MatmulApiTilingBase::MatmulApiTilingBase; };

} // namespace matmul_tiling
