"""A checked backend, as its spec has it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import field

from opspec.diagnostics import Span
from opspec.lang import ir
from opspec.lang.ir import Block, Rule
from opspec.lang.records import record
from opspec.runtime.contracts.kinds import is_aclnn
from opspec.spec.model.kernel import Kernel


@record
class Fallback:
    """When op_api hands a call to acl_op."""

    when_missing: tuple[str, ...]
    also_when: Rule | None
    lists_kernels: bool = False  # the spec gives `when_missing`. Otherwise those are the steps' `unprobed_kernels`


def unprobed_kernels(steps: Block) -> tuple[str, ...]:
    """The aclnn kernels that the steps launch, but for those that they ask after with `has_kernel`."""
    nodes = ir.walk(steps)
    followed: set[str] = set()
    for node in nodes:
        # An external function's body is only a model, whose kernels the real C++ may not launch.
        if isinstance(node, ir.Call) and node.function.acts and not node.function.external:
            if node.function.name not in followed:
                nodes += ir.walk(node.function.body)
            followed.add(node.function.name)
    probed = {node.value for node in nodes if isinstance(node, ir.Gate)}
    launched = dict.fromkeys(node.kernel for node in nodes if isinstance(node, ir.Launch))
    return tuple(name for name in launched if is_aclnn(name) and name not in probed)


@record
class Backend:
    """One route's implementation of a form, as the spec has it. `lower.backends` gives all that it does."""

    steps: Block | None  # typed, with nothing added. None if hand-written
    span: Span = field(compare=False)
    fallback: Fallback | None = None
    internal_formats: bool = False
    formats: Mapping[str, Rule] = field(default_factory=dict)  # by output: a format, or a tensor to take it from
    # Those that the steps launch. An inferred one has the roles known up to here, not those of a later variant.
    kernels: Mapping[str, Kernel] = field(default_factory=dict, compare=False)
    text: str = field(default="", compare=False)  # of the steps
    comments: tuple[ir.Comment, ...] = field(default=(), compare=False)

    @property
    def hand_written(self) -> bool:
        return self.steps is None

    def roots(self) -> list[ir.Node]:
        """Its rules and statements."""
        rules = [self.fallback.also_when if self.fallback else None, *self.formats.values()]
        return [*(rule.expr for rule in rules if rule), *(self.steps or ())]
