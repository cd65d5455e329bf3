#include "seeds.h"
#include "step.h"

int64_t team::seed_for(int64_t size)
{
    return size + kStep;
}
