# Activations and losses, with their gradients.
kernels:
  aclnnRelu:
    params: self, out out
    model: out = torch.relu(self)

  aclnnInplaceRelu:
    params: inout self
    model: self = torch.relu(self)

  aclnnThresholdBackward:
    params: grad_output, self, Scalar threshold, out out
    model: out = torch.ops.aten.threshold_backward(grad_output, self, threshold)

  aclnnTanh:
    params: self, out out
    model: out = torch.tanh(self)

  aclnnSigmoid:
    params: self, out out
    model: out = torch.sigmoid(self)

  aclnnSilu:
    params: self, out out
    model: out = torch.nn.functional.silu(self)

  aclnnSiluBackward:
    params: grad_output, self, out grad_input
    model: grad_input = torch.ops.aten.silu_backward(grad_output, self)

  # torch_npu launches this whatever `approximate` is. CANN documents it as the tanh form.
  aclnnGelu:
    params: self, out out
    model: out = torch.nn.functional.gelu(self, approximate="tanh")

  aclnnGeluBackward:
    params: grad_output, self, out grad_input
    model: grad_input = torch.ops.aten.gelu_backward(grad_output, self, approximate="tanh")

  aclnnGeluV2:
    params: x, int64_t approximate, out y
    model: y = torch.nn.functional.gelu(x, approximate=["none", "tanh"][approximate])

  aclnnGeluBackwardV2:
    params: grad_output, self, char* approximate, out grad_input
    model: grad_input = torch.ops.aten.gelu_backward(grad_output, self, approximate=approximate)

  aclnnSoftmax:
    params: self, int64_t dim, out out
    model: out = torch.softmax(self, dim, dtype=torch.promote_types(self.dtype, out.dtype))

  aclnnSoftmaxBackward:
    params: grad_output, output, int64_t dim, out out
    model: out = output * (grad_output - (grad_output * output).sum(dim, keepdim=True))

  aclnnMseLoss:
    params: self, target, int64_t reduction, out out
    model: out = torch.ops.aten.mse_loss(self, target, reduction)

  aclnnMseLossBackward:
    params: grad_output, self, target, int64_t reduction, out out
    model: out = torch.ops.aten.mse_loss_backward(grad_output, self, target, reduction)
