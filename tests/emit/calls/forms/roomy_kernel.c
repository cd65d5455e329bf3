// An aclnnFormsRoomy that asks for a workspace, as the simulator's kernels do not, and fills it with its size.
#include <stdint.h>
#include <string.h>

int aclnnFormsRoomyGetWorkspaceSize(void* x, void* y, uint64_t* size, void** executor)
{
    *size = 32;
    *executor = 0;
    return 0;
}

int aclnnFormsRoomy(void* workspace, uint64_t size, void* executor, void* stream)
{
    memset(workspace, (int)size, size);
    return 0;
}
