// The tiling structs of the high-level APIs.
#pragma once

#include "../ascendc/api_tilings.h"
