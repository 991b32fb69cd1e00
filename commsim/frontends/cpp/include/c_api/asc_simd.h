// The vendor's C API. Its calls take raw pointers, and nothing synchronises them automatically.
#pragma once

#include "control.h"
#include "copies.h"
#include "cube.h"
#include "registers.h"
#include "scalars.h"
#include "vectors.h"
