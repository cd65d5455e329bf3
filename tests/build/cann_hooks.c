// An aclnnAbs that needs a workspace, with the executor cache and arena hooks that real CANN has and the simulator
// lacks. Each call prints its name.
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { WORKSPACE = 4096 };
static uint64_t key;
static uint64_t cached_key;

static void say(const char* name)
{
    printf("%s ", name);
    fflush(stdout);
}

int aclnnAbsGetWorkspaceSize(void* x, void* out, uint64_t* size, void** executor)
{
    say("plan");
    cached_key = key;
    *size = WORKSPACE;
    *executor = &cached_key;
    return 0;
}

int aclnnAbs(void* workspace, uint64_t size, void* executor, void* stream)
{
    memset(workspace, 0, size);
    say(size == WORKSPACE && executor == &cached_key ? "run" : "wrong-run");
    return 0;
}

void* PTAGetExecCache(uint64_t wanted, uint64_t* size)
{
    say(wanted == cached_key ? "hit" : "miss");
    *size = WORKSPACE;
    return wanted == cached_key ? &cached_key : NULL;
}

bool CanUsePTACache(const char* name) { return strcmp(name, "aclnnAbs") == 0; }
void SetPTAHashKey(uint64_t value) { key = value; }
void InitPTACacheThreadLocal(void) { say("begin-cache"); }
void UnInitPTACacheThreadLocal(void) { say("end-cache"); }
int InitHugeMemThreadLocal(void* unused, bool sync) { say("begin-arena"); return 0; }
void UnInitHugeMemThreadLocal(void* unused, bool sync) { say("end-arena"); }
void ReleaseHugeMem(void* unused, bool sync) { say("release-arena"); }
void AddTensorAddrToCachedList(void* address) { say("tensor-address"); }
