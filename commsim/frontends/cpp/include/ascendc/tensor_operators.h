// `dst = a + b` and the like, over all elements of `dst`; a comparison is over those of `a`.
#pragma once

#include "selection.h"

namespace commsim {

template <typename Work>
Expression<Work> expression(Work work) { return {work}; }

} // namespace commsim

namespace AscendC {

#define COMMSIM_OPERATOR(sign, work)                                       \
    template <typename T>                                                  \
    auto operator sign(const LocalTensor<T>& a, const LocalTensor<T>& b)   \
    {                                                                      \
        return commsim::expression([=](const auto& dst) { work; });        \
    }
COMMSIM_OPERATOR(+, Add(dst, a, b, dst.GetSize()))
COMMSIM_OPERATOR(-, Sub(dst, a, b, dst.GetSize()))
COMMSIM_OPERATOR(*, Mul(dst, a, b, dst.GetSize()))
COMMSIM_OPERATOR(/, Div(dst, a, b, dst.GetSize()))
COMMSIM_OPERATOR(&, And(dst.template ReinterpretCast<int16_t>(), a.template ReinterpretCast<int16_t>(),
                        b.template ReinterpretCast<int16_t>(), dst.GetLength() / 2))
COMMSIM_OPERATOR(|, Or(dst.template ReinterpretCast<int16_t>(), a.template ReinterpretCast<int16_t>(),
                       b.template ReinterpretCast<int16_t>(), dst.GetLength() / 2))
COMMSIM_OPERATOR(<, Compare(dst, a, b, CMPMODE::LT, a.GetSize()))
COMMSIM_OPERATOR(>, Compare(dst, a, b, CMPMODE::GT, a.GetSize()))
COMMSIM_OPERATOR(<=, Compare(dst, a, b, CMPMODE::LE, a.GetSize()))
COMMSIM_OPERATOR(>=, Compare(dst, a, b, CMPMODE::GE, a.GetSize()))
COMMSIM_OPERATOR(==, Compare(dst, a, b, CMPMODE::EQ, a.GetSize()))
COMMSIM_OPERATOR(!=, Compare(dst, a, b, CMPMODE::NE, a.GetSize()))
#undef COMMSIM_OPERATOR

} // namespace AscendC
