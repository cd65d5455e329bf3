#include "halving.h"

int64_t halved(int64_t size)
{
    return (size + 1) / 2;
}
