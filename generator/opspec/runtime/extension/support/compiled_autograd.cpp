// A recorded call under compiled autograd: all that tells its node from another, and the node as a function to trace.
#include <torch/csrc/dynamo/compiled_autograd.h>

#include "extension/support/recorded.h"

namespace opspec {
namespace {

using torch::autograd::InputMetadata;
using torch::autograd::variable_list;
using torch::dynamo::autograd::IValuePacker;
using torch::dynamo::autograd::SwapSavedVariables;

using EdgeLayouts = std::vector<std::optional<InputMetadata>>;

// A compiled graph is made for one value of each argument that is no tensor. A number that the steps gave, such as a
// seed, may differ in each call, and so is an input of the graph.
bool is_graph_input(Source source, const c10::IValue& value)
{
    return source != Source::Argument && (value.isInt() || value.isSymInt() || value.isDouble() || value.isSymFloat());
}

// A copy in which the sizes that vary between calls are symbols.
InputMetadata symbolic(InputMetadata& layout, SwapSavedVariables& swap)
{
    swap.before(layout);
    InputMetadata copy = layout;
    swap.after(layout);
    return copy;
}

// What the traced function is given, besides the gradients.
struct GraphInputs {
    size_t add(c10::IValue value, at::TypePtr type)
    {
        values.push_back(std::move(value));
        types.push_back(std::move(type));
        return values.size() - 1;
    }

    template <typename T>
    size_t add_packed(const T& value)
    {
        return add(IValuePacker<T>::pack(value), IValuePacker<T>::packed_type());
    }

    std::vector<c10::IValue> values;
    std::vector<at::TypePtr> types;
};

// The node as that function. Its indices are into the graph's inputs.
struct TracedNode {
    struct Saved {
        Place place;
        c10::IValue constant;
        std::optional<size_t> index;
    };

    struct Incoming {
        Place place;
        std::optional<size_t> layout; // of the zeros that stand for it when it is absent
    };

    variable_list operator()(const variable_list& grads, const std::vector<c10::IValue>& inputs) const
    {
        if (!any_defined(grads)) {
            return variable_list(edge_count);
        }
        std::vector<c10::IValue> operands(gradients->operands.size());
        for (const Saved& each : saved) {
            put(operands, each.place, each.index.has_value() ? inputs[*each.index] : each.constant);
        }
        for (size_t index = 0; index < grads.size(); ++index) {
            const auto& [place, layout] = incoming[index];
            if (!grads[index].defined() && layout.has_value()) {
                put(operands, place, IValuePacker<InputMetadata>::unpack(inputs[*layout]).zeros_like());
            } else {
                put(operands, place, grads[index]);
            }
        }
        variable_list results = gradients->compute(std::move(operands), wanted);
        if (edge_layouts.has_value()) {
            return spread(results.front(), IValuePacker<EdgeLayouts>::unpack(inputs[*edge_layouts]));
        }
        return results;
    }

    const Gradients* gradients;
    Wanted wanted;
    size_t edge_count;
    std::vector<Saved> saved;
    std::vector<Incoming> incoming;
    std::optional<size_t> edge_layouts; // where the gradients only refuse
};

} // namespace

// Sizes become symbols in the order in which they are collected, so `apply_with_saved` must keep to this one.
void Recorded::compiled_args(torch::dynamo::autograd::CompiledNodeArgs& args) const
{
    args.collect(c10::toString(gradients_.op.operator_name()));
    for (const Saved& saved : saved_) {
        args.collect_size(saved.place.operand);
        args.collect(saved.tensor, source_of(saved.place) == Source::Result);
        if (is_graph_input(source_of(saved.place), saved.other)) {
            args.collect(saved.other);
        } else {
            args.collect(c10::str(saved.other));
        }
    }
    for (size_t index = 0; index < incoming_.size(); ++index) {
        args.collect_size(incoming_[index].operand);
        if (source_of(incoming_[index]) == Source::Dense) {
            args.collect(input_metadata(index));
        }
    }
    for (const torch::autograd::Edge& edge : next_edges()) {
        if (gradients_.only_refuses() && edge.is_valid()) {
            args.collect(edge.function->input_metadata(edge.input_nr));
        }
    }
    const Wanted now = wanted();
    for (size_t position = 0; position < now.needs.size(); ++position) {
        args.collect(now.edge_counts[position]);
        args.collect(now.needs[position]);
    }
}

variable_list Recorded::apply_with_saved(const variable_list& grads, SwapSavedVariables& swap)
{
    GraphInputs inputs;
    TracedNode traced{.gradients = &gradients_, .wanted = wanted(), .edge_count = num_outputs()};
    for (Saved& saved : saved_) {
        std::optional<size_t> index;
        if (is_graph_input(source_of(saved.place), saved.other)) {
            swap.before(saved.other);
            index = inputs.add(saved.other, saved.other.type());
            swap.after(saved.other);
        } else {
            swap.before(saved.tensor);
            if (at::Tensor tensor = saved.tensor.unpack(getptr()); tensor.defined()) {
                index = inputs.add(std::move(tensor), at::TensorType::get());
            }
            swap.after(saved.tensor);
        }
        traced.saved.push_back({saved.place, saved.other, index});
    }
    for (size_t index = 0; index < incoming_.size(); ++index) {
        traced.incoming.push_back({incoming_[index], std::nullopt});
        if (source_of(incoming_[index]) == Source::Dense) {
            traced.incoming.back().layout = inputs.add_packed(symbolic(mutable_input_metadata(index), swap));
        }
    }
    if (gradients_.only_refuses()) {
        EdgeLayouts layouts(num_outputs());
        for (size_t index = 0; index < layouts.size(); ++index) {
            if (const torch::autograd::Edge& edge = next_edge(index); edge.is_valid()) {
                layouts[index].emplace(symbolic(edge.function->mutable_input_metadata(edge.input_nr), swap));
            }
        }
        traced.edge_layouts = inputs.add_packed(layouts);
    }

    const auto& compiler = torch::dynamo::autograd::getPyCompilerInterface();
    const std::string bound =
        compiler->bind_function(swap.get_py_compiler(), "OpSpecBackward", std::move(traced), inputs.types,
                                /*is_custom_function=*/true, /*is_traceable=*/true);
    const c10::IValue outputs =
        IValuePacker<EdgeLayouts>::pack(torch::dynamo::autograd::get_input_metadata(next_edges()));
    return compiler->call_function(swap.get_py_compiler(), "apply_functional", bound, grads, inputs.values, outputs);
}

} // namespace opspec
