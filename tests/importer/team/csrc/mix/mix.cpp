#include <torch/library.h>

namespace {
// Another file has a constant of this name.
constexpr int64_t WIDTH = 2;
constexpr std::string_view KERNEL = "aclnnMix";
}

namespace shop {
at::Tensor& mix_out(const at::Tensor& x, const c10::optional<at::Tensor>& mask, at::Tensor& out)
{
    int64_t* no_mode = nullptr;
    EXEC_NPU_CMD<KERNEL>(x, mask, no_mode, out);
    return out;
}

std::tuple<at::Tensor> mix(const at::Tensor& x, const c10::optional<at::Tensor>& mask)
{
    at::Tensor y = torch::empty({x.size(0), WIDTH}, torch::dtype(torch::kInt8).device(x.device()));
    EXEC_NPU_CMD_EXT(aclnnMix, x, mask, WIDTH, y);
    return std::tuple<at::Tensor>(y);
}

void poke(at::Tensor& x)
{
    void* address = x.data_ptr();
    at_npu::native::OpCommand command;
    command.Name("poke").SetCustomHandler([address]() -> int { return poke_kernel(address); }).Run();
}
}
