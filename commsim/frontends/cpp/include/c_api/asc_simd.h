// The vendor's C API, for vector cores. Its calls take raw pointers, and nothing synchronises them automatically.
#pragma once

#include "control.h"
#include "copies.h"
#include "registers.h"
#include "vectors.h"
