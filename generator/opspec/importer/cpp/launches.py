"""Launches of aclnn kernels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from tree_sitter import Node

from opspec.importer.cpp.conversions import as_term, converted, exactly, expect, given
from opspec.importer.cpp.hazards import note_repeated_writes
from opspec.importer.cpp.invocation import Invocation, Primitive
from opspec.importer.cpp.values import (
    NULL_NUMBER,
    Struct,
    Term,
    Value,
    integer,
    is_none,
)
from opspec.importer.failure import Untranslatable
from opspec.importer.simplify import simplified
from opspec.importer.syntax import parse_expression, text
from opspec.importer.templates import rule
from opspec.lang import ir, types
from opspec.lang.check.gates import is_aclnn_name
from opspec.lang.types import Kind
from opspec.spec.model.kernel import CType, Kernel, Param

if TYPE_CHECKING:
    from opspec.importer.cpp.translator import Translator

_FLOAT_REGISTERS = 8  # for arguments, on x86-64 and on AArch64
_NAMED_BY_NUMBER = (types.DTYPE, types.ACL_DTYPE)


def kernel_name(node: Node) -> str:
    if not is_aclnn_name(text(node)):
        raise Untranslatable(f"`{text(node)}` is not the name of an aclnn kernel")
    return text(node)


def launch_by_template(translator: Translator, name: Node, nodes: Sequence[Node]) -> None:
    """`EXEC_NPU_CMD<NAME>(...)`, where a constant holds the kernel's name."""
    held = as_term(translator.value(parse_expression(text(name)))).expr
    if not isinstance(held, ir.Const) or not is_aclnn_name(str(held.value)):
        raise Untranslatable(f"`{text(name)}` does not hold the name of an aclnn kernel")
    launch_kernel(translator, str(held.value), [translator.value(node) for node in nodes])


def launch(translator: Translator, nodes: Sequence[Node], *, uncached: bool) -> None:
    start = len(translator.flow.emitted)
    values = [translator.value(node) for node in nodes[1:]]
    note_repeated_writes(translator, kernel_name(nodes[0]), translator.flow.emitted[start:])
    launch_kernel(translator, kernel_name(nodes[0]), values, uncached=uncached)


def launch_kernel(translator: Translator, name: str, values: Sequence[Value], *, uncached: bool = False) -> None:
    """The arguments are fitted to the kernel's prototype. With none that they fit, they keep their C types."""
    if translator.flow.path.ended:
        return
    terms = [passed_term(translator, value) for value in values]
    kernel = translator.library.kernel(name)
    args = _fitted(translator, kernel, _in_register_order(translator, kernel, terms)) if kernel else None
    if args is None:
        if translator.caller is None:
            raise Untranslatable("a shared function launches only kernels whose prototype is known")
        translator.library.misfits.add(name)
        args = [_with_c_type(term) for term in terms]
    translator.flow.emit(ir.Launch(name, tuple(args), uncached=uncached))


def passed_term(translator: Translator, value: Value) -> Term:
    if isinstance(value, Struct) and value.name in ("TensorWrapper", "TensorListWrapper"):
        tensors, dtype = value.fields.values()
        return _wrapped(translator, as_term(tensors).expr, dtype)
    term = as_term(value)
    if term.type.optional and translator.flow.is_present(term.expr):
        return replace(term, expr=given(term.expr))
    return term


def _wrapped(translator: Translator, tensors: ir.Expr, dtype: Value) -> Term:
    if is_none(tensors):
        return Term(tensors)
    if tensors.type.optional and (tensors.type.is_list or translator.flow.is_present(tensors)):
        tensors = given(tensors)
    code = expect(dtype, types.ACL_DTYPE).expr
    if translator.flow.body.inlined(code) == translator.flow.body.inlined(_own_code(tensors)):
        return Term(tensors)
    return Term(rule("wrap(x, dtype)", x=tensors, dtype=code))


def _own_code(tensors: ir.Expr) -> ir.Expr:
    return rule("acl_dtype(x.dtype)", x=tensors) if tensors.type == types.TENSOR else tensors


