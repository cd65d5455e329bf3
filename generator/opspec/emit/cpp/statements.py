"""The statements of the rule language as C++."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from opspec.emit.cpp.bounds import Bounds
from opspec.emit.cpp.needs import Needs
from opspec.emit.cpp.operand_order import OperandOrder
from opspec.emit.cpp.rules import CppRules, is_none, subject_of
from opspec.emit.cpp.spelling import parameter_type
from opspec.emit.cpp.statement_order import StatementOrder
from opspec.lang import ir, types
from opspec.lang.builtins import BuiltinName
from opspec.lang.notation import Header
from opspec.lang.source_text import INDENT, WIDTH, comment, cpp_string, pieces, wrapped
from opspec.lang.types import Kind, Type
from opspec.lang.unparse.expressions import defaulted_optional
from opspec.lower.blocks import each_statement
from opspec.runtime.backports import assert_never
from opspec.spec.model.kernel import Kernel

Expectation = ir.ExpectRank | ir.ExpectTensor | ir.ExpectRange | ir.ExpectSizes
Step = ir.Warn | ir.Launch | ir.OpCall | ir.Allocate | ir.Resize | ir.FallBack | ir.Finish


def bound_names(nodes: Iterable[ir.Node]) -> dict[str, Type]:
    """The locals that these statements assign."""
    return {name: kind for node in nodes for name, kind in ir.bound_by(node).items()}


def declaration(result: str, name: str, params: Sequence[str], end: str = "") -> str:
    """A function's head: on one line if it fits, and otherwise with a line for each parameter."""
    line = f"{result} {name}({', '.join(params)}){end}"
    if len(line) <= WIDTH:
        return line
    listed = ",\n".join(INDENT + param for param in params)
    return f"{result} {name}(\n{listed}){end}"


def declared_variable(c_type: str, name: str, *, is_used: bool) -> str:
    """A parameter or a loop's variable. op-plugin's build warns of an unused one that is not marked."""
    return f"{c_type} {name}" if is_used else f"[[maybe_unused]] {c_type} {name}"


