#ifndef OPSPEC_RECORDED_H
#define OPSPEC_RECORDED_H

#include <torch/csrc/autograd/function.h>
#include <torch/csrc/autograd/saved_variable.h>

#include "extension/support/gradients.h"

namespace opspec {

// Where one value goes among the operands of the gradients. A list of tensors is kept item by item.
struct Place {
    size_t operand;
    bool is_item;
};

// The node that a call leaves in autograd's graph.
class Recorded final : public torch::autograd::Node {
public:
    // It has an edge for each argument, and for a list of tensors one for each item.
    Recorded(const Gradients& gradients, at::ArrayRef<c10::IValue> arguments);
    // For gradients that only refuse, and so need not know which argument an edge is for.
    Recorded(const Gradients& gradients, torch::autograd::edge_list&& edges);

    // Before the call. A gradient reads an argument as it was then, so one that the op writes is copied.
    void save_arguments(at::ArrayRef<c10::IValue> arguments, at::ArrayRef<size_t> written);
    // After the call: becomes the history of the results, and saves those that the gradients read.
    void take_results(at::ArrayRef<c10::IValue> results, bool in_place);
    // Becomes the history of one tensor, whose gradient goes to this place. `in_place` is for one that had another.
    void take_tensor(Place place, const at::Tensor& tensor, bool in_place);

    std::string name() const override;
    void release_variables() override;

    void compiled_args(torch::dynamo::autograd::CompiledNodeArgs& args) const override;
    torch::autograd::variable_list apply_with_saved(const torch::autograd::variable_list& grads,
                                                    torch::dynamo::autograd::SwapSavedVariables& swap) override;

private:
    // A tensor, or else another value.
    struct Saved {
        Place place;
        torch::autograd::SavedVariable tensor;
        c10::IValue other;
    };

    torch::autograd::variable_list apply(torch::autograd::variable_list&& grads) override;
    void save(Place place, const c10::IValue& value, bool in_place);
    c10::IValue unpack(Saved& saved);
    Source source_of(Place place) const;
    Wanted wanted() const;

    const Gradients& gradients_;
    EdgeCounts edge_counts_;
    std::vector<Saved> saved_;
    c10::SmallVector<Place, 4> incoming_; // for each gradient that the node is given
};

bool is_differentiable(const at::Tensor& tensor);
bool any_defined(const torch::autograd::variable_list& grads);

// Puts a value among the operands. An undefined tensor becomes None.
void put(std::vector<c10::IValue>& operands, Place place, c10::IValue value);

// The zero that a refusal gave, as the gradient of each edge.
torch::autograd::variable_list spread(const at::Tensor& zero,
                                      at::ArrayRef<std::optional<torch::autograd::InputMetadata>> edges);

} // namespace opspec

#endif
