"""A backend as a C++ adapter: allocation, fallback, EXEC_NPU_CMD and OpCommand."""

from __future__ import annotations

import re

from opspec.emit.cpp.rules import CppRules, value_type
from opspec.emit.cpp.signatures import forwarded, parameters, result_type
from opspec.emit.cpp.statements import CppStatements, bound_names, declaration
from opspec.emit.text import INDENT, WIDTH, cpp_string, pieces, wrapped
from opspec.lang import ir, types
from opspec.lang.printer import ATOM, Printed
from opspec.lang.types import Kind
from opspec.lower.admission import overlap_checks, requirements
from opspec.runtime.contracts.kinds import FormKind, Role
from opspec.runtime.contracts.limits import NARROW_TYPES, fits
from opspec.runtime.contracts.schema_types import BaseType
from opspec.spec.model.kernel import CType, Kernel, Param
from opspec.spec.model.op import Form, Op, Overload

_LIST_VIEWS = {
    "int[]": "at::IntArrayRef",
    "bool[]": "at::ArrayRef<bool>",
    "Tensor[]": "at::TensorList",
    "Scalar[]": "at::ArrayRef<at::Scalar>",
}
# EXEC_NPU_CMD would make an empty array of an empty view. It does turn an empty tensor list into null.
_NULL_LISTS = {"bool[]": "aclBoolArray*", "Scalar[]": "aclScalarList*"}
_PARAGRAPHS = {
    ir.Require: "checks",
    ir.CheckOverlap: "checks",
    ir.FallBack: "checks",
    ir.Launch: "launch",
    ir.Finish: "launch",
}


def adapter(op: Op, overload: Overload, form: Form, route: str, steps: ir.Block) -> str:
    checks = requirements((*form.checks, *form.target_checks))
    # op-plugin's own check_memory sets a target against plain inputs only.
    tensors = [param for param in form.params if param.type.base is BaseType.TENSOR]
    if not all(param.is_plain_tensor for param in tensors) or sum(param.written_to for param in tensors) > 1:
        checks += overlap_checks(overload, form)
    body = overload.values().place([*checks, *steps])
    return _Adapter(op, form, route, body).definition(result_type(overload, form))


def _attribute_of(node: ir.Expr, attribute: str) -> ir.Expr | None:
    return node.args[0] if isinstance(node, ir.Apply) and node.builtin.name == attribute else None


def _slot(kernel: Kernel, param: Param) -> str:
    return cpp_string(f"{kernel.name} takes {param.name}")


def _falls_back(node: ir.Statement) -> bool:
    return isinstance(node, ir.If) and bool(node.then) and isinstance(node.then[-1], ir.FallBack)


class FormBody(CppStatements):
    """The body of a function that takes a form's arguments."""

    def __init__(self, form: Form, body: ir.Block) -> None:
        optionals = [p.name for p in form.params if p.type.base is BaseType.TENSOR and p.type.optional]
        super().__init__((param.name for param in form.params), body, optionals)
        self.form, self.body = form, body
        self.masks = {
            p.name: p.type.length or 0 for p in form.params if p.type.base is BaseType.BOOL and p.type.is_list
        }

    def definition(self, result: str) -> str:
        self.block(self.body)
        used = set(re.findall(r"\w+", re.sub(r'"(?:[^"\\]|\\.)*"|[.:]\w+', "", "\n".join(self.lines))))
        head = declaration(result, self.form.function_name, parameters(self.form, used))
        return "\n".join([head, "{", *self.lines, "}"])

    def tensor_list(self, input: ir.Var) -> str:
        """A tensor input of any kind, as something that converts to an at::TensorList."""
        return f"opspec::memory::present({input.name})" if input.name in self.boxed else input.name

    def _CheckOverlap(self, node: ir.CheckOverlap) -> None:
        def named(inputs: tuple[ir.Var, ...]) -> str:
            return "{" + ", ".join(f'{{"{input.name}", {self.tensor_list(input)}}}' for input in inputs) + "}"

        name = node.target.name
        shape = self.braced(node.shape) if node.shape else f"{name}.sizes()"
        self.line(
            f'opspec::memory::check_overlap("{name}", {name}, {shape}, {named(node.read)}, {named(node.written)});'
        )

    def _Apply(self, node: ir.Apply) -> Printed:
        """A mask is a std::array, so a constant index into it needs no check at run time."""
        match node.builtin.name, node.args:
            case "[]", (ir.Var(name=name), ir.Const(value=index)) if index in range(self.masks.get(name, 0)):
                return f"{self.expr(node.args[0], ATOM)}[{index}]", ATOM
        return super()._Apply(node)


