// Ascend C's basic API, written on the CCE instructions.
// Declare nothing in this file: only the headers that it includes are compiled before the user's macros.
#pragma once

#include "ascendc/copies.h"
#include "ascendc/cube.h"
#include "ascendc/kernel.h"
#include "ascendc/queues.h"
#include "ascendc/reductions.h"
#include "ascendc/reg.h"
#include "ascendc/routines.h"
#include "ascendc/selection.h"
#include "ascendc/sync.h"
#include "ascendc/vector.h"

// rank.launch chooses the kind of launch.
#define KERNEL_TASK_TYPE_DEFAULT(...)
#define KERNEL_TASK_TYPE(...)

#define TILING_KEY_IS(key) (TILING_KEY_VAR == (key))
#define REGISTER_TILING_DEFAULT(Type) using __commsim_tiling = Type
#define GET_TILING_DATA_WITH_STRUCT(Type, name, address) Type name = *reinterpret_cast<const Type*>(address)
#define GET_TILING_DATA(name, address) __commsim_tiling name = *reinterpret_cast<const __commsim_tiling*>(address)

#define __commsim_assert(condition, ...) ((condition) ? void() : __builtin_abort())
#define ASCENDC_ASSERT __commsim_assert
#define ascendc_assert __commsim_assert
#define ASSERT __commsim_assert
#undef assert // Ascend C's also takes a message
#ifdef NDEBUG
#define assert(...) void()
#else
#define assert __commsim_assert
#endif
