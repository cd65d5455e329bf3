// The kernels that keep Python out of an eager call on NPU tensors, above the device's own.
#ifndef OPSPEC_AUTOGRAD_H
#define OPSPEC_AUTOGRAD_H

#include "extension/support/gradients.h"

namespace opspec {

// The positions of the arguments that the schema marks as written.
std::vector<size_t> written_arguments(const c10::FunctionSchema& schema);

// Goes straight on when no gradient is needed, and records the call itself when the package defines the op's gradients
// as an op. Anything else, tracing and the errors included, is left to the package's kernel: its Autograd kernel or,
// for an op that returns its inputs, its composite.
class AutogradKernel final : public c10::OperatorKernel {
public:
    AutogradKernel(const c10::OperatorHandle& op, GradientFunction* function, bool in_place);

    void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet keys, c10::Stack* stack);

private:
    bool can_record_writes(at::ArrayRef<c10::IValue> arguments) const;
    void run_below(const c10::OperatorHandle& op, c10::DispatchKeySet keys, c10::Stack* stack) const;
    void run_and_record(const c10::OperatorHandle& op, c10::DispatchKeySet keys, c10::Stack* stack) const;

    // Calls `visit(operand, tensor)` on each tensor whose history becomes one of `writes_`.
    template <typename Visit>
    void for_each_overwritten(at::ArrayRef<c10::IValue> arguments, Visit visit) const;

    const Gradients* const gradients_;
    const Gradients* const writes_; // null if it writes nothing, or only the result of an in-place form
    const std::vector<size_t> written_;
    const bool in_place_;
    const bool is_composite_;
};

// The ADInplaceOrView kernel. It bumps the version of what the op writes, so that autograd notices a saved tensor that
// has changed. That key is not one device's, so this serves them all.
class WriteCounter final : public c10::OperatorKernel {
public:
    explicit WriteCounter(const c10::OperatorHandle& op) : written_(written_arguments(op.schema())) {}

    void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet keys, c10::Stack* stack);

private:
    const std::vector<size_t> written_;
};

} // namespace opspec

#endif
