#include "extension/support/autograd.h"

#include <torch/csrc/autograd/functions/utils.h>

#include "extension/support/arguments.h"
#include "extension/support/compat.h"
#include "extension/support/recorded.h"

namespace opspec {
namespace {

// Set by the package's autograd.py while it runs an op for an inner level of nested `torch.func` transforms.
const std::string nested_key = "opspec.nested_autograd";

// Whether nothing, such as a mode or a transform, comes between autograd and the device.
bool goes_straight_to_device(c10::DispatchKeySet keys)
{
    const c10::DispatchKeySet below = (keys & c10::after_autograd_keyset).remove(c10::DispatchKey::ADInplaceOrView);
    return below.highestPriorityTypeId() == c10::DispatchKey::PrivateUse1;
}

} // namespace

std::vector<size_t> written_arguments(const c10::FunctionSchema& schema)
{
    std::vector<size_t> positions;
    for (size_t position = 0; position < schema.arguments().size(); ++position) {
        const c10::AliasInfo* alias = schema.arguments()[position].alias_info();
        if (alias != nullptr && alias->isWrite()) {
            positions.push_back(position);
        }
    }
    return positions;
}

AutogradKernel::AutogradKernel(const c10::OperatorHandle& op, const Gradients* gradients)
    : gradients_(gradients),
      written_(written_arguments(op.schema())),
      is_composite_(op.hasKernelForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd))
{
}

void AutogradKernel::operator()(const c10::OperatorHandle& op, c10::DispatchKeySet keys, c10::Stack* stack)
{
    const bool grad_mode = at::GradMode::is_enabled();
    bool records = false;
    bool changes_history = false;
    bool has_tangent = false;
    bool in_transform = false;
    for_each_tensor(
        torch::jit::last(*stack, op.schema().arguments().size()), [&](size_t position, const at::Tensor& tensor) {
            if (grad_mode && tensor.requires_grad()) {
                records = true;
                changes_history = changes_history || std::count(written_.begin(), written_.end(), position) != 0;
            }
            has_tangent = has_tangent || tensor._fw_grad(0).defined();
            in_transform = in_transform || tensor.key_set().has(c10::DispatchKey::FuncTorchGradWrapper);
        });

    bool needs_package = has_tangent || (is_composite_ && !goes_straight_to_device(keys));
    if (records && !needs_package) {
        needs_package = gradients_ == nullptr || changes_history || in_transform ||
                        keys.has(c10::DispatchKey::Python) || compat::is_thread_flag_set(nested_key);
    }
    if (needs_package) {
        op.callBoxedForDispatchKey(
            is_composite_ ? c10::DispatchKey::CompositeImplicitAutograd : c10::DispatchKey::Autograd, *stack);
    } else if (records) {
        run_and_record(op, keys, stack);
    } else {
        run_below(op, keys, stack);
    }
}

void AutogradKernel::run_below(const c10::OperatorHandle& op, c10::DispatchKeySet keys, c10::Stack* stack) const
{
    if (written_.empty()) {
        const at::AutoDispatchBelowADInplaceOrView nothing_to_count;
        op.redispatchBoxed(keys & c10::after_autograd_keyset, stack);
    } else {
        const at::AutoDispatchBelowAutograd below_autograd;
        op.redispatchBoxed(keys & c10::after_autograd_keyset, stack);
    }
}

void AutogradKernel::run_and_record(const c10::OperatorHandle& op, c10::DispatchKeySet keys, c10::Stack* stack) const
{
    const at::ArrayRef<c10::IValue> arguments = torch::jit::last(*stack, op.schema().arguments().size());
    torch::autograd::edge_list edges(arguments.size());
    for_each_tensor(arguments, [&](size_t position, const at::Tensor& tensor) {
        edges[position] = torch::autograd::impl::gradient_edge(tensor);
    });
    const auto node = compat::make_node<Recorded>(*gradients_, std::move(edges));
    node->save_arguments(arguments, written_);
    run_below(op, keys, stack);
    const at::ArrayRef<c10::IValue> results = torch::jit::last(*stack, op.schema().returns().size());
    for (const Gradients::Operand& operand : gradients_->operands) {
        if (operand.is_gradient()) {
            const c10::IValue& result = results[operand.position];
            const bool differentiable = result.isTensor() && is_differentiable(result.toTensor());
            torch::autograd::set_history(differentiable ? result.toTensor() : at::Tensor(), node);
        }
    }
    node->save_results(results);
}

void WriteCounter::operator()(const c10::OperatorHandle& op, c10::DispatchKeySet keys, c10::Stack* stack)
{
    const at::ArrayRef<c10::IValue> arguments = torch::jit::last(*stack, op.schema().arguments().size());
    for (const size_t position : written_) {
        for_each_tensor(arguments[position], [](size_t, const at::Tensor& tensor) {
            if (!tensor.is_inference()) {
                torch::autograd::impl::bump_version(tensor);
            }
        });
    }
    const at::AutoDispatchBelowADInplaceOrView counted;
    op.redispatchBoxed(keys & c10::after_ADInplaceOrView_keyset, stack);
}

} // namespace opspec
