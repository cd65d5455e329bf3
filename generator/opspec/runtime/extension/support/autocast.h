#ifndef OPSPEC_AUTOCAST_H
#define OPSPEC_AUTOCAST_H

#include <ATen/core/dispatch/Dispatcher.h>

namespace opspec {

// Casts an op's inputs inside `torch.autocast`. Which ones depends on the op's contract, so it asks the package's op
// `<name>__casts`, once for each kind of call.
class AutocastKernel final : public c10::OperatorKernel {
public:
    explicit AutocastKernel(const c10::OperatorHandle& chooser) : chooser_(chooser) {}

    void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet, c10::Stack* stack);

private:
    struct Casts {
        at::ScalarType dtype;
        c10::SmallVector<bool, 32> chosen; // for each tensor. It is empty if the op is going to refuse the call
    };

    Casts casts_for(at::ArrayRef<c10::IValue> arguments);
    Casts ask_package(at::ArrayRef<c10::IValue> arguments) const;

    const c10::OperatorHandle chooser_;
    std::mutex mutex_;
    std::unordered_map<std::string, Casts> remembered_;
};

} // namespace opspec

#endif
