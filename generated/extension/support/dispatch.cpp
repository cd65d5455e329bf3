// What torch_npu's generated wrappers do around an op: check and select the device, then choose the backend.
#include <ATen/ScalarOps.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

#include "extension/support/arguments.h"
#include "extension/support/autocast.h"
#include "extension/support/autograd.h"
#include "extension/support/options.h"
#include "extension/support/package.h"
#include "extension/support/registration.h"
#include "op_plugin/utils/op_api_common.h"
#include "torch_npu/csrc/core/npu/NPURecovery.h"

extern "C" void (*const opspec_entries[])(opspec::Registry&);

namespace opspec {
namespace {

// One for the process, since autograd runs a backward pass on threads of its own.
std::atomic<bool> guards_domains = true;

// The arguments that are not simply passed on, by position.
struct SpecialArguments {
    std::vector<size_t> on_host;
    std::vector<size_t> numbers; // tensors to the function, and numbers in the schema
    std::optional<size_t> device;
    std::vector<Alias> aliases;
    bool drops_aliases = false; // as a hidden op does
};

class DeviceKernel final : public c10::OperatorKernel {
public:
    DeviceKernel(const Overload& overload, SpecialArguments special) : overload_(overload), special_(std::move(special))
    {
    }

    void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet, c10::Stack* stack)
    {
        c10::IValue* const first = stack->data() + stack->size() - overload_.arguments;
        const at::ArrayRef<c10::IValue> arguments(first, overload_.arguments);
        const bool may_be_unsafe = c10_npu::get_npu_data_unsafe_flag();
        std::optional<at::Device> device;
        bool one_device = true;
        bool base_formats = true;
        for_each_tensor(arguments, [&](size_t position, const at::Tensor& tensor) {
            if (!tensor.is_privateuseone()) {
                one_device = one_device && is_on_host(position);
                return;
            }
            device = device.value_or(tensor.device());
            one_device = one_device && tensor.device() == *device;
            base_formats = base_formats && at_npu::native::FormatHelper::IsOpInputBaseFormat(tensor);
            if (may_be_unsafe) {
                c10_npu::check_npu_tensor_is_safe(tensor);
            }
        });
        if (overload_.backends.check_devices && !one_device && device.has_value()) {
            check_devices(op, arguments, *device);
        }
        if (!device.has_value() && special_.device.has_value()) {
            device = arguments[*special_.device].toOptional<at::Device>();
        }
        const c10::OptionalDeviceGuard guard(device);
        for (const size_t position : special_.numbers) {
            if (!first[position].isNone()) {
                first[position] = at::native::wrapped_scalar_tensor(first[position].toScalar());
            }
        }
        if (!special_.on_host.empty()) {
            check_on_host(op, arguments);
        }

        // Taken now, since the call may move them off the stack.
        c10::SmallVector<c10::IValue, 2> aliased;
        for (const Alias& alias : special_.aliases) {
            aliased.push_back(alias.source_is_result ? c10::IValue() : arguments[alias.source]);
        }

        Call call(first);
        const Erased domain_guard = guards_domains ? overload_.backends.guard : nullptr;
        overload_.invoke(domain_guard, [&] { return backend(base_formats); }, call);
        torch::jit::drop(*stack, overload_.arguments);
        settle_aliases(call.results, aliased);
        if (!op.schema().returns().empty()) {
            std::move(call.results.begin(), call.results.end(), std::back_inserter(*stack));
        }
    }

private:
    // An alias that is present is its source itself, whatever hand-written code has returned.
    void settle_aliases(c10::SmallVectorImpl<c10::IValue>& results, c10::SmallVectorImpl<c10::IValue>& aliased) const
    {
        for (size_t index = aliased.size(); index-- > 0;) {
            const Alias& alias = special_.aliases[index];
            c10::IValue& result = results[alias.result];
            if (special_.drops_aliases) {
                results.erase(&result);
            } else if (alias.source_is_result) {
                result = results[alias.source];
            } else if (!result.isTensor() || result.toTensor().defined()) {
                result = std::move(aliased[index]);
            } else {
                result = c10::IValue();
            }
        }
    }

    bool is_on_host(size_t position) const
    {
        return std::ranges::count(special_.on_host, position) != 0;
    }

    void check_devices(const c10::OperatorHandle& op, at::ArrayRef<c10::IValue> arguments, at::Device device) const
    {
        for_each_tensor(arguments, [&](size_t position, const at::Tensor& tensor) {
            TORCH_CHECK(tensor.device() == device || is_on_host(position),
                        "Expected all tensors to be on the same device, but ", op.operator_name().name, " got ",
                        op.schema().arguments()[position].name(), " on ", tensor.device(), " and another tensor on ",
                        device, OPS_ERROR(ErrCode::PARAM));
        });
    }

    // Not left to the guard, which can be turned off: the steps read these tensors' memory.
    void check_on_host(const c10::OperatorHandle& op, at::ArrayRef<c10::IValue> arguments) const
    {
        for_each_tensor(arguments, [&](size_t position, const at::Tensor& tensor) {
            TORCH_CHECK(tensor.is_cpu() || !is_on_host(position), op.schema().arguments()[position].name(),
                        " must be a CPU tensor", OPS_ERROR(ErrCode::PARAM));
        });
    }

