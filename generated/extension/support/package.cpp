#include "extension/support/package.h"

#include "extension/support/vendor_call.h"

namespace opspec {
namespace {

std::unordered_map<std::string, std::string> full_names;

std::string without_namespace(const std::string& name)
{
    return name.substr(name.rfind(':') + 1);
}

} // namespace

void set_package_ops(const char* const* names)
{
    for (; *names != nullptr; ++names) {
        full_names[without_namespace(*names)] = *names;
    }
}

std::optional<c10::OperatorHandle> find_package_op(const std::string& name)
{
    const auto found = full_names.find(name);
    return found == full_names.end() ? std::nullopt : find_op(found->second);
}

std::optional<c10::OperatorHandle> find_companion(const c10::OperatorHandle& op, const char* suffix)
{
    std::string name = short_name(op);
    name.insert(std::min(name.find('.'), name.size()), suffix);
    return find_package_op(name);
}

std::string short_name(const c10::OperatorHandle& op)
{
    return without_namespace(c10::toString(op.operator_name()));
}

} // namespace opspec