class CppStatements(CppRules):
    """Prints the body of one function. Guards and adapters add the statements that only they have."""

    def __init__(
        self,
        needs: Needs,
        params: Sequence[str],
        body: ir.Block,
        *,
        boxed: Iterable[str] = (),
        result: Type = types.VOID,
        kernels: Mapping[str, Kernel] | None = None,
        comments: Sequence[ir.Comment] = (),
    ) -> None:
        self.nodes = ir.walk(body)
        statements = list(each_statement(body))
        local_names = bound_names(statements)
        loop_names = [node.name for node in self.nodes if type(node) is ir.For or type(node) is ir.Comprehension]
        super().__init__(needs, taken=[*params, *local_names, *loop_names], boxed=boxed)
        self.body = body

        bounds = Bounds(params, statements)
        operands = OperandOrder(bounds, self.taken)
        order = StatementOrder(bounds, operands, kernels or {})
        self._groups = [order.ordered(node) for node in body]  # each statement, after the temporaries that it needs
        self._comments = list(comments)  # those not printed yet
        self.owners.update(local_names, operands.temporaries)

        self.result = result
        self.declared = set(params)  # the spec's names that are in scope
        self.lines: list[str] = []
        self.depth = 1

    # Lines and scopes

    @property
    def margin(self) -> str:
        return INDENT * self.depth

    @property
    def at_top_level(self) -> bool:
        return self.depth == 1

    def line(self, text: str) -> None:
        self.lines += wrapped(self.margin + text)

    def local(self, c_type: str, wanted: str, value: str | None = None) -> str:
        """Declares a temporary, and gives its name."""
        name = self.fresh(wanted)
        self.line(f"{c_type} {name};" if value is None else f"{c_type} {name} = {value};")
        return name

    def left_side(self, name: str, kind: Type) -> str:
        """What an assignment to the name starts with: its type too, the first time."""
        if name in self.declared:
            return name
        self.declared.add(name)
        return f"{self.value_type(kind)} {name}"

    @contextmanager
    def scope(self, opening: str) -> Iterator[None]:
        """Opens a brace, which the caller closes. Names declared inside are free again afterwards."""
        self.line(opening + " {")
        declared, taken = set(self.declared), set(self.taken)
        self.depth += 1
        yield
        self.depth -= 1
        self.declared = declared
        self.taken = taken | {*self.gates.values(), *self.constants.values()}

    # Blocks

    def print_body(self) -> list[str]:
        last_reads = _last_reads([node for group in self._groups for node in group])
        position = 0
        for index, group in enumerate(self._groups):
            if self.starts_paragraph(index):
                self.lines.append("")
            self._print_comments(self.body[index])
            start = len(self.lines)
            for node in group:
                self._declare_outliving(node, position, last_reads)
                if node is group[0]:
                    self.lead_in(index)
                self.statement(node)
                position += 1
            self.lines[start:start] = [part for static in self.statics for part in wrapped(INDENT + static)]
            self.statics.clear()
        return self.lines

    def starts_paragraph(self, index: int) -> bool:
        """Whether a blank line goes before this statement of the body."""
        return False

    def lead_in(self, index: int) -> None:
        """Prints whatever goes before this statement of the body."""

    def block(self, opening: str, statements: ir.Block) -> None:
        last_reads = _last_reads(statements)
        with self.scope(opening):
            for index, node in enumerate(statements):
                self._print_comments(node)
                self._declare_outliving(node, index, last_reads)
                self.statement(node)

    def _declare_outliving(self, node: ir.Statement, index: int, last_reads: dict[str, int]) -> None:
        """Declares the names that a branch or a loop binds and that later statements read."""
        if not isinstance(node, ir.If | ir.For):
            return
        for name, kind in bound_names(ir.walk([node])).items():
            if name not in self.declared and last_reads.get(name, 0) > index:
                self._declare(name, kind)

    def _declare(self, name: str, kind: Type) -> None:
        initialiser = "" if kind.kind in (Kind.TENSOR, Kind.LIST, Kind.STR) else "{}"
        if kind == types.DEVICE:
            initialiser = "(at::kCPU)"  # it has no default
        self.line(f"{self.left_side(name, kind)}{initialiser};")

    def _print_comments(self, node: ir.Statement) -> None:
        """A spec's comment goes before the first statement that came from the one which it is about."""
        if node.span is None or not self._comments:
            return
        for each in list(self._comments):
            about = each.statement
            if about.source is node.span.source and about.start <= node.span.start < about.end:
                self._comments.remove(each)
                self.lines += comment(each.text, "//", self.margin).splitlines()

    # Statements

    def statement(self, node: ir.Statement) -> None:
        match node:
            case ir.Assign():
                self.assign(node)
            case ir.Unpack():
                self.bind_results(node.targets, node.types, self.expr(node.value))
            case ir.Append():
                self.line(f"{node.target.name}.push_back({self.expr(node.value)});")
                if not node.bounded:
                    self.line(f"{self.helper('check_length')}({self.helper('len')}({node.target.name}));")
            case ir.Require():
                self._require(node)
            case ir.If():
                self._branches(node)
            case ir.For():
                self.block(self._loop_head(node.name, node.source, node.body), node.body)
                self.line("}")
            case ir.Jump():
                self.line(f"{node.keyword};")
            case ir.Return():
                self.line("return;" if node.value is None else f"return {self.stored(node.value, self.result).text};")
            case ir.Effect():
                self.effect(node)
            case ir.CheckOverlap():
                self.check_overlap(node)
            case ir.ExpectRank() | ir.ExpectTensor() | ir.ExpectRange() | ir.ExpectSizes():
                self.expectation(node)
            case ir.Warn() | ir.Launch() | ir.OpCall() | ir.Allocate() | ir.Resize() | ir.FallBack() | ir.Finish():
                self.step(node)
            case _:
                assert_never(node)

    def effect(self, node: ir.Effect) -> None:
        self.line(f"{self.expr(node.value)};")

    def check_overlap(self, node: ir.CheckOverlap) -> None:
        raise TypeError(f"only a guard or an adapter can hold {node}")

    def expectation(self, node: Expectation) -> None:
        raise TypeError(f"only a guard can hold {node}")

    def step(self, node: Step) -> None:
        raise TypeError(f"only an adapter can hold {node}")

    def assign(self, node: ir.Assign) -> None:
        value, is_list = node.value, node.type.is_list
        if node.name in self.declared:
            must_own = is_list or (node.type.kind is Kind.STR and not isinstance(value, ir.Const))
            text = self.stored(value, node.type).text if must_own or is_none(value) else self.expr(value)
            if is_list and _may_be_named(value, node.name):
                text = f"decltype({node.name})({text})"  # A SmallVector that is assigned itself clears itself first.
            self.line(f"{node.name} = {text};")
            return
        if given := self._viewed_argument(node):
            self.declared.add(node.name)
            self.owners.remove(node.name)
            self.line(f"at::IntArrayRef {node.name} = {self.use(given.name)}.value_or(at::IntArrayRef());")
            return
        left = self.left_side(node.name, node.type)
        if is_none(value) or (isinstance(value, ir.ListOf) and not value.items):
            self.line(f"{left};")
        elif isinstance(value, ir.ListOf):
            self.line(f"{left} = {self.braced(value)};")
        elif node.type == types.STR and not isinstance(value, ir.Const) and not self._owns_string(value):
            self.line(f"{left}({self.expr(value)});")
        elif node.type.kind is Kind.STR and not isinstance(value, ir.Const):
            self.line(f"{left} = {self.stored(value, node.type).text};")
        else:
            printed = self.printed(value)
            is_view = is_list and not printed.owns
            self.line(f"{left}({printed.text});" if is_view else f"{left} = {printed.text};")

    def _viewed_argument(self, node: ir.Assign) -> ir.Var | None:
        """The `xs` of `value_or(xs, [])`, if it is the caller's list and the local never changes, so needs no copy."""
        match node.value:
            case ir.Conditional(otherwise=ir.ListOf(items=())) if node.type == types.INTS:
                given = defaulted_optional(node.value)
                writes = [each for each in self.nodes if node.name in _changed_by(each)]
                is_only_write = len(writes) == 1 and node.name in self.owners
                return given if given and given.name not in self.owners and is_only_write else None
        return None

    def bind_results(self, targets: Sequence[str], kinds: Sequence[Type], call: str) -> None:
        """Gives a call's results their names."""
        kept = {name: kind for name, kind in zip(targets, kinds, strict=True) if name != "_"}
        if not kept:
            self.line(f"{call};")
        elif len(targets) == 1:
            self.line(f"{self.left_side(targets[0], kinds[0])} = {call};")
        else:
            for name, kind in kept.items():
                if name not in self.declared:
                    self._declare(name, kind)
            self.line(f"std::tie({', '.join(name if name in kept else 'std::ignore' for name in targets)}) = {call};")

    def _loop_head(self, name: str, source: ir.Expr, body: Sequence[ir.Node]) -> str:
        if (count := subject_of(source, BuiltinName.RANGE)) and _is_count_of_items(source):
            items = f"c10::irange({self.expr(count)})"
            self.needs.headers.add(Header.RULES)
        elif not isinstance(source, ir.Var):
            items = self.stored(source, source.type).text
        elif source.name in _changed_names(body):  # Python's loop goes on over the list as it was
            items = f"{self.value_type(source.type)}({self.expr(source)})"
        else:
            items = self.expr(source)
        variable = declared_variable(parameter_type(source.type.item_type), name, is_used=name in ir.reads(body))
        return f"for ({variable} : {items})"

    def _require(self, node: ir.Require) -> None:
        parts: list[str] = []
        for part in node.message:
            if isinstance(part, str):
                parts += map(cpp_string, pieces(part))
            elif part.type in (types.INT, types.STR):
                parts.append(self.expr(part))
            else:
                parts.append(f"{self.helper('text')}({self.expr(part)})")
        self.line(f"TORCH_CHECK({', '.join([self.expr(node.test), *parts])}, OPS_ERROR(ErrCode::{node.code}));")

    def _branches(self, node: ir.If) -> None:
        self.block(f"if ({self.expr(node.test)})", node.then)
        while len(node.otherwise) == 1 and isinstance(node.otherwise[0], ir.If):
            node = node.otherwise[0]
            self.block(f"}} else if ({self.expr(node.test)})", node.then)
        if node.otherwise:
            self.block("} else", node.otherwise)
        self.line("}")


