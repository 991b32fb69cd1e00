#include "from_the_option.h"

extern "C" int both() { return 2; }
__global__ __vector__ void elsewhere(__gm__ int* out) { *out = FROM_HEADER + FROM_OPTION; }
