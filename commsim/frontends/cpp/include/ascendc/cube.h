// The cube core's loads, its multiplication and its way out.
#pragma once

#include "copies.h"

namespace AscendC {

struct LoadData2DParams {
    LoadData2DParams() = default;
    LoadData2DParams(uint16_t start, uint8_t repeats, uint16_t stride, uint8_t id, uint16_t gap, bool transpose,
                     uint8_t mode)
        : startIndex(start),
          repeatTimes(repeats),
          srcStride(stride),
          sid(id),
          dstGap(gap),
          ifTranspose(transpose),
          addrMode(mode)
    {
    }

    uint16_t startIndex = 0;
    uint8_t repeatTimes = 0;
    uint16_t srcStride = 0;
    uint8_t sid = 0;
    uint16_t dstGap = 0;
    bool ifTranspose = false;
    uint8_t addrMode = 0;
};
using LoadData2dParams = LoadData2DParams;

struct LoadData2dTransposeParams {
    LoadData2dTransposeParams() = default;
    LoadData2dTransposeParams(uint16_t start, uint8_t repeats, uint16_t stride, uint16_t gap, uint16_t fractalGap,
                              uint8_t mode = 0)
        : startIndex(start),
          repeatTimes(repeats),
          srcStride(stride),
          dstGap(gap),
          dstFracGap(fractalGap),
          addrMode(mode)
    {
    }

    uint16_t startIndex = 0;
    uint8_t repeatTimes = 0;
    uint16_t srcStride = 0, dstGap = 0, dstFracGap = 0;
    uint8_t addrMode = 0;
};

struct MmadParams {
    MmadParams() = default;
    MmadParams(uint16_t rows, uint16_t columns, uint16_t depth, uint8_t flag, bool fromBias, bool fromZero)
        : m(rows), n(columns), k(depth), unitFlag(flag), cmatrixSource(fromBias), cmatrixInitVal(fromZero) {}

    uint16_t m = 0, n = 0, k = 0;
    uint8_t unitFlag = 0;
    bool cmatrixSource = false, cmatrixInitVal = true, kDirectionAlign = false;
    bool isBias = false; // the older way to say that c is added to
};

enum class CO2Layout : uint8_t { NZ, ROW_MAJOR };
struct FixpipeConfig {
    CO2Layout format;
};
inline constexpr FixpipeConfig CFG_NZ{CO2Layout::NZ}, CFG_ROW_MAJOR{CO2Layout::ROW_MAJOR};

struct FixpipeParamsV220 {
    FixpipeParamsV220() = default;
    FixpipeParamsV220(uint16_t columns, uint16_t rows, uint16_t srcPitch, uint32_t dstPitch, bool relu,
                      QuantMode_t quant = NoQuant, uint64_t scale = 0, uint16_t matrices = 1,
                      uint16_t srcMatrixPitch = 0, uint16_t dstMatrixPitch = 0, uint8_t flag = 0)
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
          unitFlag(flag)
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

template <typename T>
void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData2DParams& p)
{
    if (commsim::skips_cube_work()) return;
    const auto load = dst.GetSpace() == commsim::Space::L0B ? load_cbuf_to_cb : load_cbuf_to_ca;
    load(dst.Pointer(), src.Pointer(), p.startIndex, p.repeatTimes, p.srcStride, p.dstGap, p.sid, p.ifTranspose,
         0);
}

template <typename T>
void LoadData(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const LoadData2DParams& p)
{
    if (commsim::skips_cube_work()) return;
    const commsim::Space space = dst.GetSpace();
    const auto load = space == commsim::Space::L0A ? load_gm_to_ca
        : space == commsim::Space::L0B             ? load_gm_to_cb
                                                   : load_gm_to_cbuf;
    load(dst.Pointer(), src.Pointer(), p.startIndex, p.repeatTimes, p.srcStride, p.dstGap, p.sid, p.addrMode);
}

template <typename T>
void LoadDataWithTranspose(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData2dTransposeParams& p)
{
    if (commsim::skips_cube_work()) return;
    const auto load = dst.GetSpace() == commsim::Space::L0B ? load_cbuf_to_cb_transpose : load_cbuf_to_ca_transpose;
    load(dst.Pointer(), src.Pointer(), p.startIndex, p.repeatTimes, p.srcStride, p.dstGap, 0, p.dstFracGap);
}

template <typename C, typename A, typename B>
void Mmad(const LocalTensor<C>& c, const LocalTensor<A>& a, const LocalTensor<B>& b, const MmadParams& p)
{
    if (commsim::skips_cube_work()) return;
    mad(c.Pointer(), a.Pointer(), b.Pointer(), p.m, p.k, p.n, p.unitFlag, p.kDirectionAlign, p.cmatrixSource,
        p.cmatrixInitVal && !p.isBias);
}

template <typename C, typename A, typename B, typename Bias>
void Mmad(const LocalTensor<C>& c, const LocalTensor<A>& a, const LocalTensor<B>& b, const LocalTensor<Bias>& bias,
          const MmadParams& p)
{
    if (commsim::skips_cube_work()) return;
    const auto row = static_cast<uint32_t>(reinterpret_cast<uint64_t>(bias.Pointer()));
    const bool isInTable = bias.GetSpace() == commsim::Space::BT;
    mad(c.Pointer(), a.Pointer(), b.Pointer(), p.m, p.k, p.n, p.unitFlag, p.kDirectionAlign, isInTable,
        p.cmatrixInitVal, isInTable ? row : 0);
}

inline void SetNdParaImpl(uint64_t config)
{
    if (!commsim::skips_cube_work()) set_nd_para(config);
}

inline void SetFixpipeNz2ndFlag(uint16_t ndNum, uint16_t srcNdStride, uint16_t dstNdStride)
{
    SetNdParaImpl(ndNum | static_cast<uint64_t>(srcNdStride) << 16 | static_cast<uint64_t>(dstNdStride) << 32);
}

inline void SetFixpipePreQuantFlag(uint64_t config)
{
    if (!commsim::skips_cube_work()) set_quant_pre(config);
}

template <typename T, typename U>
void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<U>& src, const DataCopyCO12DstParams& p)
{
    if (commsim::skips_cube_work()) return;
    copy_matrix_cc_to_gm(dst.Pointer(), src.Pointer(), p.sid, p.nSize, p.mSize, p.dstStride, p.srcStride,
                         p.unitFlag, p.quantPre, p.reluPre, p.channelSplit, p.nz2ndEn);
}

template <typename T, typename U, const FixpipeConfig& config = CFG_ROW_MAJOR>
void Fixpipe(const GlobalTensor<T>& dst, const LocalTensor<U>& src, const FixpipeParamsV220& p)
{
    const bool isRowMajor = config.format == CO2Layout::ROW_MAJOR;
    if (isRowMajor) SetFixpipeNz2ndFlag(p.ndNum, p.srcNdStride, p.dstNdStride);
    if (p.quantPre == DEQF16 || p.quantPre == QF322B8_PRE || p.quantPre == REQ8) SetFixpipePreQuantFlag(p.deqScalar);
    DataCopyCO12DstParams copy(p.nSize, p.mSize, p.dstStride, p.srcStride, p.quantPre, p.reluEn, p.isChannelSplit,
                               isRowMajor);
    copy.unitFlag = p.unitFlag;
    if (!commsim::skips_cube_work()) pipe_barrier(PIPE_FIX);
    DataCopy(dst, src, copy);
}

} // namespace AscendC
