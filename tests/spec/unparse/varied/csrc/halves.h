#pragma once

#include <vector>

namespace team {

inline std::vector<at::Tensor> halves(const at::Tensor& x, at::IntArrayRef sizes, c10::string_view name)
{
    std::vector<at::Tensor> result;
    for (size_t index = 0; index < sizes.size() && !name.empty(); ++index) {
        result.push_back(x.clone());
    }
    return result;
}

} // namespace team
