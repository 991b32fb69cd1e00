// Ascend C's basic API, written on the CCE instructions.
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
