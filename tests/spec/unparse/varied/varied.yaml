# Keys and spellings that the catalogue lacks.
op: varied
doc: |
  First line: with a colon.

  第二行 # no comment
functional: false
inputs:
  x: {shape: [..., _, N], dtype: half, doc: "ends in a colon:"}
  scale: {type: "Tensor? = None", shape: []}
  mode: {type: "str = 'a b'", values: {a b: 3, "c: d": 5}}
  window: {type: "int[2] = 1", samples: [[1, 2], [3, 3]]}
  kind: ScalarType = int64
  rare: bool = False
sizes: {N: [1, 7]}
unsupported:
  - rare
  - {when: N > 100 and scale is None, message: "{{N}} is {N}"}
checks:
  - require: N>0
outputs:
  y: {like: x, dtype: kind}
tolerance: {rtol: 0.00001, y: {atol: 2}}
op_api:
  fallback: {to: acl_op, when_missing: []}
  steps: |
    if x.numel() == 0:
        return empty
    warn("it's \"slow\"")
    aclnnVaried(x, scale, mode.number, window, y)
acl_op: hand_written
out: {overload: into, dtype: any, checks: [], exposed: true}
inplace: {acl_op: hand_written, versions: [2.6, newest], dtype: same}
