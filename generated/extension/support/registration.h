// What the files in extension/ops/ use to register an op's overloads for NPU tensors.
#ifndef OPSPEC_REGISTRATION_H
#define OPSPEC_REGISTRATION_H

#include "extension/support/call.h"
#include "extension/support/vendor_call.h"

namespace opspec {

// An overload's entry in the op table.
template <typename Signature>
struct Backends {
    Signature* op_api = nullptr;
    Signature* acl_op = nullptr;
    // Takes the same arguments, and raises for a call that the op's contract refuses.
    typename Invoker<Signature>::Guard* guard = nullptr;
    bool internal_format_opapi = false;
    bool check_devices = true;
    // Skips the Autograd kernel, which is written in Python, where AutogradKernel can stand in for it.
    bool autograd_fast_path = false;
};

struct Overload {
    const char* name;
    Backends<void()> backends;
    void (*invoke)(Erased guard, ChooseBackend backend, Call& call);
    size_t arguments;
    size_t results;
};

class Registry {
public:
    explicit Registry(const char* package) : package_(package) {}

    // `name` is the schema's, without the package. A schema that returns `()` drops the function's results.
    // `on_host` has the positions of the arguments that are always CPU tensors.
    template <typename Signature>
    void add(const char* name, const Backends<Signature>& backends, std::initializer_list<size_t> on_host = {})
    {
        add({name,
             {reinterpret_cast<Erased>(backends.op_api), reinterpret_cast<Erased>(backends.acl_op),
              reinterpret_cast<Erased>(backends.guard), backends.internal_format_opapi, backends.check_devices,
              backends.autograd_fast_path},
             &Invoker<Signature>::invoke,
             Invoker<Signature>::arguments,
             Invoker<Signature>::results},
            on_host);
    }

private:
    void add(const Overload& overload, std::initializer_list<size_t> on_host);

    const char* package_;
};

} // namespace opspec

#define OPSPEC_REGISTER(op) extern "C" void opspec_register_##op(opspec::Registry& registry)

#endif
