"""Rewrites a function's statements so that C++ meets their errors in the order that Python does."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from opspec.emit.cpp.bounds import Bounds
from opspec.emit.cpp.launch_checks import Phase, is_checked, phase
from opspec.emit.cpp.operand_order import OperandOrder, Ordered, statements_of, values_of
from opspec.lang import ir, types
from opspec.lang.check.conversions import negation
from opspec.runtime.backports import assert_never
from opspec.spec.model.kernel import Kernel


class StatementOrder:
    """Takes the statements of one function, in their order."""

    def __init__(self, bounds: Bounds, operands: OperandOrder, kernels: Mapping[str, Kernel]) -> None:
        self._bounds = bounds
        self._operands = operands
        self._kernels = kernels
        self._named_shapes: dict[ir.Expr, ir.Var] = {}  # outputs' shapes that a variable in scope holds

    def ordered(self, node: ir.Statement) -> ir.Block:
        """The statement, after any statements that its parts need."""
        match node:
            case ir.Assign(value=ir.Comprehension() as loop) if _can_be_built_in_place(node):
                return self._operands.loop_into(loop, ir.Var(node.type, node.name, node.type)).before
            case ir.Assign():
                value = self._one(node.value)
                self._bounds.note_assigned(node)
                return (*value.before, replace(node, value=value.value)) if value.before else (node,)
            case ir.Append() | ir.Unpack() | ir.Return() | ir.Effect():
                if node.value is None:
                    return (node,)
                value = self._one(node.value)
                return (*value.before, replace(node, value=value.value))
            case ir.Require():
                return self._require(node)
            case ir.If():
                return self._branches(node)
            case ir.For():
                source = self._one(node.source)
                with self._bounds.scope():
                    return (*source.before, replace(node, source=source.value, body=self._block(node.body)))
            case ir.Launch(workspace=ir.Var() | None):
                return self._launch(node)
            case ir.Launch():
                assert node.workspace is not None
                *earlier, launch = self._launch(node)
                workspace = self._operands.named(self._operands.ordered(node.workspace), "workspace")
                assert isinstance(launch, ir.Launch)
                return (*earlier, *workspace.before, replace(launch, workspace=workspace.value))
            case ir.OpCall():
                args = self._operands.operands(node.args, cpp_keeps_order=False)
                return (*statements_of(args), replace(node, args=values_of(args)))
            case ir.Finish():
                results = self._operands.operands(node.results, cpp_keeps_order=False)
                before = statements_of(results)
                return (*before, replace(node, results=values_of(results))) if before else (node,)
            case ir.Allocate():
                return self._allocate(node)
            case ir.Resize() | ir.ExpectSizes() | ir.CheckOverlap():
                if node.shape is None:
                    return (node,)
                shape = self._one(node.shape)
                return (*shape.before, replace(node, shape=shape.value)) if shape.before else (node,)
            case ir.ExpectRank():
                if node.subject.type.required == types.TENSOR:  # of a list, it is the items that have the rank
                    self._bounds.note_least(node.subject.name, node.least)
                return (node,)
            case ir.ExpectTensor():
                return self._expect_tensor(node)
            case ir.ExpectRange():
                return self._expect_range(node)
            case ir.Jump() | ir.Warn() | ir.FallBack():
                return (node,)
            case _:
                assert_never(node)

    def _one(self, node: ir.Expr) -> Ordered:
        """An expression that its statement always evaluates, and evaluates first."""
        ordered = self._operands.ordered(node)
        if ordered.raises_anywhere:
            self._bounds.note_evaluated(node)
        return ordered

    def _fields(
        self, fields: Mapping[str, ir.Expr | None], *, cpp_keeps_order: bool
    ) -> tuple[ir.Block, list[ir.Expr | None]]:
        """A statement's expressions, some of which it may lack, by what their temporaries would be called."""
        nodes = [node or ir.TRUE for node in fields.values()]
        parts = self._operands.operands(nodes, cpp_keeps_order=cpp_keeps_order, names=list(fields))
        for node in nodes:
            self._bounds.note_evaluated(node)
        values = [None if node is None else part.value for node, part in zip(fields.values(), parts, strict=True)]
        return statements_of(parts), values

    def _block(self, statements: ir.Block) -> ir.Block:
        outer_shapes = dict(self._named_shapes)
        block = tuple(ordered for node in statements for ordered in self.ordered(node))
        self._named_shapes = outer_shapes
        return block

    def _branch(self, statements: ir.Block, test: ir.Expr, outcome: bool) -> ir.Block:
        with self._bounds.scope():
            self._bounds.note_outcome(test, outcome)
            return self._block(statements)

    def _branches(self, node: ir.If) -> ir.Block:
        test = self._one(node.test)
        then = self._branch(node.then, node.test, outcome=True)
        otherwise = self._branch(node.otherwise, node.test, outcome=False)
        return (*test.before, replace(node, test=test.value, then=then, otherwise=otherwise))

    def _require(self, node: ir.Require) -> ir.Block:
        test = self._one(node.test)
        shown = [part for part in node.message if not isinstance(part, str)]
        parts = self._operands.operands(shown, cpp_keeps_order=False)
        self._bounds.note_outcome(node.test, outcome=True)
        if not statements_of(parts):
            return (*test.before, replace(node, test=test.value)) if test.before else (node,)
        # The message is evaluated only if the test fails, and so must its temporaries be.
        values = iter(values_of(parts))
        message = tuple(part if isinstance(part, str) else next(values) for part in node.message)
        refusal = (*statements_of(parts), replace(node, test=ir.FALSE, message=message))
        return (*test.before, ir.If(negation(test.value), refusal, (), span=node.span))

    def _allocate(self, node: ir.Allocate) -> ir.Block:
        name = node.name
        known_shape = self._named_shapes.get(node.shape, node.shape)
        fields = {f"{name}_shape": known_shape, f"{name}_dtype": node.dtype, f"{name}_format": node.format}
        fields[f"{name}_strides"] = node.strides
        before, (shape, dtype, like, strides) = self._fields(fields, cpp_keeps_order=False)
        assert shape is not None and dtype is not None
        if isinstance(shape, ir.Var):
            self._named_shapes[node.shape] = shape
        return (*before, replace(node, shape=shape, dtype=dtype, format=like, strides=strides))

    def _expect_tensor(self, node: ir.ExpectTensor) -> ir.Block:
        name = node.subject.name
        fields = {f"{name}_shape": node.shape, f"{name}_dtypes": node.dtypes, f"{name}_target": node.broadcasts_to}
        before, (shape, dtypes, target) = self._fields(fields, cpp_keeps_order=True)  # they are in braces
        assert dtypes is None or isinstance(dtypes, ir.ListOf)
        return (*before, replace(node, shape=shape, dtypes=dtypes, broadcasts_to=target))

    def _expect_range(self, node: ir.ExpectRange) -> ir.Block:
        name = node.subject.name
        before, (low, high) = self._fields({f"{name}_min": node.low, f"{name}_max": node.high}, cpp_keeps_order=False)
        return (*before, replace(node, low=low, high=high))

    def _launch(self, node: ir.Launch) -> ir.Block:
        """Python evaluates every argument before it checks that any fits. C++ checks each as it goes."""
        kernel = self._kernels[node.kernel]
        parts = [self._operands.ordered(arg) for arg in node.args]
        raising = [index for index, part in enumerate(parts) if part.raises]
        if not raising:
            before = statements_of(parts)
            return (*before, replace(node, args=values_of(parts))) if before else (node,)

        pairs = list(zip(kernel.params, node.args, strict=True))
        turns = [(phase(kernel, param, arg), index) for index, (param, arg) in enumerate(pairs)]
        checks = [turn for turn, (param, arg) in zip(turns, pairs, strict=True) if is_checked(param, arg)]
        parts = self._operands.in_sequence(
            parts,
            cpp_keeps_order=_is_ascending([turns[index] for index in raising]),
            names=[param.name for param in kernel.params],
            early={index for index in raising if checks and min(checks) < turns[index]},
        )
        return (*statements_of(parts), replace(node, args=values_of(parts)))


def _can_be_built_in_place(node: ir.Assign) -> bool:
    """Whether a comprehension's loop can fill the very local that it is assigned to."""
    names = {each.name for each in ir.walk([node.value]) if isinstance(each, ir.Var | ir.Comprehension)}
    return node.name not in names and node.type == node.value.type


def _is_ascending(turns: Sequence[tuple[Phase, int]]) -> bool:
    return list(turns) == sorted(turns)
