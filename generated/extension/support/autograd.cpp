// The Autograd kernel for NPU tensors. It keeps Python out of the forward pass; the gradients themselves are the
// package's, which it reaches through the op `<name>__gradients`.
#include <ATen/ThreadLocalPythonObjects.h>
#include <torch/csrc/autograd/functions/utils.h>
#include <torch/csrc/autograd/saved_variable.h>

#include "extension/support/arguments.h"
#include "extension/support/autograd.h"
#include "extension/support/vendor_call.h"

namespace opspec {

// What the gradients' op takes, read from its arguments' names. A list of bools comes last: for each of the forward's
// arguments, whether it needs a gradient.
struct Gradients {
    enum class Source {
        Argument,
        Result,
        Constant, // a result that is not differentiable
        Grad,
        Dense, // a gradient for which zeros stand when it is absent
    };
    struct Operand {
        Source source;
        size_t position;

        bool is_gradient() const
        {
            return source == Source::Grad || source == Source::Dense;
        }
    };

    Gradients(c10::OperatorHandle handle, std::string forward_name) : op(handle), forward(std::move(forward_name))
    {
        const std::map<std::string, Source> sources = {{"argument", Source::Argument},
                                                       {"result", Source::Result},
                                                       {"constant", Source::Constant},
                                                       {"grad", Source::Grad},
                                                       {"dense", Source::Dense}};
        const std::vector<c10::Argument>& arguments = op.schema().arguments();
        for (size_t index = 0; index + 1 < arguments.size(); ++index) {
            const std::string& name = arguments[index].name();
            const size_t separator = name.find('_');
            operands.push_back({sources.at(name.substr(0, separator)), std::stoul(name.substr(separator + 1))});
        }
    }

    c10::OperatorHandle op;
    std::string forward; // the differentiated op's name, without the package
    std::vector<Operand> operands;
};

namespace {

using torch::autograd::SavedVariable;
using torch::autograd::variable_list;

// Set by the package's _autograd.py while it runs an op for an inner level of nested `torch.func` transforms.
const std::string nested_key = "opspec.nested_autograd";

bool is_differentiable(const at::Tensor& tensor)
{
    return tensor.defined() && torch::autograd::isDifferentiableType(tensor.scalar_type());
}

// The history of a non-differentiable result while a backward pass that reads it is itself recorded.
class UnknownDerivative final : public torch::autograd::Node {
public:
    UnknownDerivative(const Gradients& gradients, torch::autograd::edge_list edges)
        : Node(std::move(edges)), gradients_(gradients)
    {
    }

private:
    variable_list apply(variable_list&& grads) override
    {
        TORCH_CHECK_NOT_IMPLEMENTED(!grads[0].defined(), gradients_.forward,
                                    " has no second derivative: its backward reads an output that is not differentiable");
        return variable_list(num_outputs());
    }

    const Gradients& gradients_;
};

class Recorded final : public torch::autograd::Node {
public:
    Recorded(const Gradients& gradients, torch::autograd::edge_list&& edges)
        : Node(std::move(edges)), gradients_(gradients), tensors_(gradients.operands.size()), others_(tensors_.size())
    {
    }

    void save(Gradients::Source source, at::ArrayRef<c10::IValue> values)
    {
        for (size_t index = 0; index < others_.size(); ++index) {
            if (gradients_.operands[index].source == source) {
                const c10::IValue& value = values[gradients_.operands[index].position];
                if (value.isTensor()) {
                    tensors_[index] = SavedVariable(value.toTensor(), source == Gradients::Source::Result);
                } else {
                    others_[index] = value;
                }
            }
        }
    }

    std::string name() const override
    {
        return gradients_.op.operator_name().name;
    }

    void release_variables() override
    {
        const std::lock_guard<std::mutex> lock(mutex_);
        for (SavedVariable& tensor : tensors_) {
            tensor.reset_data();
        }
    }

private:
    variable_list apply(variable_list&& grads) override
    {
        if (std::none_of(grads.begin(), grads.end(), [](const at::Tensor& grad) { return grad.defined(); })) {
            return variable_list(num_outputs());
        }
        const std::lock_guard<std::mutex> lock(mutex_);
        c10::Stack stack;
        size_t next_grad = 0;
        for (size_t index = 0; index < others_.size(); ++index) {
            const Gradients::Operand& operand = gradients_.operands[index];
            at::Tensor tensor = operand.is_gradient() ? gradient(operand, grads, next_grad++) : saved(index);
            stack.push_back(tensor.defined() ? c10::IValue(std::move(tensor)) : others_[index]);
        }
        c10::List<bool> needs;
        for (size_t position = 0; position < num_outputs(); ++position) {
            needs.push_back(task_should_compute_output(position));
        }
        stack.emplace_back(std::move(needs));
        // Not through the dispatcher, where vmap would look for a batching rule.
        gradients_.op.callBoxedForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd, stack);
        variable_list results;
        for (const c10::IValue& result : stack.front().toListRef()) {
            results.push_back(result.isTensor() ? result.toTensor() : at::Tensor());
        }
        return results;
    }

