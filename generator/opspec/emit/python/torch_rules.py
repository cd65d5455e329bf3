"""Rules, annotations and a spec's own Python, in code that runs on torch's own tensors."""

from __future__ import annotations

from opspec.lang import ir, types
from opspec.lang.builtins import AtenOp, BuiltinName
from opspec.lang.notation import Printed
from opspec.lang.python_rules import PythonRules
from opspec.lang.source_text import INDENT, wrapped
from opspec.lang.types import Kind, Type
from opspec.spec.model.kernel import Code

_ANNOTATIONS = {
    Kind.TENSOR: "torch.Tensor",
    Kind.SCALAR: "bool | int | float | complex",
    Kind.DTYPE: "torch.dtype",
    Kind.GENERATOR: "torch.Generator",
    Kind.MEMORY_FORMAT: "torch.memory_format",
    Kind.LAYOUT: "torch.layout",
    Kind.DEVICE: "torch.device",
}


class TorchRules(PythonRules):
    """Dtypes are torch's here, and sizes may be symbolic."""

    def print_const(self, node: ir.Const) -> Printed:
        if node.type in (types.DTYPE, types.MEMORY_FORMAT, types.LAYOUT):
            return Printed(f"torch.{node.value}")
        return Printed(f'torch.device("{node.value}")') if node.type == types.DEVICE else super().print_const(node)

    def print_apply(self, node: ir.Apply) -> Printed:
        if node.builtin.name == BuiltinName.PROMOTE:
            return Printed(f"torch.promote_types({self.listed(node.args)})")
        if isinstance(node.builtin.origin, AtenOp):
            call = f"torch.ops.{node.builtin.rule.filled([self.printed(arg) for arg in node.args]).text}"
            return Printed(f"(*{call},)" if node.type.is_list else call)  # a rule's list is a tuple
        return super().print_apply(node)

    def print_call(self, node: ir.Call) -> Printed:
        if not _works_on_sizes(node):
            return super().print_call(node)
        self.uses.add("rules_on_sizes")
        return Printed(f"rules_on_sizes({self.called_as(node.function)}, {self.listed(node.args)})")


def _works_on_sizes(call: ir.Call) -> bool:
    takes_tensors = any(Kind.TENSOR in (arg.type.kind, arg.type.item) for arg in call.args)
    return call.type in (types.INT, types.INTS) and bool(call.args) and not takes_tensors


def torch_annotation(kind: Type) -> str:
    base = kind.item or kind.kind
    name = _ANNOTATIONS.get(base, str(base))
    if kind.item:
        name = f"list[{name} | None]" if kind.optional_items else f"list[{name}]"
    return f"{name} | None" if kind.optional else name


def spec_code(code: Code) -> list[str]:
    """A spec's Python as the start of a function's body."""
    # Not `textwrap.indent`, which also takes U+2028 in a string for the end of a line.
    lines = [INDENT + line if line.strip() else line for line in code.text.split("\n")]
    return [f"{INDENT}env = get_env()", *lines] if "env" in code.reads else lines


def returning(value: str) -> list[str]:
    return wrapped(f"{INDENT}return {value}", inside_brackets=True)
