// The cube core's way out of L0C.
#pragma once

#include "copies.h"

namespace AscendC {

enum class CO2Layout : uint8_t { NZ, ROW_MAJOR, COLUMN_MAJOR };
struct FixpipeConfig {
    CO2Layout format;
    bool isToUB = false;
};
inline constexpr FixpipeConfig CFG_NZ{CO2Layout::NZ}, CFG_ROW_MAJOR{CO2Layout::ROW_MAJOR};
inline constexpr FixpipeConfig CFG_COLUMN_MAJOR{CO2Layout::COLUMN_MAJOR};

struct FixpipeParamsV220 {
    FixpipeParamsV220() = default;
    FixpipeParamsV220(uint16_t columns, uint16_t rows, uint16_t srcPitch, uint32_t dstPitch, bool relu,
                      QuantMode_t quant = NoQuant, uint64_t scale = 0, uint16_t matrices = 1,
                      uint16_t srcMatrixPitch = 0, uint16_t dstMatrixPitch = 0, uint8_t flag = 0,
                      bool split = false)
        : nSize(columns),
          mSize(rows),
          srcStride(srcPitch),
          dstStride(dstPitch),
          reluEn(relu),
          quantPre(quant),
          deqScalar(scale),
          ndNum(matrices),
          srcNdStride(srcMatrixPitch),
          dstNdStride(dstMatrixPitch),
          unitFlag(flag),
          isChannelSplit(split)
    {
    }

    uint16_t nSize = 0, mSize = 0, srcStride = 0;
    uint32_t dstStride = 0;
    bool reluEn = false;
    QuantMode_t quantPre = NoQuant;
    uint64_t deqScalar = 0;
    uint16_t ndNum = 1, srcNdStride = 0, dstNdStride = 0;
    uint8_t unitFlag = 0;
    bool isChannelSplit = false;
};

struct DataCopyCO12DstParams {
    DataCopyCO12DstParams() = default;
    DataCopyCO12DstParams(uint16_t columns, uint16_t rows, uint32_t dstPitch, uint16_t srcPitch, QuantMode_t quant,
                          uint8_t relu, bool split, bool nz2nd)
        : nSize(columns), mSize(rows), dstStride(dstPitch), srcStride(srcPitch), quantPre(quant), reluPre(relu),
          channelSplit(split), nz2ndEn(nz2nd) {}

    uint16_t nSize = 0, mSize = 0;
    uint32_t dstStride = 0;
    uint16_t srcStride = 0;
    QuantMode_t quantPre = NoQuant;
    uint8_t reluPre = 0;
    bool channelSplit = false, nz2ndEn = false;
    uint8_t sid = 0, unitFlag = 0;
};

struct Nz2NdParams {
    uint16_t ndNum = 1, srcNdStride = 0;
    uint32_t dstNdStride = 0;

    Nz2NdParams() = default;
    Nz2NdParams(uint16_t ndNum, uint16_t srcNdStride, uint32_t dstNdStride)
        : ndNum(ndNum), srcNdStride(srcNdStride), dstNdStride(dstNdStride) {}
};

struct Nz2DnParams {
    uint16_t dnNum = 1, srcNzMatrixStride = 0;
    uint32_t dstDnMatrixStride = 0;
    uint16_t srcNzC0Stride = 0;

    Nz2DnParams() = default;
    Nz2DnParams(uint16_t dnNum, uint16_t srcNzMatrixStride, uint32_t dstDnMatrixStride, uint16_t srcNzC0Stride)
        : dnNum(dnNum), srcNzMatrixStride(srcNzMatrixStride), dstDnMatrixStride(dstDnMatrixStride),
          srcNzC0Stride(srcNzC0Stride) {}
};

// Its dstStride counts elements in all layouts.
template <CO2Layout format = CO2Layout::ROW_MAJOR>
struct FixpipeParamsArch3510 {
    FixpipeParamsArch3510() = default;
    FixpipeParamsArch3510(uint16_t columns, uint16_t rows, uint16_t srcPitch, uint32_t dstPitch)
        : nSize(columns), mSize(rows), srcStride(srcPitch), dstStride(dstPitch) {}