    at::Tensor gradient(const Gradients::Operand& operand, const variable_list& grads, size_t index) const
    {
        const bool has_result = !input_metadata(index).was_default_constructed();
        if (!grads[index].defined() && operand.source == Gradients::Source::Dense && has_result) {
            return input_metadata(index).zeros_like();
        }
        return grads[index];
    }

    at::Tensor saved(size_t index)
    {
        at::Tensor tensor = tensors_[index].unpack(getptr());
        const bool is_constant = gradients_.operands[index].source == Gradients::Source::Constant;
        if (is_constant && at::GradMode::is_enabled() && is_differentiable(tensor)) {
            tensor = tensor.tensor_data();
            torch::autograd::set_history(tensor, c10::make_intrusive<UnknownDerivative>(gradients_, next_edges()));
        }
        return tensor;
    }

    const Gradients& gradients_;
    std::vector<SavedVariable> tensors_;
    std::vector<c10::IValue> others_;
};

void run_below_autograd(const c10::OperatorHandle& op, c10::DispatchKeySet keys, c10::Stack* stack)
{
    const at::AutoDispatchBelowAutograd below_autograd;
    op.redispatchBoxed(keys & c10::after_autograd_keyset, stack);
}

} // namespace

AutogradKernel::AutogradKernel(const c10::OperatorName& name)
{
    const std::string overload = name.overload_name.empty() ? "" : "." + name.overload_name;
    if (const std::optional<c10::OperatorHandle> op = find_op(name.name + "__gradients" + overload)) {
        // Never freed: graphs refer to it for the life of the process.
        gradients_ = new Gradients(*op, name.name.substr(name.name.rfind(':') + 1) + overload);
    }
}

void AutogradKernel::operator()(const c10::OperatorHandle& op, c10::DispatchKeySet keys, c10::Stack* stack)
{
    const at::ArrayRef<c10::IValue> arguments = torch::jit::last(*stack, op.schema().arguments().size());
    const bool grad_mode = at::GradMode::is_enabled();
    bool records = false;
    bool has_tangent = false;
    bool in_transform = false;
    for_each_tensor(arguments, [&](size_t, const at::Tensor& tensor) {
        records = records || (grad_mode && tensor.requires_grad());
        has_tangent = has_tangent || tensor._fw_grad(0).defined();
        in_transform = in_transform || tensor.key_set().has(c10::DispatchKey::FuncTorchGradWrapper);
    });
    if (!records && !has_tangent) {
        run_below_autograd(op, keys, stack);
        return;
    }
    if (gradients_ == nullptr || has_tangent || in_transform || keys.has(c10::DispatchKey::Python) ||
        at::impl::ThreadLocalPythonObjects::contains(nested_key)) {
        op.callBoxedForDispatchKey(c10::DispatchKey::Autograd, *stack);
        return;
    }

    torch::autograd::edge_list edges(arguments.size());
    for_each_tensor(arguments, [&](size_t position, const at::Tensor& tensor) {
        edges[position] = torch::autograd::impl::gradient_edge(tensor);
    });
    const auto node = c10::make_intrusive<Recorded>(*gradients_, std::move(edges));
    node->save(Gradients::Source::Argument, arguments);
    run_below_autograd(op, keys, stack);
    const at::ArrayRef<c10::IValue> results = torch::jit::last(*stack, op.schema().returns().size());
    for (const Gradients::Operand& operand : gradients_->operands) {
        if (operand.is_gradient()) {
            const c10::IValue& result = results[operand.position];
            const bool differentiable = result.isTensor() && is_differentiable(result.toTensor());
            torch::autograd::set_history(differentiable ? result.toTensor() : at::Tensor(), node);
        }
    }
    node->save(Gradients::Source::Result, results);
    node->save(Gradients::Source::Constant, results);
}

} // namespace opspec