class _Adapter(FormBody):
    def __init__(self, op: Op, form: Form, route: str, body: ir.Block) -> None:
        super().__init__(form, body)
        self.op, self.route = op, route
        self.tensors = [param for param in form.params if param.is_plain_tensor]
        self.overlap_checked = form.kind is FormKind.FUNCTIONAL
        self.sized: dict[str, str] = {}  # the C++ of a shape: an output that has it from here on
        self.reassigned = bound_names(node for node in self.nodes if not isinstance(node, ir.Allocate))
        self.slot = ""  # a literal that names the kernel's parameter whose argument is being printed

    def _Apply(self, node: ir.Apply) -> Printed:
        if node.builtin.name in types.C_TYPES:
            return self.converted(types.C_TYPES[node.builtin.name], node.args[0]), ATOM
        if node.builtin.name == "host":
            values, dtype = self.expr(node.args[0]), self.expr(node.args[1])
            if node.args[0].type == types.SCALAR:
                return f"opspec::fitting({values}, {dtype}, {self.slot}), {dtype}", ATOM
            if node.args[1] != ir.Const(types.DTYPE, "int64"):
                return f"opspec::each_fitting({values}, {dtype}, {self.slot}), {dtype}", ATOM
        return super()._Apply(node)

    def converted(self, c_type: str, value: ir.Expr) -> str:
        """A number as a parameter's C type. One that may not fit is checked."""
        dtype = NARROW_TYPES.get(c_type)
        if dtype is None or (
            isinstance(value, ir.Const) and isinstance(value.value, int | float) and fits(value.value, dtype)
        ):
            return f"static_cast<{c_type}>({self.expr(value)})"
        return f"opspec::narrow<{c_type}>({self.expr(value)}, {self.slot})"

    def separate(self, start: int, statements: ir.Block, index: int) -> None:
        def paragraph(node: ir.Statement) -> str:
            return "checks" if _falls_back(node) else _PARAGRAPHS.get(type(node), "values")

        node, before = statements[index], statements[index - 1]
        feeds_check = isinstance(before, ir.Assign) and paragraph(node) == "checks"
        is_apart = paragraph(node) != paragraph(before) or isinstance(node, ir.Launch)
        if index and is_apart and not feeds_check and not isinstance(node, ir.Finish):
            self.lines.insert(start, "")

    def statement(self, node: ir.Statement) -> None:
        is_prelude = isinstance(node, ir.Require | ir.CheckOverlap | ir.FallBack | ir.Assign) or _falls_back(node)
        if not self.overlap_checked and self.depth == 1 and not is_prelude:
            self.overlap_checked = True
            sources = ", ".join(p.name for p in self.tensors if not p.target)
            targets = ", ".join(p.name for p in self.tensors if p.target)
            self.line(f"npu_preparation::check_memory({{{sources}}}, {{{targets}}});")
        super().statement(node)

    # Outputs

    def options(self, dtype: ir.Expr, format: ir.Expr | None) -> str:
        on_device = [param.name for param in self.tensors if not param.cpu_scalar]
        owner = _attribute_of(dtype, ".dtype")
        if isinstance(owner, ir.Var) and owner.name in on_device:
            return f"{owner.name}.options()"
        if isinstance(format, ir.Var) and format.name in on_device:
            source = format.name
        elif on_device:
            source = on_device[0]
        elif lists := [p.name for p in self.form.params if p.type.rule_type == types.TENSORS]:
            source = f"opspec::item({lists[0]}, 0)"
        else:
            source = f"opspec::on_device({{{', '.join(param.name for param in self.tensors)}}})"
        return f"{source}.options().dtype({self.expr(dtype)})"

    def sizes(self, name: str, shape: ir.Expr) -> str:
        """A shape that takes some working out is read from an earlier output that has it."""
        text = self.braced(shape)
        if text in self.sized:
            return f"{self.sized[text]}.sizes()"
        is_plain = _attribute_of(shape, ".shape") is not None or "(" not in text
        if self.depth == 1 and not is_plain and name not in self.reassigned:
            self.sized[text] = name
        if any(isinstance(node, ir.Comprehension) for node in ir.walk([shape])):  # a loop reads badly as an argument
            text = self.fresh(f"{name}_shape")
            self.owners.add(text)
            self._Assign(ir.Assign(text, types.INTS, shape))
        return text

    def _Allocate(self, node: ir.Allocate) -> None:
        name = "apply_tensor_without_format"
        args = [self.sizes(node.name, node.shape), self.options(node.dtype, node.format)]
        if node.format is not None:
            name = "apply_tensor_with_format" if node.format.type == types.FORMAT else "apply_tensor"
            if _attribute_of(node.shape, ".shape") == _attribute_of(node.dtype, ".dtype") == node.format:
                args = []
            args += [self.expr(node.format)] + ["true"] * (node.format == ir.Const(types.FORMAT, "NZ"))
        self.line(f"{self.typed(node.name, types.TENSOR)} = npu_preparation::{name}({', '.join(args)});")

    def _Resize(self, node: ir.Resize) -> None:
        sources, name = ", ".join(p.name for p in self.tensors if not p.target), node.target.name
        sizes = self.sizes(name, node.shape)
        self.line(f"npu_preparation::check_tensor({{{sources}}}, {name}, {name}.scalar_type(), {sizes});")

    def _Finish(self, node: ir.Finish) -> None:
        if len(node.results) > 1:
            self.line(
                f"return std::{'make_tuple' if self.form.kind == 'functional' else 'tie'}({self.listed(node.results)});"
            )
        elif node.results or self.depth > 1:
            self.line(f"return {self.listed(node.results)}".rstrip() + ";")

    # Other steps

    def _FallBack(self, node: ir.FallBack) -> None:
        call = f"acl_op::{self.form.function_name}({forwarded(self.form)})"
        self.line(f"DO_COMPATIBILITY({node.kernel}, {call});" if node.kernel else f"return {call};")

    def _Warn(self, node: ir.Warn) -> None:
        self.line(f"TORCH_NPU_WARN_ONCE({', '.join(map(cpp_string, pieces(node.text)))});")

    def _Effect(self, node: ir.Effect) -> None:
        self.line(f"{self.expr(node.value)};")

    def _OpCall(self, node: ir.OpCall) -> None:
        _, form = self.op.callees[node.op].find(node.form)
        args = [
            call_argument(self, param.type.rule_type, arg) for param, arg in zip(form.params, node.args, strict=True)
        ]
        call = f"{self.route}::{form.function_name}({', '.join(args)})"
        if set(node.targets) <= {"_"}:
            self.line(f"{call};")
        elif len(node.targets) == 1:
            self.line(f"{self.typed(node.targets[0], types.TENSOR)} = {call};")
        else:
            for name in node.targets:
                if name != "_" and name not in self.declared:
                    self.line(f"{self.typed(name, types.TENSOR)};")
            self.line(
                f"std::tie({', '.join('std::ignore' if name == '_' else name for name in node.targets)}) = {call};"
            )

    def _Launch(self, node: ir.Launch) -> None:
        kernel = self.op.kernels[node.kernel]
        if not kernel.is_aclnn:
            self.command(kernel, node)
            return
        args = []
        optional_strings = {}
        for param, value in zip(kernel.params, node.args, strict=True):
            self.slot = _slot(kernel, param)
            if param.type is CType.STRING and value.type.optional and not isinstance(value, ir.Const):
                args.append(self.fresh(f"{param.name}_ptr"))
                optional_strings[args[-1]] = self.expr(value)
            else:
                args.append(self.lvalue(param, value))
        for pointer, text in optional_strings.items():
            self.line(f"opspec::with_c_string({text}, [&](auto {pointer}) {{")
            self.depth += 1
        macro = "EXEC_NPU_CMD" if kernel.cached else "EXEC_NPU_NO_FORMAT_CHECK_CMD"
        self.line(f"{macro}({', '.join([kernel.name, *args])});")
        for _ in optional_strings:
            self.depth -= 1
            self.line("});")

    def local(self, c_type: str, name: str, value: str | None) -> str:
        name = self.fresh(name)
        self.line(f"{c_type} {name}{'' if value is None else f' = {value}'};")
        return name

    def tensor(self, param: Param, value: ir.Expr) -> str:
        if isinstance(value, ir.Var) and (value.name not in self.boxed or value.type.optional):
            return value.name
        cast = _attribute_of(value, ".to()") or _attribute_of(value, "dtype_cast")
        name = f"{cast.name}_cast" if isinstance(cast, ir.Var) else param.name
        return self.local("at::Tensor", name, None if isinstance(value, ir.Const) else self.expr(value))

    def lvalue(self, param: Param, value: ir.Expr) -> str:
        """EXEC_NPU_CMD passes each argument as it is, so it needs a name, an owner and exactly the prototype's type."""
        is_name = isinstance(value, ir.Var) and value.type == value.declared
        base = value.name if isinstance(value, ir.Var) else param.name
        if value.type == types.WRAPPED and isinstance(value, ir.Apply):
            owner = self.tensor(param, value.args[0])
            return self.local("TensorWrapper", f"{owner}_wrapper", f"{{{owner}, {self.expr(value.args[1])}}}")
        if param.type is CType.TENSOR:
            return base if isinstance(value, ir.Var) else self.tensor(param, value)
        if param.type is CType.STRING:
            return self.c_string(base, value)
        if param.type in _LIST_VIEWS:
            return self.list_view(param, base, value, is_name)
        if value.type.kind in types.C_TYPES:
            return self.local(param.type, base, self.expr(value))
        c_type = value_type(value.type) if param.type in ("Scalar", "dtype") else param.type
        if c_type != value_type(value.type):
            return self.local(c_type, base, self.converted(c_type, value))
        return base if is_name else self.local(c_type, base, self.expr(value))

    def c_string(self, base: str, value: ir.Expr) -> str:
        if value == ir.Const(value.type, None):
            return self.local("void*", f"{base}_ptr", "nullptr")  # EXEC_NPU_CMD would read a null char*
        owner = self.fresh(f"{base}_str")
        self.line(f"std::string {owner}({self.expr(value)});")
        return self.local("char*", f"{base}_ptr", f"{owner}.data()")

    def list_view(self, param: Param, base: str, value: ir.Expr, is_name: bool) -> str:
        view = _LIST_VIEWS[param.type]
        if value == ir.Const(value.type, None):
            if param.type in _NULL_LISTS:
                return self.local(_NULL_LISTS[param.type], base, "nullptr")
            return self.local("at::OptionalIntArrayRef" if param.type is CType.INTS else view, base, None)
        if param.type is CType.SCALARS and isinstance(value, ir.ListOf):
            owner = self.local("std::vector<at::Scalar>", f"{base}_values", f"{{{self.listed(value.items)}}}")
        elif is_name and base not in self.owners:
            return base
        elif is_name:
            owner = base
        else:
            items = self.braced(value) if isinstance(value, ir.ListOf) else self.stored(value, value.type)
            owner = self.local(value_type(value.type), f"{base}_values", items)
        return self.local(view, f"{base}_ref", owner)

    def command(self, kernel: Kernel, node: ir.Launch) -> None:
        inputs, outputs, attributes, afterwards = [], [], [], []
        for index, (param, value) in enumerate(zip(kernel.params, node.args, strict=True)):
            self.slot = _slot(kernel, param)
            slot = f', "{param.name}"' * kernel.named_slots
            if not param.is_tensor:
                if value != ir.Const(value.type, None):
                    attributes.append(f'.Attr("{param.name}", {self.attribute(param, value)})')
            elif param.type is CType.TENSORS:
                inputs.append(f".Inputs({self.expr(value)})")
            elif param.role is not Role.OUT and value.type == types.HOST:
                inputs.append(f".Input({self.expr(value)})")
            elif isinstance(value, ir.Const):
                inputs += [".Input()"] * (param.role is not Role.OUT)
            else:
                name = self.expr(value) if param.role is Role.IN else self.tensor(param, value)
                if index in node.in_place:
                    target, name = (
                        name,
                        self.local("at::Tensor", f"{name}_contiguous", f"opspec::contiguous_target({name})"),
                    )
                    afterwards.append(f"opspec::write_back({target}, {name});")
                inputs += [f".Input({name}{slot})"] * (param.role is not Role.OUT)
                outputs += [f".Output({name}{slot})"] * (param.role is not Role.IN)
        words = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", kernel.name).lower()
        several = self.depth == 1 and sum(isinstance(each, ir.Launch) for each in self.nodes) > 1
        cmd = self.fresh(f"cmd_{words}" if several or "cmd" in self.taken else "cmd", "_")
        self.line(f"at_npu::native::OpCommand {cmd};")
        calls = [f'{cmd}.Name("{kernel.name}")', *inputs, *outputs, *attributes, ".Run();"]
        if len(self.margin + "".join(calls)) <= WIDTH - 30:
            calls = ["".join(calls)]
        self.lines += [
            part for index, call in enumerate(calls) for part in wrapped(self.margin + INDENT * bool(index) + call)
        ]
        for line in afterwards:
            self.line(line)

    def attribute(self, param: Param, value: ir.Expr) -> str:
        """Attr is a template, so the argument's own type decides the attribute's."""
        text = self.expr(value)
        if param.type is CType.FLOATS:
            return f"at::ArrayRef<float>(opspec::floats({text}, {self.slot}))"
        if param.type is CType.FLOAT:
            return text if value.type.kind is Kind.C_FLOAT else self.converted("float", value)
        if value.type == types.ACL_DTYPE or param.type is CType.INT64:
            return text if value.type == types.INT and isinstance(value, ir.Var) else self.converted("int64_t", value)
        return f"std::string({text})" if param.type is CType.STRING else text


def call_argument(printer: CppRules, kind: types.Type, value: ir.Expr) -> str:
    """An argument of another op's function, typed exactly so that C++ picks the right overload."""
    if isinstance(value, ir.Var) and value.name in printer.boxed and kind.optional:
        return value.name
    if kind == types.BOOLS and isinstance(value, ir.ListOf):
        return f"std::array<bool, {len(value.items)}>{printer.braced(value)}"
    if kind.kind in ("int", "str") and not isinstance(value, ir.Var) and not value.type.optional:
        return f"{value_type(kind.required)}{{{printer.expr(value)}}}"
    return printer.expr(value)
