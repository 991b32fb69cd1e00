// Ascend C's basic API, written on the CCE instructions.
// Declare nothing in this file: only the headers that it includes are compiled before the user's macros.
#pragma once

#include "ascendc/between_cores.h"
#include "ascendc/compound.h"
#include "ascendc/control.h"
#include "ascendc/copies.h"
#include "ascendc/cube_loads.h"
#include "ascendc/cumsum.h"
#include "ascendc/dump.h"
#include "ascendc/either_side.h"
#include "ascendc/fixpipe.h"
#include "ascendc/hccl.h"
#include "ascendc/kernel.h"
#include "ascendc/operator_entry.h"
#include "ascendc/pools.h"
#include "ascendc/precision.h"
#include "ascendc/queues.h"
#include "ascendc/reductions.h"
#include "ascendc/reg_moves.h"
#include "ascendc/routines.h"
#include "ascendc/selection.h"
#include "ascendc/shaped_copies.h"
#include "ascendc/sorting.h"
#include "ascendc/sync.h"
#include "ascendc/tensor_operators.h"
#include "ascendc/transposes.h"
#include "ascendc/utilities.h"
#include "ascendc/vector.h"

#define __commsim_assert(condition, ...) ((condition) ? void() : (__commsim_say(__VA_ARGS__), __builtin_abort()))
#define __commsim_check(condition, ...) ((condition) ? void() : __builtin_abort())
#define ASCENDC_ASSERT __commsim_check
#define ascendc_assert __commsim_assert
#define ASSERT __commsim_check
#ifndef __COMMSIM_HOST__
#undef assert // Ascend C's also takes a message
#ifdef NDEBUG
#define assert(...) void()
#else
#define assert __commsim_assert
#endif
#endif
