#pragma once

namespace planted {
inline at::Tensor doubled(const at::Tensor& x)
{
    return x * x;
}
} // namespace planted
