// An extension with functions of its own under the names of those that the generated ops import or define.
#include <cstdlib>
#include <string>

namespace at {
class Tensor;
} // namespace at
struct aclTensor;

// torch_npu's
aclTensor* ConvertType(const at::Tensor&)
{
    std::abort();
}

void* GetOpApiFuncAddr(const char*)
{
    std::abort();
}

// The support layer's
bool check_aclnn_kernel_available(std::string)
{
    std::abort();
}

// A generated op's
namespace op_api {
void abs(const at::Tensor&)
{
    std::abort();
}
} // namespace op_api
