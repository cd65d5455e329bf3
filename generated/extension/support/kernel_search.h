// Where aclnn kernels are looked for: in custom libraries first, and then in CANN's own.
#ifndef OPSPEC_KERNEL_SEARCH_H
#define OPSPEC_KERNEL_SEARCH_H

#include <string>

namespace opspec {

struct KernelSearch {
    void* plan = nullptr;  // aclnnXGetWorkspaceSize
    void* run = nullptr;   // aclnnX
    std::string misses;    // a line for each place that did not have it, with the reason

    bool found() const
    {
        return plan != nullptr && run != nullptr;
    }
};

// It reads the environment and the disk each time, so callers keep the answer.
KernelSearch search_for_kernel(const std::string& name);

} // namespace opspec

#endif
