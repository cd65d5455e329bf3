// The order is that of torch_npu's GetOpApiFuncAddr. That function is not enough, since it reads the environment when
// torch_npu is imported, and extensions set ASCEND_CUSTOM_OPP_PATH after that.
#include "extension/support/kernel_search.h"

#include <dlfcn.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <sstream>
#include <vector>

#include "op_plugin/utils/op_api_common.h"

namespace opspec {
namespace {

// The items of a list, without the spaces around them and without the empty ones.
std::vector<std::string> items_of(const std::string& list, char separator)
{
    constexpr const char* kSpaces = " \t\r";
    std::vector<std::string> items;
    std::istringstream stream(list);
    for (std::string item; std::getline(stream, item, separator);) {
        if (const size_t first = item.find_first_not_of(kSpaces); first != std::string::npos) {
            items.push_back(item.substr(first, item.find_last_not_of(kSpaces) + 1 - first));
        }
    }
    return items;
}

class Searcher {
public:
    explicit Searcher(const std::string& name) : name_(name), plan_name_(name + "GetWorkspaceSize") {}

    KernelSearch run()
    {
        if (!in_custom_path() && !in_vendors()) {
            in_cann();
        }
        return search_;
    }

private:
    bool in_custom_path()
    {
        const std::vector<std::string> folders = items_of(variable("ASCEND_CUSTOM_OPP_PATH"), ':');
        return std::ranges::any_of(folders, [&](const std::string& folder) { return in_vendor(folder); });
    }

    bool in_vendors()
    {
        const std::string opp = variable("ASCEND_OPP_PATH");
        if (opp.empty()) {
            return false;
        }
        const std::string folder = opp + "/vendors/";
        const std::vector<std::string> vendors = by_priority(folder + "config.ini");
        return std::ranges::any_of(vendors, [&](const std::string& vendor) { return in_vendor(folder + vendor); });
    }

    std::vector<std::string> by_priority(const std::string& config)
    {
        constexpr std::string_view kKey = "load_priority=";
        std::ifstream file(config);
        if (!file) {
            miss(config, std::strerror(errno));
            return {};
        }
        std::vector<std::string> vendors;
        for (std::string line; vendors.empty() && std::getline(file, line);) {
            if (line.starts_with(kKey)) {
                vendors = items_of(line.substr(kKey.size()), ',');
            }
        }
        if (vendors.empty()) {
            miss(config, "no line starts with `load_priority=` and names a vendor");
        }
        return vendors;
    }

    bool in_vendor(const std::string& folder)
    {
        const std::string path = folder + "/op_api/lib/libcust_opapi.so";
        struct stat status;
        if (stat(path.c_str(), &status) != 0) {
            return miss(path, std::strerror(errno));
        }
        // As in torch_npu, so that no other user's code runs in this process.
        if (status.st_uid != getuid() && status.st_uid != 0) {
            TORCH_WARN_ONCE(path, " is not searched for kernels, since it belongs to another user");
            return miss(path, "skipped, since it belongs to another user");
        }
        void* const library = dlopen(path.c_str(), RTLD_LAZY);
        if (library == nullptr) {
            return miss(path, c10::str("cannot be loaded: ", dlerror()));
        }
        return take(path, dlsym(library, plan_name_.c_str()), dlsym(library, name_.c_str()));
    }

    bool in_cann()
    {
        return take("libopapi.so and the other libraries that torch_npu searches", GetOpApiFuncAddr(plan_name_.c_str()),
                    GetOpApiFuncAddr(name_.c_str()));
    }

    // Both functions must come from one place, since only the kernel that planned a launch can run it.
    bool take(const std::string& place, void* plan, void* run)
    {
        if (plan == nullptr || run == nullptr) {
            return miss(place, "no " + (run == nullptr ? name_ : plan_name_));
        }
        search_.plan = plan;
        search_.run = run;
        return true;
    }

    std::string variable(const char* name)
    {
        const char* value = std::getenv(name);
        if (value == nullptr || *value == '\0') {
            miss(name, "not set");
            return "";
        }
        return value;
    }

    bool miss(const std::string& place, const std::string& reason)
    {
        search_.misses += "\n  " + place + ": " + reason;
        return false;
    }

    const std::string name_;
    const std::string plan_name_;
    KernelSearch search_;
};

} // namespace

KernelSearch search_for_kernel(const std::string& name)
{
    return Searcher(name).run();
}

} // namespace opspec

bool check_aclnn_kernel_available(std::string aclnn_name)
{
    return opspec::search_for_kernel(aclnn_name).found();
}

extern "C" __attribute__((visibility("default"))) bool opspec_has_kernel(const char* name)
{
    return opspec::search_for_kernel(name).found();
}
