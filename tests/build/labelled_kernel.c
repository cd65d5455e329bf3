// The kernel aclnnProbe, which takes any arguments and only notes in the environment that the one with this LABEL ran.
#include <stdlib.h>

#ifndef WITHOUT_PLAN
int aclnnProbeGetWorkspaceSize(void)
{
    return 0;
}
#endif

int aclnnProbe(void)
{
    return setenv("RAN", LABEL, 1);
}
