// The cube core's multiplication.
#pragma once

#include "copies.h"

namespace AscendC {

// A tensor of one of these holds fp8 numbers that have scales, so Mmad treats it as MmadMx does.
struct mx_fp8_e4m3_t { uint8_t bits; };
struct mx_fp8_e5m2_t { uint8_t bits; };

struct MmadParams {
    MmadParams() = default;
    MmadParams(uint16_t rows, uint16_t columns, uint16_t depth, uint8_t flag, bool fromBias, bool fromZero)
        : m(rows), n(columns), k(depth), unitFlag(flag), cmatrixSource(fromBias), cmatrixInitVal(fromZero) {}
    MmadParams(uint16_t rows, uint16_t columns, uint16_t depth, bool adds, int32_t offset, bool sparse, bool a, bool b)
        : m(rows), n(columns), k(depth), isBias(adds), fmOffset(offset), enSsparse(sparse), enWinogradA(a),
          enWinogradB(b) {}

    uint16_t m = 0, n = 0, k = 0;
    uint8_t unitFlag = 0;
    bool cmatrixSource = false, cmatrixInitVal = true, kDirectionAlign = false, disableGemv = false;
    bool isBias = false; // the older way to say that c is added to
    int32_t fmOffset = 0; // these four mean nothing on the chips that commsim has
    bool enSsparse = false, enWinogradA = false, enWinogradB = false;
};

} // namespace AscendC

namespace commsim {

template <typename T>
auto factor(const AscendC::LocalTensor<T>& tensor)
{
    if constexpr (__is_same(T, AscendC::mx_fp8_e4m3_t)) return reinterpret_cast<fp8_e4m3fn_t*>(tensor.Pointer());
    else if constexpr (__is_same(T, AscendC::mx_fp8_e5m2_t)) return reinterpret_cast<fp8_e5m2_t*>(tensor.Pointer());
    else return tensor.Pointer();
}

template <typename T>
auto mad_for()
{
    if (__is_same(T, AscendC::mx_fp8_e4m3_t) || __is_same(T, AscendC::mx_fp8_e5m2_t)) return mad_mx;
    return BITS<T> != 4 ? mad : engine::is_950() ? mad_mx : mad_s4;
}

template <typename Instruction, typename C, typename A, typename B, typename Bias = C>
void multiply(Instruction instruction, const AscendC::LocalTensor<C>& c, const AscendC::LocalTensor<A>& a,
              const AscendC::LocalTensor<B>& b, const AscendC::MmadParams& p,
              const AscendC::LocalTensor<Bias>* bias = nullptr)
{
    if (skips_cube_work()) return;
    const bool isInTable = bias && bias->GetSpace() == Space::BT;
    instruction(c.Pointer(), factor(a), factor(b), p.m, p.k, p.n, p.unitFlag,
        engine::is_950() ? p.disableGemv : p.kDirectionAlign,
                bias ? isInTable : p.cmatrixSource, p.cmatrixInitVal && (bias || !p.isBias),
                isInTable ? offset_of(*bias) : 0);
}

} // namespace commsim

namespace AscendC {

#define COMMSIM_MULTIPLICATION(Name, instruction)                                                                      \
    template <typename C, typename A, typename B>                                                                      \
    void Name(const LocalTensor<C>& c, const LocalTensor<A>& a, const LocalTensor<B>& b, const MmadParams& p)          \
    {                                                                                                                  \
        commsim::multiply(instruction, c, a, b, p);                                                                    \
    }                                                                                                                  \
    template <typename C, typename A, typename B, typename Bias>                                                       \
    void Name(const LocalTensor<C>& c, const LocalTensor<A>& a, const LocalTensor<B>& b,                               \
              const LocalTensor<Bias>& bias, const MmadParams& p)                                                      \
    {                                                                                                                  \
        commsim::multiply(instruction, c, a, b, p, &bias);                                                             \
    }
COMMSIM_MULTIPLICATION(Mmad, commsim::mad_for<A>())
COMMSIM_MULTIPLICATION(MmadMx, mad_mx)
#undef COMMSIM_MULTIPLICATION

template <typename C = int32_t, typename A = int8_t>
void MmadWithSparse(const LocalTensor<C>& c, const LocalTensor<A>& a, const LocalTensor<A>& b, const MmadParams& p)
{
    commsim::multiply(mad_sp, c, a, b, p);
}

} // namespace AscendC
