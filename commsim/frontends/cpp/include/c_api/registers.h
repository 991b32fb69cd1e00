// The C API's calls on the 950's registers. They are those of AscendC::Reg, where a masked lane becomes 0.
#pragma once

#include "../ascendc/reg_moves.h"

#define COMMSIM_REGISTER AscendC::Reg::RegTensor<T>
#define COMMSIM_TYPE(T) using vector_##T = AscendC::Reg::RegTensor<T>;
COMMSIM_TYPE(int8_t) COMMSIM_TYPE(int16_t) COMMSIM_TYPE(int32_t) COMMSIM_TYPE(uint8_t) COMMSIM_TYPE(uint16_t)
COMMSIM_TYPE(uint32_t) COMMSIM_TYPE(half) COMMSIM_TYPE(bfloat16_t) COMMSIM_TYPE(float)
#undef COMMSIM_TYPE
using vector_bool = AscendC::Reg::MaskReg;

constexpr int64_t asc_get_vf_len() { return AscendC::GetVecLen(); }

#define COMMSIM_MASKS(bits) \
    COMMSIM_NO_FRAME vector_bool asc_update_mask_b##bits(uint32_t& left) { return AscendC::Reg::UpdateMask<uint##bits##_t>(left); }
COMMSIM_MASKS(8) COMMSIM_MASKS(16) COMMSIM_MASKS(32)
#undef COMMSIM_MASKS

template <typename T>
void asc_load(COMMSIM_REGISTER& dst, T* src) { AscendC::Reg::Load(dst, src); }
template <typename T>
void asc_store(T* dst, const COMMSIM_REGISTER& src) { AscendC::Reg::Store(dst, src); }
template <typename T>
void asc_loadalign(COMMSIM_REGISTER& dst, T* src) { AscendC::Reg::LoadAlign(dst, src); }
template <typename T>
void asc_storealign(T* dst, const COMMSIM_REGISTER& src, const vector_bool& mask) { AscendC::Reg::StoreAlign(dst, src, mask); }

#define COMMSIM_CALL(name, Name)                                                                              \
    template <typename T, typename... Operands>                                                               \
    void asc_##name(COMMSIM_REGISTER& dst, const Operands&... operands) { AscendC::Reg::Name(dst, operands...); }
COMMSIM_CALL(abs, Abs) COMMSIM_CALL(neg, Neg) COMMSIM_CALL(exp, Exp) COMMSIM_CALL(ln, Ln) COMMSIM_CALL(sqrt, Sqrt)
COMMSIM_CALL(relu, Relu) COMMSIM_CALL(add, Add) COMMSIM_CALL(sub, Sub) COMMSIM_CALL(mul, Mul) COMMSIM_CALL(div, Div)
COMMSIM_CALL(max, Max) COMMSIM_CALL(min, Min) COMMSIM_CALL(add_scalar, Adds) COMMSIM_CALL(mul_scalar, Muls)
COMMSIM_CALL(max_scalar, Maxs) COMMSIM_CALL(min_scalar, Mins) COMMSIM_CALL(duplicate_scalar, Duplicate)

// These take masks too.
#define COMMSIM_LOGIC(name, Name)                                                                             \
    template <typename T, typename... Operands>                                                               \
    void asc_##name(COMMSIM_REGISTER& dst, const Operands&... operands) { AscendC::Reg::Name(dst, operands...); } \
    template <typename... Operands>                                                                           \
    void asc_##name(vector_bool& dst, const Operands&... operands) { AscendC::Reg::Name(dst, operands...); }
COMMSIM_LOGIC(not, Not) COMMSIM_LOGIC(and, And) COMMSIM_LOGIC(or, Or) COMMSIM_LOGIC(xor, Xor) COMMSIM_LOGIC(select, Select)
#undef COMMSIM_LOGIC
#undef COMMSIM_CALL

#define COMMSIM_COMPARISON(name, mode)                                                                        \
    template <typename T>                                                                                     \
    void asc_##name(vector_bool& dst, const COMMSIM_REGISTER& a, const COMMSIM_REGISTER& b, const vector_bool& mask) \
    {                                                                                                         \
        AscendC::Reg::Compare<T, AscendC::CMPMODE::mode>(dst, a, b, mask);                                    \
    }                                                                                                         \
    template <typename T>                                                                                     \
    void asc_##name##_scalar(vector_bool& dst, const COMMSIM_REGISTER& a, std::enable_if_t<true, T> b,        \
                             const vector_bool& mask)                                                         \
    {                                                                                                         \
        AscendC::Reg::Compares<T, AscendC::CMPMODE::mode>(dst, a, b, mask);                                   \
    }
COMMSIM_COMPARISON(eq, EQ) COMMSIM_COMPARISON(ne, NE) COMMSIM_COMPARISON(lt, LT) COMMSIM_COMPARISON(le, LE)
COMMSIM_COMPARISON(gt, GT) COMMSIM_COMPARISON(ge, GE)
#undef COMMSIM_COMPARISON
#undef COMMSIM_REGISTER
