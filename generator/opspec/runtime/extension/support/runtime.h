#ifndef OPSPEC_RUNTIME_H
#define OPSPEC_RUNTIME_H

#include <dlfcn.h>

namespace opspec {

// A function of CANN's runtime, or null. It is looked up, not linked, so that the extension builds without CANN.
template <typename Function>
Function* runtime_function(const char* name)
{
    static void* const runtime = dlopen("libascendcl.so", RTLD_LAZY);
    return reinterpret_cast<Function*>(runtime == nullptr ? nullptr : dlsym(runtime, name));
}

} // namespace opspec

#endif
