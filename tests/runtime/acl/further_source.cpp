#include "from_the_option.h"

extern "C" int both() { return 2; }
__aicore__ int from_the_first_source(int value);
__global__ __vector__ void elsewhere(__gm__ int* out) { *out = from_the_first_source(FROM_HEADER) + FROM_OPTION; }
