op: roomy
doc: Launches in the caller's workspace.
inputs:
  x: {dtype: [float32]}
  workspace: Tensor? = None
outputs:
  y: {like: x}
op_api:
  steps: aclnnFormsRoomy(x, y, workspace=workspace)
