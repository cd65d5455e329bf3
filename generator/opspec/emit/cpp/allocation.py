"""How an adapter allocates its outputs, and resizes its out= targets."""

from __future__ import annotations

from dataclasses import replace

from opspec.emit.cpp.form_body import FormBody
from opspec.emit.cpp.needs import Needs
from opspec.emit.cpp.rules import subject_of
from opspec.emit.cpp.statements import bound_names
from opspec.lang import ir, types
from opspec.lang.builtins import BuiltinName, ErrorKind
from opspec.lang.failures import failures
from opspec.lang.notation import Precedence
from opspec.lower.blocks import each_statement
from opspec.target.formats import BASE_FORMATS


def preparation(needs: Needs, function: str) -> str:
    """The full name of a function of torch_npu's OpPreparation."""
    needs.uses_preparation = True
    return f"npu_preparation::{function}"


def _is_plain(shape: ir.Expr) -> bool:
    """Whether a shape is as quick to read as an output's sizes: a tensor's shape, or made only of names and numbers."""
    if subject_of(shape, BuiltinName.SHAPE) is not None:
        return True
    return all(_calls_nothing(node) for node in ir.walk([shape]))


def _calls_nothing(node: ir.Node) -> bool:
    if isinstance(node, ir.Apply):
        return node.builtin.cpp.precedence is not Precedence.ATOM
    if isinstance(node, ir.Var):
        return not node.declared.optional
    return not isinstance(node, ir.Call | ir.Comprehension | ir.InFamilies)


class Allocator:
    def __init__(self, body: FormBody) -> None:
        self._body = body
        self._on_device = [param.name for param in body.plain_tensors if param.is_on_device]
        self._tensor_lists = [param.name for param in body.form.params if param.type.rule_type == types.TENSORS]
        self._device_is_in_a_list = bool(self._tensor_lists) and not self._on_device
        self._holders: dict[ir.Expr, str] = {}  # for a shape, an output that has it from here on
        statements = list(each_statement(body.body))
        self._reassigned = set(bound_names(node for node in statements if not isinstance(node, ir.Allocate)))
        for node in statements:
            if isinstance(node, ir.Launch):
                self._reassigned.update(ir.reads(node.args[index] for index in node.resized))

    def allocate(self, node: ir.Allocate) -> None:
        body, like = self._body, node.format
        if node.strides is not None:
            sizes, options = self._sizes_and_options(node)
            self._bind(node, f"at::empty_strided({sizes}, {body.braced(node.strides)}, {options})")
            return
        if like is None:
            function, args = "apply_tensor_without_format", self._sizes_and_options(node)
        elif like.type == types.FORMAT:
            function, args = "apply_tensor_with_format", [*self._sizes_and_options(node), body.expr(like)]
            if isinstance(like, ir.Const) and like.value not in (*BASE_FORMATS, "NC1HWC0"):
                args.append("true")  # keep_format
        elif subject_of(node.shape, BuiltinName.SHAPE) == like and subject_of(node.dtype, BuiltinName.DTYPE) == like:
            function, args = "apply_tensor", [body.expr(like)]
        else:
            function, args = "apply_tensor", [*self._sizes_and_options(node), body.expr(like)]
        self._bind(node, f"{preparation(body.needs, function)}({', '.join(args)})")

    def _bind(self, node: ir.Allocate, call: str) -> None:
        if node.appends:
            self._body.line(f"{self._body.use(node.name)}.push_back({call});")
        else:
            self._body.line(f"{self._body.left_side(node.name, types.TENSOR)} = {call};")

    def resize(self, node: ir.Resize) -> None:
        body = self._body
        name = body.use(node.target.name)
        sources = body.passed(param for param in body.plain_tensors if not param.target)
        sizes = self._sizes(name, node.shape)
        body.line(f"{preparation(body.needs, 'check_tensor')}({{{sources}}}, {name}, {name}.scalar_type(), {sizes});")

    def _sizes_and_options(self, node: ir.Allocate) -> list[str]:
        if self._device_is_in_a_list:
            # Reading the device from an empty list raises an IndexError, which must not hide the rules' own errors.
            shape = self._named_if_it_raises(f"{node.name}_shape", node.shape)
            node = replace(node, shape=shape, dtype=self._named_if_it_raises(f"{node.name}_dtype", node.dtype))
        return [self._sizes(node.name, node.shape), self._options(node)]

    def _named_if_it_raises(self, wanted: str, value: ir.Expr) -> ir.Expr:
        if failures([value]) <= {ErrorKind.INDEX}:
            return value
        return ir.Var(value.type, self._named(wanted, value), value.type)

    def _named(self, wanted: str, value: ir.Expr) -> str:
        name = self._body.fresh(wanted)
        self._body.owners.add(name)
        self._body.assign(ir.Assign(name, value.type, value))
        return name

    def _sizes(self, output: str, shape: ir.Expr) -> str:
        """A shape that takes some working out is read from an earlier output that has it."""
        body = self._body
        if shape in self._holders:
            return f"{self._holders[shape]}.sizes()"
        if body.at_top_level and not _is_plain(shape) and output not in self._reassigned:
            self._holders[shape] = output
        return body.braced(shape)

    def _is_input_item(self, tensor: ir.Var) -> bool:
        """Whether it is the variable of a loop over a list input."""
        loops = [node for node in self._body.nodes if isinstance(node, ir.For) and node.name == tensor.name]
        return bool(loops) and all(
            isinstance(each.source, ir.Var) and each.source.name in self._tensor_lists for each in loops
        )

    def _options(self, node: ir.Allocate) -> str:
        """The output's dtype, on the device of the op's inputs."""
        body, on_device = self._body, self._on_device
        dtype_source = subject_of(node.dtype, BuiltinName.DTYPE)
        if isinstance(dtype_source, ir.Var) and (dtype_source.name in on_device or self._is_input_item(dtype_source)):
            return f"{body.use(dtype_source.name)}.options()"
        if isinstance(node.format, ir.Var) and node.format.name in on_device:
            source = body.use(node.format.name)
        elif on_device:
            source = body.use(on_device[0])
        elif self._device_is_in_a_list:
            source = f"{body.helper('item')}({body.use(self._tensor_lists[0])}, 0)"
        elif scalars := [param for param in body.plain_tensors if not param.on_host]:
            source = f"{body.helper('on_device')}({{{body.passed(scalars)}}})"
        else:
            return f"{body.step_helper('npu_options')}().dtype({body.expr(node.dtype)})"
        return f"{source}.options().dtype({body.expr(node.dtype)})"
