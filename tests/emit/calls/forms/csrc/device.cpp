#include "device.h"

// Only a machine with an NPU would have the library that defines this.
extern "C" int64_t team_launch(int64_t size);

int64_t team::on_device(int64_t size)
{
    return team_launch(size);
}
