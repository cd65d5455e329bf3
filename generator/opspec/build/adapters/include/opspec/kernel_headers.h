// What stands in for the header of one kernel, which CANN has, or its compiler writes.
#pragma once

#include <dlfcn.h>

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "aclnn/acl_meta.h"

// For aclrtlaunch_NAME.h. Nothing defines the function, so an op that calls it raises.
#ifndef ACLRT_LAUNCH_KERNEL
#define ACLRT_LAUNCH_KERNEL(name) aclrtlaunch_##name
#endif
#define OPSPEC_ASCEND_C_KERNEL(name) extern "C" uint32_t aclrtlaunch_##name(uint32_t blocks, aclrtStream stream, ...);

namespace opspec_stand_in {

// The prototype is not known. Those that CANN generates take each integer as int64_t, and each float as double.
template <typename Argument>
auto widened(Argument argument)
{
    if constexpr (std::is_integral_v<Argument> || std::is_enum_v<Argument>) {
        return static_cast<int64_t>(argument);
    } else if constexpr (std::is_floating_point_v<Argument>) {
        return static_cast<double>(argument);
    } else {
        return static_cast<const void*>(argument);
    }
}

template <typename... Arguments>
aclnnStatus call(const char* name, Arguments... arguments)
{
    static void* const kernels = dlopen("libopapi.so", RTLD_LAZY);
    auto function = reinterpret_cast<aclnnStatus (*)(Arguments...)>(dlsym(kernels, name));
    return function == nullptr ? ACL_ERROR_API_NOT_SUPPORT : function(arguments...);
}

} // namespace opspec_stand_in

// For aclnn_NAME.h.
#define OPSPEC_ACLNN_KERNEL(name)                                                                          \
    template <typename... Arguments>                                                                       \
    aclnnStatus name##GetWorkspaceSize(Arguments... arguments)                                             \
    {                                                                                                      \
        return opspec_stand_in::call(#name "GetWorkspaceSize", opspec_stand_in::widened(arguments)...);    \
    }                                                                                                      \
    inline aclnnStatus name(void* workspace, uint64_t size, aclOpExecutor* executor, aclrtStream stream)   \
    {                                                                                                      \
        return opspec_stand_in::call(#name, workspace, size, executor, stream);                            \
    }