    uint16_t nSize = 0, mSize = 0, srcStride = 0;
    uint32_t dstStride = 0;
    QuantMode_t quantPre = NoQuant;
    uint64_t deqScalar = 0;
    bool reluEn = false;
    uint8_t unitFlag = 0, dualDstCtl = 0;
    bool subBlockId = false;
    Std::conditional_t<format == CO2Layout::NZ, uint8_t,
                       Std::conditional_t<format == CO2Layout::ROW_MAJOR, Nz2NdParams, Nz2DnParams>> params{};
    bool isChannelSplit = false;
};
template <CO2Layout format = CO2Layout::ROW_MAJOR>
struct FixpipeParamsC310 : FixpipeParamsArch3510<format> {
    using FixpipeParamsArch3510<format>::FixpipeParamsArch3510;
};

inline void SetNdParaImpl(uint64_t config)
{
    if (!commsim::skips_cube_work()) (commsim::engine::is_950() ? set_loop3_para : set_nd_para)(config);
}

inline void SetFixpipeNz2ndFlag(uint16_t ndNum, uint16_t srcNdStride, uint32_t dstNdStride)
{
    SetNdParaImpl(ndNum | uint64_t{srcNdStride} << 16 | uint64_t{dstNdStride} << 32);
}

inline void SetFixpipePreQuantFlag(uint64_t config)
{
    if (!commsim::skips_cube_work()) set_quant_pre(config);
}

template <typename T>
void SetFixPipeConfig(const LocalTensor<T>& relu, const LocalTensor<T>& quant, bool = false)
{
    if (!commsim::skips_cube_work()) set_fpc(commsim::offset_of(relu) >> 6 | commsim::offset_of(quant) >> 7 << 8);
}

template <typename T, bool isRelu = false>
void SetFixPipeConfig(const LocalTensor<T>& table, bool = false)
{
    const uint32_t offset = commsim::offset_of(table);
    if (!commsim::skips_cube_work()) set_fpc(isRelu ? offset >> 6 : offset >> 7 << 8);
}

} // namespace AscendC

namespace commsim {

// What only the 950's Fixpipe can be asked for.
struct FixpipeExtras {
    bool nz2dn = false;
    uint8_t dualDst = 0;
    bool subBlock = false;
};

template <typename T, typename U>
void fixpipe(const AscendC::GlobalTensor<T>& dst, const AscendC::LocalTensor<U>& src,
             const AscendC::DataCopyCO12DstParams& p, FixpipeExtras extras)
{
    copy_matrix_cc_to_gm(dst.Pointer(), src.Pointer(), p.sid, p.nSize, p.mSize, p.dstStride, p.srcStride, p.unitFlag,
                         p.quantPre, p.reluPre, p.channelSplit, p.nz2ndEn, extras.nz2dn);
}

template <typename T, typename U>
void fixpipe(const AscendC::LocalTensor<T>& dst, const AscendC::LocalTensor<U>& src,
             const AscendC::DataCopyCO12DstParams& p, FixpipeExtras extras)
{
    if (dst.GetSpace() == Space::UB) {
        copy_matrix_cc_to_ub(dst.Pointer(), src.Pointer(), p.sid, p.nSize, p.mSize, p.dstStride, p.srcStride,
                             p.unitFlag, p.quantPre, p.reluPre, p.channelSplit, p.nz2ndEn, extras.nz2dn, extras.dualDst,
                             extras.subBlock);
    } else {
        copy_matrix_cc_to_cbuf(dst.Pointer(), src.Pointer(), p.sid, p.nSize, p.mSize, p.dstStride, p.srcStride,
                               p.unitFlag, p.quantPre, p.reluPre, p.channelSplit, p.nz2ndEn, extras.nz2dn);
    }
}

template <AscendC::CO2Layout format>
FixpipeExtras set_layout(const AscendC::FixpipeParamsV220& p)
{
    static_assert(format != AscendC::CO2Layout::COLUMN_MAJOR, "a column-major Fixpipe takes FixpipeParamsArch3510");
    if (format == AscendC::CO2Layout::ROW_MAJOR) AscendC::SetFixpipeNz2ndFlag(p.ndNum, p.srcNdStride, p.dstNdStride);
    return {};
}

template <AscendC::CO2Layout format>
FixpipeExtras set_layout(const AscendC::FixpipeParamsArch3510<format>& p)
{
    if constexpr (format == AscendC::CO2Layout::ROW_MAJOR) {
        AscendC::SetFixpipeNz2ndFlag(p.params.ndNum, p.params.srcNdStride, p.params.dstNdStride);
    } else if constexpr (format == AscendC::CO2Layout::COLUMN_MAJOR) {
        AscendC::SetFixpipeNz2ndFlag(p.params.dnNum, p.params.srcNzMatrixStride, p.params.dstDnMatrixStride);
        set_channel_para(uint64_t{p.params.srcNzC0Stride} << 48);
    }
    return {format == AscendC::CO2Layout::COLUMN_MAJOR, p.dualDstCtl, p.subBlockId};
}

// A table of scales passes through the Fixpipe buffer, as many columns at a time as that holds.
template <typename T, AscendC::CO2Layout format, typename Tensor, typename U, typename Params>
void fixpipe_call(const Tensor& dst, const AscendC::LocalTensor<U>& src, const Params& p, const uint64_t* scales)
{
    using AscendC::CO2Layout;
    if (skips_cube_work()) return;
    const FixpipeExtras extras = set_layout<format>(p);
    const bool countsElements = engine::is_950() && format == CO2Layout::NZ;
    if (countsElements) require(p.dstStride * SIZE<T> % 32 == 0, "fixpipe-stride");
    AscendC::DataCopyCO12DstParams copy(p.nSize, p.mSize, countsElements ? p.dstStride * SIZE<T> / 32 : p.dstStride,
                                        p.srcStride, p.quantPre, p.reluEn, p.isChannelSplit,
                                        format == CO2Layout::ROW_MAJOR);
    copy.unitFlag = p.unitFlag;
    if (!scales) {
        if (p.quantPre != NoQuant && p.quantPre != F322F16 && p.quantPre != F322BF16) set_quant_pre(p.deqScalar);
        pipe_barrier(PIPE_FIX);
        return fixpipe(dst, src, copy, extras);
    }
    const int most = engine::is_950() ? 512 : 256;
    for (int first = 0; first < p.nSize; first += most) {
        copy.nSize = p.nSize - first < most ? p.nSize - first : most;
        pipe_barrier(PIPE_FIX);
        const auto table = reinterpret_cast<uint64_t*>(allocate(Space::FB, 0, 8 * most));
        copy_cbuf_to_fbuf(table, scales + first, 1, AscendC::DivCeil(copy.nSize, 16) * (1 + engine::is_950()), 0, 0);
        set_fpc(0);
        pipe_barrier(PIPE_FIX);
        const int64_t group = SIZE<T> == 1 ? 32 : p.isChannelSplit ? 8 : 16;
        const int64_t offset = format == CO2Layout::ROW_MAJOR ? first
            : format == CO2Layout::COLUMN_MAJOR               ? int64_t{first} * p.dstStride
                                                              : first / group * copy.dstStride * 32 / SIZE<T>;
        fixpipe(dst[offset], src[first * p.srcStride], copy, extras);
    }
}

} // namespace commsim

