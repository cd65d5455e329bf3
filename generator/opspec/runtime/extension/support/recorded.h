#ifndef OPSPEC_RECORDED_H
#define OPSPEC_RECORDED_H

#include <torch/csrc/autograd/function.h>
#include <torch/csrc/autograd/saved_variable.h>

#include "extension/support/gradients.h"

namespace opspec {

// The node that a call leaves in autograd's graph.
class Recorded final : public torch::autograd::Node {
public:
    Recorded(const Gradients& gradients, torch::autograd::edge_list&& edges);

    // Before the call. A gradient reads an argument as it was then, so one that the op writes is copied.
    void save_arguments(at::ArrayRef<c10::IValue> arguments, at::ArrayRef<size_t> written);
    // After the call, once the results have this node as their history.
    void save_results(at::ArrayRef<c10::IValue> results);

    std::string name() const override;
    void release_variables() override;

    void compiled_args(torch::dynamo::autograd::CompiledNodeArgs& args) const override;
    torch::autograd::variable_list apply_with_saved(const torch::autograd::variable_list& grads,
                                                    torch::dynamo::autograd::SwapSavedVariables& swap) override;

private:
    // What one operand has saved: a tensor, or else another value.
    struct Saved {
        torch::autograd::SavedVariable tensor;
        c10::IValue other;
    };
    using Needs = c10::SmallVector<bool, 32>;

    torch::autograd::variable_list apply(torch::autograd::variable_list&& grads) override;
    void save(size_t index, const c10::IValue& value);
    c10::IValue unpack(size_t index);
    bool needs_zeros(const Gradients::Operand& operand, size_t grad_index) const;
    Needs needs() const;

    const Gradients& gradients_;
    std::vector<Saved> saved_;
};

bool is_differentiable(const at::Tensor& tensor);

} // namespace opspec

#endif
