#ifndef OPSPEC_ERRORS_H
#define OPSPEC_ERRORS_H

namespace opspec {

// Raises what torch_npu raises when one of a kernel's two calls returns `status`.
[[noreturn]] void raise_kernel_failure(const char* kernel, int status);

} // namespace opspec

#endif
