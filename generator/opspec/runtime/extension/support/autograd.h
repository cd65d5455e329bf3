#ifndef OPSPEC_AUTOGRAD_H
#define OPSPEC_AUTOGRAD_H

#include <ATen/core/dispatch/Dispatcher.h>

namespace opspec {

struct Gradients;

// Goes straight on when no gradient is needed, and records the call itself when the package defines the op's gradients
// as an op. Anything else, tracing included, is left to the package's Autograd kernel.
class AutogradKernel final : public c10::OperatorKernel {
public:
    explicit AutogradKernel(const c10::OperatorName& name);

    void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet keys, c10::Stack* stack);

private:
    const Gradients* gradients_ = nullptr;
};

} // namespace opspec

#endif