def _in_register_order(translator: Translator, kernel: Kernel, terms: Sequence[Term]) -> Sequence[Term]:
    """Floats travel in registers of their own, so a kernel gets them wherever they stand among the other arguments."""
    wanted = [param.rule_type == types.FLOAT for param in kernel.params]
    passed = [term.type == types.FLOAT for term in terms]
    if wanted == passed or sorted(wanted) != sorted(passed) or sum(wanted) > _FLOAT_REGISTERS:
        return terms
    floats, others = ([term for term in terms if (term.type == types.FLOAT) is kind] for kind in (True, False))
    ordered = [(floats if is_float else others).pop(0) for is_float in wanted]
    if any(_argument(param, term) is None for param, term in zip(kernel.params, ordered, strict=True)):
        return terms
    words = f"it passes floats in other places than {kernel.name} has them, which works only since they go in registers"
    translator.note(words, is_fault=True)
    return ordered


def _fitted(translator: Translator, kernel: Kernel, terms: Sequence[Term]) -> list[ir.Expr] | None:
    if len(terms) != len(kernel.params):
        message = f"it passes {len(terms)} arguments to {kernel.name}, whose prototype has {len(kernel.params)}"
        translator.note(message)
        return None
    args = []
    for param, term in zip(kernel.params, terms, strict=True):
        arg = _argument(param, term)
        if arg is None:
            return None
        if {param.type, _floating_type(term)} == {CType.FLOAT, CType.DOUBLE}:
            words = f"it passes a {_floating_type(term)} for {kernel.name}'s {param.type} `{param.name}`"
            translator.note(words, is_fault=True, differences=(f"{kernel.name} {param.name} value",))
        if term.expr in translator.dangling:
            words = f"the list for {kernel.name}'s `{param.name}` is read after its life has ended"
            translator.note(words, is_fault=True, differences=(f"{kernel.name} {param.name} value",))
        args.append(arg)
    return args


def _floating_type(term: Term) -> CType | None:
    if term.type != types.FLOAT:
        return None
    return CType.FLOAT if term.passed_as is Kind.C_FLOAT else CType.DOUBLE


def _argument(param: Param, term: Term) -> ir.Expr | None:
    wanted, expr = param.rule_type, term.expr
    if isinstance(expr, ir.Apply) and term.type in (types.WRAPPED, types.WRAPPED_LIST):
        return expr if exactly(Term(expr.args[0]), wanted) else None
    if term == NULL_NUMBER and param.type is CType.INT64:
        return integer(0)  # the kernel gets the pointer's bits
    if term.type.kind is Kind.C_INT8:
        return expr if param.type is CType.INT8 else None
    if param.type is CType.UINT64 and term.type == types.INT and not term.natural:
        return rule("as_uint64(x)", x=expr)  # the kernel gets the same bits
    if param.type is CType.DTYPE:
        code = term if term.type in _NAMED_BY_NUMBER else converted(term, types.ACL_DTYPE)
        return code.expr if code else None
    if term.type == types.DTYPE and wanted == types.INT:
        return rule("acl_code(acl_dtype(x))", x=expr)
    if term.type.required == wanted.required or is_none(expr):
        fitted = exactly(Term(expr), wanted)
        return fitted.expr if fitted else None
    # C passes all of these in the same registers.
    if {term.type, wanted} <= {types.INT, types.BOOL, types.ACL_DTYPE, types.FORMAT}:
        return simplified(expect(term, wanted).expr)
    return None


def _with_c_type(term: Term) -> ir.Expr:
    if term.type.optional and term.type.required in (types.INT, types.FLOAT, types.BOOL, types.DTYPE):
        raise Untranslatable("an optional number is passed to a kernel, which is undefined behaviour")
    return term.expr if term.passed_as is None else rule(f"{term.passed_as}(x)", x=term.expr)


def _has_kernel(call: Invocation) -> Value | None:
    match call.values:
        case [Term(expr=ir.Const(value=str(name)))] if is_aclnn_name(kernel := name.removesuffix("GetWorkspaceSize")):
            gate = ir.Gate(types.BOOL, ir.GateSubject.KERNEL, kernel)
            # An address is compared with nullptr.
            return (
                Term(gate) if call.name == "check_aclnn_kernel_available" else Struct("address", {"found": Term(gate)})
            )
    return None


def _has_cann(call: Invocation) -> Value | None:
    match call.values:
        case [Term(expr=ir.Const(value=str(version))), Term(expr=ir.Const(value="CANN"))]:
            return Term(rule(f"cann >= {version!r}"))
    return None


FUNCTIONS: dict[str, Primitive] = {"IsGteCANNVersion": _has_cann}
REPLACED: dict[str, Primitive] = dict.fromkeys(("check_aclnn_kernel_available", "GetOpApiFuncAddr"), _has_kernel)