namespace AscendC {

#define COMMSIM_FIXPIPES(Tensor, Params)                                                                               \
    template <typename T, typename U, const FixpipeConfig& config = CFG_ROW_MAJOR>                                     \
    void Fixpipe(const Tensor<T>& dst, const LocalTensor<U>& src, const Params& p)                                     \
    {                                                                                                                  \
        commsim::fixpipe_call<T, config.format>(dst, src, p, nullptr);                                                 \
    }                                                                                                                  \
    template <typename T, typename U, const FixpipeConfig& config = CFG_ROW_MAJOR, typename S = uint64_t>              \
    void Fixpipe(const Tensor<T>& dst, const LocalTensor<U>& src, const LocalTensor<S>& scales, const Params& p)       \
    {                                                                                                                  \
        commsim::fixpipe_call<T, config.format>(dst, src, p, scales.Pointer());                                        \
    }
COMMSIM_FIXPIPES(GlobalTensor, FixpipeParamsV220)
COMMSIM_FIXPIPES(LocalTensor, FixpipeParamsV220)
COMMSIM_FIXPIPES(GlobalTensor, FixpipeParamsArch3510<config.format>)
COMMSIM_FIXPIPES(LocalTensor, FixpipeParamsArch3510<config.format>)
#undef COMMSIM_FIXPIPES

template <typename T, typename U>
void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<U>& src, const DataCopyCO12DstParams& p)
{
    if (!commsim::skips_cube_work()) commsim::fixpipe(dst, src, p, {});
}

template <typename T, typename U>
void DataCopy(const LocalTensor<T>& dst, const LocalTensor<U>& src, const DataCopyCO12DstParams& p)
{
    if (!commsim::skips_cube_work()) commsim::fixpipe(dst, src, p, {});
}

} // namespace AscendC