def _is_count_of_items(loop_range: ir.Expr) -> bool:
    """Whether it is `range(n)` for the length of a list or a rank, which is within the limit on a list's length."""

    def is_length(node: ir.Expr) -> bool:
        if isinstance(node, ir.Apply) and node.builtin.name == BuiltinName.MIN and len(node.args) == 2:
            return all(map(is_length, node.args))
        counted = subject_of(node, BuiltinName.LEN) or subject_of(node, BuiltinName.NDIM)
        return counted is not None and counted.type != types.STR

    return isinstance(loop_range, ir.Apply) and len(loop_range.args) == 1 and is_length(loop_range.args[0])


def _last_reads(statements: Sequence[ir.Statement]) -> dict[str, int]:
    """For each name, the index of the last statement that reads it. It is needed only beside a branch or a loop."""
    if not any(isinstance(node, ir.If | ir.For) for node in statements):
        return {}
    return {name: index for index, node in enumerate(statements) for name in ir.reads([node])}


def _may_be_named(value: ir.Expr, name: str) -> bool:
    if isinstance(value, ir.Conditional):
        return _may_be_named(value.then, name) or _may_be_named(value.otherwise, name)
    return isinstance(value, ir.Var) and value.name == name


def _changed_by(node: ir.Node) -> Collection[str]:
    return [node.target.name] if isinstance(node, ir.Append) else ir.bound_by(node)


def _changed_names(body: Sequence[ir.Node]) -> set[str]:
    return {name for node in ir.walk(body) for name in _changed_by(node)}
