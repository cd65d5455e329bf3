kernels:
  aclnnRowAffine: {params: "x, bias?, double scale, out y"}
  aclnnRowQuant: {params: "x, int64_t levels, out y, out scale"}
  aclnnRowShift: {params: "x, int64_t places, double weight, out y"}
  aclnnRowHalve: {params: "x, out y"}
  aclnnRowFill: {params: "x, out y"}
  aclnnRowTurn: {params: "x, out y"}
