"""Prints statements as a skeleton: their Python with the control flow kept, and each rule replaced by a question.

    if walk.branch(0):
        return walk.finish(1)
    run.launch(links.kernel(walk.reach(2)))
    return walk.finish(3)

A number is a site: a statement's place in `SkeletonPrinter.sites`. The text holds nothing of the spec's, so it is safe
to run, and ops of one shape share its compiled code. `exploration.Walk` answers the questions.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable

from opspec.lang import ir
from opspec.runtime.backports import assert_never

Skeleton = Callable[..., None]

_INDENT = "    "
CONTRACT_PARAMETERS = "run, tensor, walk, links"


@functools.cache
def _compiled(source: str) -> Skeleton:
    namespace: dict[str, Skeleton] = {}
    exec(source, namespace)
    return namespace["skeleton"]


def bound_names(statements: Iterable[ir.Statement]) -> set[str]:
    """The variables that the statements, or any inside them, give a new value."""
    names: set[str] = set()
    for node in statements:
        if isinstance(node, ir.Assign | ir.Allocate):
            names.add(node.name)
        elif isinstance(node, ir.Append | ir.Resize):
            names.add(node.target.name)
        elif isinstance(node, ir.OpCall | ir.Unpack):
            names.update(node.targets)
        elif isinstance(node, ir.If):
            names |= bound_names([*node.then, *node.otherwise])
        elif isinstance(node, ir.For):
            names |= {node.name, *bound_names(node.body)}
    return names


class SkeletonPrinter:
    """Prints one or more functions, whose sites are numbered in the order that a call can reach them."""

    def __init__(self) -> None:
        self.sites: list[ir.Statement] = []
        self.merged: dict[int, set[str]] = {}  # for the site of an `if` or a loop, the variables that it may change
        self._followed: set[str] = set()  # the variables that may be known without the call

    def function(self, parameters: str, body: Iterable[ir.Statement], known: Iterable[str] = ()) -> Skeleton:
        self._followed = set(known)
        return _compiled("\n".join([f"def skeleton({parameters}):", *_indented(self._block(body))]))

    def _site(self, node: ir.Statement) -> int:
        self.sites.append(node)
        return len(self.sites) - 1

    def _may_be_known(self, rule: ir.Expr) -> bool:
        """False only where the rule certainly depends on the call alone. This saves work, and evaluates nothing."""
        names = ir.reads([rule])
        return not names or not self._followed.isdisjoint(names) or ir.reads_env([rule])

    def _block(self, statements: Iterable[ir.Statement]) -> list[str]:
        return [line for node in statements for line in self._statement(node)]

    def _statement(self, node: ir.Statement) -> list[str]:
        if ir.acting_function(node):
            return [f"links.act(walk.reach({self._site(node)}))", *self._forgetting(node)]
        if ir.hands_to_aten(node):
            return [f"walk.reach({self._site(node)})", *self._forgetting(node)]
        match node:
            case ir.Assign() if self._may_be_known(node.value):
                self._followed.add(node.name)
                return [f"walk.assign({self._site(node)})"]
            case ir.Assign() | ir.Unpack() | ir.Append() | ir.Allocate() | ir.Resize():
                return self._forgetting(node)
            case ir.Require():
                return [f"walk.require({self._site(node)})"]
            case ir.If():
                return self._if(node)
            case ir.For():
                return self._for(node)
            case ir.Jump():
                return [str(node.keyword)]
            case ir.Return():
                return [f"return walk.give({self._site(node)})"]
            case ir.Finish() | ir.FallBack(in_steps=True):
                return [f"return walk.finish({self._site(node)})"]
            case ir.Launch():
                return [f"run.launch(links.kernel(walk.reach({self._site(node)})))"]
            case ir.OpCall():
                return [f"links.call(walk.reach({self._site(node)}))", *self._forgetting(node)]
            case ir.FallBack():
                return self._fall_back(node)
            case (
                ir.ExpectRank()
                | ir.ExpectTensor()
                | ir.ExpectRange()
                | ir.ExpectSizes()
                | ir.CheckOverlap()
                | ir.Warn()
                | ir.Effect()
            ):
                return []
            case _:
                assert_never(node)

    def _forgetting(self, node: ir.Statement) -> list[str]:
        if self._followed.isdisjoint(bound_names([node])):
            return []
        return [f"walk.forget({self._site(node)})"]

    def _fall_back(self, node: ir.FallBack) -> list[str]:
        line = 'return run.fall_back("", tensor)'
        if node.kernel is None:
            return [line]
        return [f"if not run.env.has_kernel(walk.reach({self._site(node)}).kernel):", _INDENT + line]

    def _if(self, node: ir.If) -> list[str]:
        site = self._site(node)
        if node.then and isinstance(node.then[-1], ir.FallBack) and not node.then[-1].in_steps:
            # What comes before the fallback refuses a SoC with no aclop, as `Run.fall_back` does by itself.
            return [f"if walk.falls_back({site}):", *_indented(self._fall_back(node.then[-1]))]
        lines = [f"if walk.branch({site}):", *_indented(self._block(node.then))]
        if otherwise := self._block(node.otherwise):
            lines += ["else:", *_indented(otherwise)]
        return lines + self._merging(site, node)

    def _for(self, node: ir.For) -> list[str]:
        site = self._site(node)
        # A later turn may read what an earlier one has assigned.
        self._followed |= bound_names(node.body)
        body = self._block(node.body)
        return [f"for _ in walk.turns({site}):", *_indented(body), *self._merging(site, node)]

    def _merging(self, site: int, node: ir.If | ir.For) -> list[str]:
        self.merged[site] = bound_names([node]) & self._followed if self._followed else set()
        return [f"walk.merge({site})"] if self.merged[site] else []


def _indented(lines: list[str]) -> list[str]:
    return [_INDENT + line for line in lines or ["pass"]]
