op: wide
inputs:
  q: {shape: [B, S, N, D], dtype: [float16, bfloat16]}
  k: {shape: [B, T, M, D], dtype: q.dtype}
  table: {shape: [E, G], dtype: int32, min: 0, max: T - 1}
  parts: {type: "Tensor[]", dtype: q.dtype}
  extra0: {type: "Tensor? = None", dtype: q.dtype}
  extra1: {type: "Tensor? = None", dtype: q.dtype}
  extra2: {type: "Tensor? = None", dtype: q.dtype}
  extra3: {type: "Tensor? = None", dtype: q.dtype}
  extra4: {type: "Tensor? = None", dtype: q.dtype}
  extra5: {type: "Tensor? = None", dtype: q.dtype}
  extra6: {type: "Tensor? = None", dtype: q.dtype}
  extra7: {type: "Tensor? = None", dtype: q.dtype}
  extra8: {type: "Tensor? = None", dtype: q.dtype}
  extra9: {type: "Tensor? = None", dtype: q.dtype}
  flag0: int = 0
  flag1: int = 0
  flag2: int = 0
  flag3: int = 0
  flag4: int = 0
  flag5: int = 0
  flag6: int = 0
  flag7: int = 0
  flag8: int = 0
  flag9: int = 0
where:
  - N == 7 * M and E == B + 9 and G == 11 and len(parts) > 0 and all(part.ndim == 2 and part.shape[1] == D for part in parts)
  - (extra0 is None or extra0.shape == q.shape) and flag0 in [0, 1]
  - (extra1 is None or extra1.shape == q.shape) and flag1 in [0, 1]
  - (extra2 is None or extra2.shape == q.shape) and flag2 in [0, 1]
  - (extra3 is None or extra3.shape == q.shape) and flag3 in [0, 1]
  - (extra4 is None or extra4.shape == q.shape) and flag4 in [0, 1]
  - (extra5 is None or extra5.shape == q.shape) and flag5 in [0, 1]
  - (extra6 is None or extra6.shape == q.shape) and flag6 in [0, 1]
  - (extra7 is None or extra7.shape == q.shape) and flag7 in [0, 1]
  - (extra8 is None or extra8.shape == q.shape) and flag8 in [0, 1]
  - (extra9 is None or extra9.shape == q.shape) and flag9 in [0, 1]
examples:
  - q=f16[3, 5, 14, 6], k=f16[3, 10, 2, 6], table=i32[12, 11], parts=[f16[4, 6], f16[9, 6]]
outputs:
  y: {like: q}
op_api:
  steps: aclnnWide(q, k, table, parts, extra0, flag0, extra1, flag1, extra2, flag2, extra3, flag3, extra4, flag4, extra5, flag5, extra6, flag6, extra7, flag7, extra8, flag8, extra9, flag9, y)
