// What the files in extension/ops/ use to register an op's overloads for NPU tensors.
#ifndef OPSPEC_REGISTRATION_H
#define OPSPEC_REGISTRATION_H

#include "extension/support/backward_pass.h"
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
};

// A result that is one of the arguments, or an earlier result. Both are positions.
struct Alias {
    size_t result;
    size_t source;
    bool source_is_result = false;
};

// What only some overloads have. It refers to temporaries, so it lives only as the argument of `add`.
struct Particulars {
    // The positions of the arguments that are always CPU tensors.
    std::initializer_list<size_t> on_host = {};
    GradientFunction* gradients = nullptr;
    // Its first argument becomes its result.
    bool in_place = false;
    // An op with aliases is traced as the hidden op, which has only the other results.
    const char* hidden = nullptr;
    std::initializer_list<Alias> aliases = {};
    // The function cannot tell which aliases are present, so only the hidden op is its own.
    bool only_hidden = false;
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
    // `name` is the schema's, without the namespace. A schema that returns `()` drops the function's results.
    template <typename Signature>
    void add(const char* name, const Backends<Signature>& backends, const Particulars& particulars = {})
    {
        add({name,
             {reinterpret_cast<Erased>(backends.op_api), reinterpret_cast<Erased>(backends.acl_op),
              reinterpret_cast<Erased>(backends.guard), backends.internal_format_opapi, backends.check_devices},
             &Invoker<Signature>::invoke,
             Invoker<Signature>::arguments,
             Invoker<Signature>::results},
            particulars);
    }

private:
    void add(const Overload& overload, const Particulars& particulars);
};

} // namespace opspec

#define OPSPEC_REGISTER(op) extern "C" void opspec_register_##op(opspec::Registry& registry)

#endif
