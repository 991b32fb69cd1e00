// The high-level Matmul, which commsim does not model. A source may mention it; a call that is reached is refused.
#pragma once

#include "operator_entry.h"
#include "queues.h"

enum class CubeFormat { ND, NZ, ZN, ZZ, NN, ND_ALIGN, SCALAR, VECTOR };
enum class LayoutMode { NONE, NORMAL, BSNGD, SBNGD, BNGS1S2 };

struct MatmulConfig {};
inline constexpr MatmulConfig CFG_NORM, CFG_MDL, CFG_IBSHARE_NORM;

#define COMMSIM_CONFIG(Name)      \
    template <typename... Values> \
    constexpr MatmulConfig Name(Values...) { return {}; }
COMMSIM_CONFIG(GetNormalConfig) COMMSIM_CONFIG(GetMDLConfig) COMMSIM_CONFIG(GetSpecialMDLConfig)
COMMSIM_CONFIG(GetBasicConfig) COMMSIM_CONFIG(GetIBShareNormConfig)
#undef COMMSIM_CONFIG

inline bool __commsim_refuse_matmul(...)
{
    commsim::require(false, "matmul-reached");
    return false;
}
#define REGIST_MATMUL_OBJ(...) __commsim_refuse_matmul()

namespace AscendC {

using ::CubeFormat;
using ::LayoutMode;

template <TPosition position, CubeFormat form, typename Element, bool isTransposed = false, auto... rest>
struct MatmulType {
    using T = Element;
    static constexpr TPosition pos = position;
    static constexpr CubeFormat format = form;
    static constexpr bool isTrans = isTransposed;
};

template <auto... callbacks>
struct MatmulCallBackFunc {};

template <typename A, typename B, typename C, typename Bias = C, const auto& config = CFG_NORM, typename... Rest>
struct Matmul {
#define COMMSIM_REFUSED(Name)                    \
    template <auto... flags, typename... Values> \
    bool Name(const Values&...) const { return __commsim_refuse_matmul(); }
    COMMSIM_REFUSED(Init) COMMSIM_REFUSED(SetTensorA) COMMSIM_REFUSED(SetTensorB) COMMSIM_REFUSED(SetBias)
    COMMSIM_REFUSED(DisableBias) COMMSIM_REFUSED(ClearBias) COMMSIM_REFUSED(SetOrgShape) COMMSIM_REFUSED(SetSingleShape)
    COMMSIM_REFUSED(SetTail) COMMSIM_REFUSED(SetSubBlockIdx) COMMSIM_REFUSED(SetWorkspace) COMMSIM_REFUSED(SetHF32)
    COMMSIM_REFUSED(SetLocalWorkspace) COMMSIM_REFUSED(SetQuantScalar) COMMSIM_REFUSED(SetQuantVector)
    COMMSIM_REFUSED(Iterate) COMMSIM_REFUSED(IterateAll) COMMSIM_REFUSED(IterateBatch) COMMSIM_REFUSED(GetTensorC)
    COMMSIM_REFUSED(WaitIterateAll) COMMSIM_REFUSED(WaitIterateBatch) COMMSIM_REFUSED(WaitGetTensorC)
    COMMSIM_REFUSED(End)
#undef COMMSIM_REFUSED
};

template <typename A, typename B, typename C, typename Bias = C, const auto& config = CFG_NORM, typename... Rest>
struct MatmulImpl : Matmul<A, B, C, Bias, config> {};

} // namespace AscendC

namespace matmul = AscendC;
