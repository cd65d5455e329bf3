op: hands_back
inputs: {x: Tensor}
outputs: {y: {alias: x}}
op_api: {steps: "require(x.ndim > 0, 'x needs an axis')"}
