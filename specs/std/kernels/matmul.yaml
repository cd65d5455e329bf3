# Matrix products. `cube_math_type` lets the device lower the precision, which the models never do.
kernels:
  aclnnMatmul:
    params: self, mat2, out out, int8_t cube_math_type
    model: out = torch.matmul(self, mat2)

  aclnnMm:
    params: self, mat2, out out, int8_t cube_math_type
    model: out = torch.mm(self, mat2)

  aclnnBatchMatMul:
    params: self, mat2, out out, int8_t cube_math_type
    model: out = torch.matmul(self, mat2)

  aclnnAddmm:
    params: self, mat1, mat2, Scalar beta, Scalar alpha, out out, int8_t cube_math_type
    model: out = torch.addmm(self, mat1, mat2, beta=beta, alpha=alpha)
