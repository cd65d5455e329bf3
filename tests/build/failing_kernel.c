// An aclnnAbs that fails as its environment says: in the call FAIL_IN, with FAIL_STATUS and CANN's text FAIL_TEXT.
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static int status_of(const char* call)
{
    if (strcmp(getenv("FAIL_IN"), call) != 0) {
        return 0;
    }
    int (*set_text)(const char*) = dlsym(dlopen("libascendcl.so", RTLD_LAZY), "sim_fail");
    set_text(getenv("FAIL_TEXT"));
    return atoi(getenv("FAIL_STATUS"));
}

int aclnnAbsGetWorkspaceSize(void* x, void* out, uint64_t* size, void** executor)
{
    *size = 0;
    *executor = x;
    return status_of("plan");
}

int aclnnAbs(void* workspace, uint64_t size, void* executor, void* stream)
{
    return status_of("run");
}