    Erased backend(bool base_formats) const
    {
        const Backends<void()>& backends = overload_.backends;
        const bool formats_fit = base_formats || backends.internal_format_opapi;
        if (backends.acl_op == nullptr) {
            TORCH_CHECK(formats_fit, overload_.name, " has only an aclnn backend, which takes no internal format",
                        PTA_ERROR(ErrCode::NOT_SUPPORT));
            return backends.op_api;
        }
        if (backends.op_api != nullptr && formats_fit && at_npu::native::env::CheckJitDisable()) {
            return backends.op_api;
        }
        TORCH_CHECK(!c10_npu::IsAclnnOnly(), "this SoC runs only aclnn kernels, and ", overload_.name,
                    backends.op_api == nullptr ? " has no aclnn backend" : " takes no internal format there",
                    PTA_ERROR(ErrCode::NOT_SUPPORT));
        return backends.acl_op;
    }

    const Overload overload_;
    const SpecialArguments special_;
};

template <typename Type>
bool may_be(const c10::Argument& argument)
{
    return Type::get()->isSubtypeOf(*argument.type());
}

// `schema` is the one that the function was written for, and `registered` that or a twin's.
SpecialArguments special_arguments(const c10::FunctionSchema& schema, const c10::FunctionSchema& registered,
                                   const Particulars& particulars)
{
    SpecialArguments special{.on_host = particulars.on_host, .aliases = particulars.aliases};
    for (size_t position = 0; position < schema.arguments().size(); ++position) {
        const c10::Argument& argument = schema.arguments()[position];
        if (may_be<c10::TensorType>(argument) && !may_be<c10::TensorType>(registered.arguments()[position])) {
            special.numbers.push_back(position);
        }
        if (may_be<c10::DeviceObjType>(argument) && !special.device.has_value()) {
            special.device = position;
        }
    }
    return special;
}

// The op, and then the overloads that the package's twins.py has defined for it.
std::vector<c10::OperatorHandle> with_twins(const c10::OperatorHandle& op)
{
    const c10::OperatorName& name = op.operator_name();
    const std::string stem = name.name + "." + (name.overload_name.empty() ? "twin" : name.overload_name + "_twin");
    std::vector<c10::OperatorHandle> ops = {op};
    while (const std::optional<c10::OperatorHandle> twin = find_op(stem + std::to_string(ops.size()))) {
        ops.push_back(*twin);
    }
    return ops;
}

template <typename Kernel, typename... Args>
void register_kernel(const c10::OperatorHandle& op, c10::DispatchKey key, Args&&... args)
{
    const std::string name = c10::toString(op.operator_name());
    const std::string op_namespace = name.substr(0, name.find(':'));
    // Never destroyed: the kernels stay registered for the life of the process.
    auto* library = new torch::Library(torch::Library::IMPL, op_namespace, key, __FILE__, __LINE__);
    library->impl(name.c_str(),
                  torch::CppFunction::makeFromBoxedFunctor(std::make_unique<Kernel>(std::forward<Args>(args)...)));
}

// Gives the op and its twins their kernels.
void register_op(const std::string& name, const Overload& overload, const Particulars& particulars, bool is_hidden)
{
    const std::optional<c10::OperatorHandle> op = find_package_op(name);
    TORCH_CHECK(op.has_value(), "it has ", name, ", which the package does not define");
    const c10::FunctionSchema& schema = op->schema();
    const size_t results = overload.results - (is_hidden ? particulars.aliases.size() : 0);
    TORCH_CHECK(schema.arguments().size() == overload.arguments &&
                    (schema.returns().empty() || schema.returns().size() == results),
                "its ", name, " takes ", overload.arguments, " arguments and gives ", results,
                " results, but the schema is ", schema);

    for (const c10::OperatorHandle& each : with_twins(*op)) {
        SpecialArguments special = special_arguments(schema, each.schema(), particulars);
        special.drops_aliases = is_hidden;
        // Ours passes some calls on to one of these.
        if (each.hasKernelForDispatchKey(c10::DispatchKey::Autograd) ||
            each.hasKernelForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd)) {
            register_kernel<AutogradKernel>(each, c10::DispatchKey::AutogradPrivateUse1, each, particulars.gradients,
                                            particulars.in_place);
        }
        register_kernel<DeviceKernel>(each, c10::DispatchKey::PrivateUse1, overload, std::move(special));
        if (const std::optional<c10::OperatorHandle> chooser = find_companion(each, "__casts")) {
            register_kernel<AutocastKernel>(each, c10::DispatchKey::AutocastPrivateUse1, *chooser);
        }
        if (!written_arguments(schema).empty()) {
            register_kernel<WriteCounter>(each, c10::DispatchKey::ADInplaceOrView, each);
        }
    }
}

} // namespace

void Registry::add(const Overload& overload, const Particulars& particulars)
{
    TORCH_CHECK(overload.backends.op_api != nullptr || overload.backends.acl_op != nullptr, overload.name,
                " has no backend");
    if (!particulars.only_hidden) {
        register_op(overload.name, overload, particulars, /*is_hidden=*/false);
    }
    if (particulars.hidden != nullptr) {
        register_op(particulars.hidden, overload, particulars, /*is_hidden=*/true);
    }
}

} // namespace opspec

// Turns the ops' guards on or off, and returns whether they were on.
extern "C" __attribute__((visibility("default"))) bool opspec_guard_domains(bool on)
{
    return opspec::guards_domains.exchange(on);
}

// Gives the package's ops, which are named in a null-terminated list, their kernels. It returns null, or what went
// wrong: a static initialiser could only abort.
extern "C" __attribute__((visibility("default"))) const char* opspec_load(const char* const* ops, PyObject* get_option)
{
    static std::string failure;
    try {
        opspec::read_options_with(get_option);
        opspec::set_package_ops(ops);
        opspec::Registry registry;
        for (auto* entry = opspec_entries; *entry != nullptr; ++entry) {
            (*entry)(registry);
        }
        return nullptr;
    } catch (const c10::Error& error) {
        failure = error.what_without_backtrace();
        return failure.c_str();
    }
}
