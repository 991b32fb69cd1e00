// The declarations of a template tiling key mean nothing to the kernel: the host half has already chosen.
#pragma once

#include "template_constants.h"

#define ASCENDC_TPL_ARGS_DECL(...)
#define ASCENDC_TPL_SEL(...)
