// Stands for a library that was built beside CANN. As it loads, it registers its device code and asks for the SoC.
#include <stdlib.h>

int rtRegisterAllKernel(void);
const char* aclrtGetSocName(void);

__attribute__((constructor)) static void start(void)
{
    rtRegisterAllKernel();
    aclrtGetSocName();
#ifdef ABORT
    abort();
#endif
}

#ifdef OLD_TORCH
void gone(void) __asm__("_ZN3c104goneEv");

void call_torch(void)
{
    gone();
}
#endif
