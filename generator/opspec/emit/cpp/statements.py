"""Statements as C++, and shared rule functions."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from opspec.emit.cpp.rules import CppRules, parameter_type, value_type
from opspec.emit.text import INDENT, cpp_string, pieces, wrapped
from opspec.lang import ir, types
from opspec.lang.types import Kind, Type


def bound_names(nodes: Iterable[ir.Node]) -> dict[str, Type]:
    """The locals that these statements assign."""
    names: dict[str, Type] = {}
    for node in nodes:
        if type(node) is ir.Assign:
            names[node.name] = node.type
        elif type(node) is ir.Allocate:
            names[node.name] = types.TENSOR
        elif type(node) is ir.OpCall:
            names |= {name: types.TENSOR for name in node.targets if name != "_"}
    return names


def declaration(result: str, name: str, params: Sequence[str], end: str = "") -> str:
    line = f"{result} {name}({', '.join(params)}){end}"
    if len(line) <= 120:
        return line
    return "\n".join(
        [f"{result} {name}(", *(f"{INDENT}{param}," for param in params[:-1]), f"{INDENT}{params[-1]}){end}"]
    )


class CppStatements(CppRules):
    def __init__(self, params: Iterable[str], body: ir.Block, boxed: Iterable[str] = ()) -> None:
        self.nodes = ir.walk(body)
        self.declared = set(params)
        locals_ = bound_names(self.nodes)
        loops = [node.name for node in self.nodes if isinstance(node, ir.For | ir.Comprehension)]
        super().__init__([*self.declared, *locals_, *loops], boxed)
        self.owners = set(locals_)
        self.appends = {node for node in self.nodes if type(node) is ir.Append}
        self.result = types.VOID

    def line(self, text: str) -> None:
        self.lines += wrapped(self.margin + text)

    def block(self, statements: ir.Block) -> None:
        declared, taken = set(self.declared), set(self.taken)
        last_read: dict[str, int] | None = None
        for index, node in enumerate(statements):
            start = len(self.lines)
            if type(node) in (ir.If, ir.For) and (inner := bound_names(ir.walk([node]))).keys() - self.declared:
                if last_read is None:
                    last_read = {name: at for at, each in enumerate(statements) for name in ir.reads([each])}
                for name, kind in inner.items():
                    if name not in self.declared and last_read.get(name, 0) > index:
                        self.line(f"{self.typed(name, kind)}{'{}' * (kind.kind not in ('Tensor', 'list'))};")
            self.statement(node)
            if self.depth == 1 and self.statics:
                self.lines[start:start] = [part for static in self.statics for part in wrapped(INDENT + static)]
                self.statics = []
            if self.depth == 1:
                self.separate(start, statements, index)
        self.declared, self.taken = declared, taken | set(self.gates.values())

    def separate(self, start: int, statements: ir.Block, index: int) -> None:
        """Puts a blank line between a function's paragraphs."""

    def nested(self, opening: str, statements: ir.Block) -> None:
        self.line(opening + " {")
        self.depth += 1
        self.block(statements)
        self.depth -= 1

    def typed(self, name: str, kind: Type) -> str:
        """The left side of an assignment: with the type, the first time."""
        if name in self.declared:
            return name
        self.declared.add(name)
        return f"{value_type(kind)} {name}"

    def _Assign(self, node: ir.Assign) -> None:
        value, is_new = node.value, node.name not in self.declared
        left = self.typed(node.name, node.type)
        if is_new and (value == ir.Const(node.type, None) or (isinstance(value, ir.ListOf) and not value.items)):
            self.line(f"{left};")
        elif is_new and isinstance(value, ir.ListOf):
            self.line(f"{left} = {self.braced(value)};")
        elif is_new and isinstance(value, ir.Comprehension) and value.reduction is ir.Reduction.LIST:
            self.line(f"{left};")
            body: ir.Block = (ir.Append(ir.Var(node.type, node.name, node.type), value.item),)
            self._For(ir.For(value.name, value.source, (ir.If(value.test, body, ()),) if value.test else body))
        elif is_new and node.type.kind is Kind.LIST and not self.owns(value):
            self.line(f"{left}({self.expr(value)});")
        else:
            self.line(f"{left} = {self.stored(value, node.type) if node.type.kind == 'list' else self.expr(value)};")

    def _Append(self, node: ir.Append) -> None:
        self.line(f"{node.target.name}.push_back({self.expr(node.value)});")
        if node in self.appends:  # a comprehension's list is no longer than its source
            self.line(f"opspec::check_length(opspec::len({node.target.name}));")

    def _Require(self, node: ir.Require) -> None:
        parts: list[str] = []
        for part in node.message:
            if isinstance(part, str):
                parts += map(cpp_string, pieces(part))
            else:
                parts.append(
                    self.expr(part) if part.type in (types.INT, types.STR) else f"opspec::text({self.expr(part)})"
                )
        self.line(f"TORCH_CHECK({', '.join([self.expr(node.test), *parts])}, OPS_ERROR(ErrCode::PARAM));")

    def _If(self, node: ir.If) -> None:
        self.nested(f"if ({self.expr(node.test)})", node.then)
        while len(node.otherwise) == 1 and isinstance(node.otherwise[0], ir.If):
            node = node.otherwise[0]
            self.nested(f"}} else if ({self.expr(node.test)})", node.then)
        if node.otherwise:
            self.nested("} else", node.otherwise)
        self.line("}")

    def _For(self, node: ir.For) -> None:
        source, inside = node.source, ir.walk(node.body)
        changed = {*bound_names(inside), *(each.target.name for each in inside if isinstance(each, ir.Append))}
        if isinstance(source, ir.Var):  # a list that the body changes is copied, as Python's tuple is
            over = f"{value_type(source.type)}({self.expr(source)})" if source.name in changed else self.expr(source)
        else:
            over = self.stored(source, source.type)
        unused = "[[maybe_unused]] " * (node.name not in ir.reads(node.body))
        self.nested(f"for ({unused}{parameter_type(source.type.item_type)} {node.name} : {over})", node.body)
        self.line("}")

    def _Jump(self, node: ir.Jump) -> None:
        self.line(f"{node.keyword};")

    def _Return(self, node: ir.Return) -> None:
        self.line(f"return {self.stored(node.value, self.result)};")


def cpp_function(function: ir.Function) -> str:
    printer = CppStatements((param.name for param in function.params), function.body)
    printer.result = function.result
    printer.block(function.body)
    read = ir.reads(function.body)
    params = [f"{'[[maybe_unused]] ' * (p.name not in read)}{parameter_type(p.type)} {p.name}" for p in function.params]
    return "\n".join(
        [declaration(f"inline {value_type(function.result)}", function.name, params), "{", *printer.lines, "}"]
    )
