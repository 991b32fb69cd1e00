// The macros with which an operator's entry takes its tiling data and chooses its kind of core.
#pragma once

#include "api_tilings.h"
#include "kernel.h"

enum KernelMetaType : uint8_t {
    KERNEL_TYPE_AIV_ONLY, KERNEL_TYPE_AIC_ONLY, KERNEL_TYPE_MIX_AIV_1_0, KERNEL_TYPE_MIX_AIC_1_0,
    KERNEL_TYPE_MIX_AIC_1_1, KERNEL_TYPE_MIX_AIC_1_2, KERNEL_TYPE_AICORE,
};

// operator_facts.py finds this among the symbols. A kernel of native.load is launched as rank.launch says.
template <bool is_for_this_key, bool is_default, int type>
COMMSIM_UNWATCHED void __commsim_task_type() {}

#define KERNEL_TASK_TYPE_DEFAULT(type) __commsim_task_type<false, true, type>()
#define KERNEL_TASK_TYPE(key, type) __commsim_task_type<(key) == __commsim_key, false, type>()
#ifndef COMMSIM_TILING_KEY
#define COMMSIM_TILING_KEY 0
#endif
constexpr uint64_t __commsim_key = COMMSIM_TILING_KEY;

#define TILING_KEY_IS(key) (TILING_KEY_VAR == (key))
#define TILING_KEY_LIST(...) (__commsim_is_among(TILING_KEY_VAR, __VA_ARGS__))
template <typename... Keys>
constexpr bool __commsim_is_among(uint64_t key, Keys... keys) { return ((key == keys) || ...); }

// An operator's build may have chosen another struct for its key; see kernel_recipe.py.
#ifdef COMMSIM_TILING_STRUCT
#define REGISTER_TILING_DEFAULT(Type)
#define __commsim_tiling COMMSIM_TILING_STRUCT
#else
#define REGISTER_TILING_DEFAULT(Type) using __commsim_tiling = Type
#endif
#define REGISTER_TILING_FOR_TILINGKEY(...)
#define REGISTER_NONE_TILING

#define GET_TILING_DATA_WITH_STRUCT(Type, name, address) Type name = *reinterpret_cast<const Type*>(address)
#define GET_TILING_DATA(name, address) GET_TILING_DATA_WITH_STRUCT(__commsim_tiling, name, address)
#define GET_TILING_DATA_MEMBER(Type, member, name, address) auto name = reinterpret_cast<const Type*>(address)->member
#define GET_TILING_DATA_PTR_WITH_STRUCT(Type, name, address) const Type* name = reinterpret_cast<const Type*>(address)

namespace commsim {

// An argument of an operator's entry, whichever kind of pointer the entry declares.
struct AnyPointer {
    template <typename T>
    COMMSIM_UNWATCHED operator T*() const { return reinterpret_cast<T*>(address); }
    unsigned char* address;
};

} // namespace commsim
