#include "../shapes/halving.h"
#include "kernel_operator.h"

extern "C" __global__ __aicore__ void row_fill(GM_ADDR y) {}
