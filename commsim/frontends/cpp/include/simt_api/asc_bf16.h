// The functions of `bfloat16_t` are defined together with those of `half`.
#pragma once

#include "asc_fp16.h"
