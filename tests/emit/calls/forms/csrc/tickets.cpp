#include "tickets.h"

#include "csrc/detail/step.h"

int64_t team::next_ticket(const at::Tensor&)
{
    static int64_t last = 0;
    return last += kStep;
}
