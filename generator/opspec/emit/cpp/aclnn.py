"""The launch of an aclnn kernel, by EXEC_NPU_CMD.

The macro passes each argument as it is, so each needs a name, an owner, and exactly the prototype's type.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from opspec.emit.cpp.kernel_arguments import converted, named_tensor, slot
from opspec.emit.cpp.launch_checks import is_optional_string, unconverted
from opspec.emit.cpp.rules import is_none
from opspec.emit.cpp.spelling import value_type
from opspec.emit.cpp.statements import CppStatements
from opspec.lang import ir, types
from opspec.lang.notation import Header, Precedence
from opspec.lang.unparse.expressions import defaulted_optional
from opspec.spec.model.kernel import CType, Kernel, Param

_LIST_VIEWS = {
    CType.INTS: "at::IntArrayRef",
    CType.BOOLS: "at::ArrayRef<bool>",
    CType.TENSORS: "at::TensorList",
    CType.SCALARS: "at::ArrayRef<at::Scalar>",
}
# What the launch macros declare before they read their arguments, beside the names that no spec may use.
_MACRO_LOCALS = frozenset(
    """cmd aic_num aiv_num api_ret task_queue_enable workspace_size_addr getWorkspaceSizeFunc getWorkspaceSizeFuncAddr
    opApiFuncAddr initMemAddr unInitMemAddr releaseMemAddr""".split()  # noqa: SIM905
)


def launch_aclnn(body: CppStatements, kernel: Kernel, node: ir.Launch) -> None:
    args = []
    optional_strings: dict[str, str] = {}  # by the name of its pointer
    for param, value in zip(kernel.params, node.args, strict=True):
        if is_optional_string(param, value):
            pointer = body.fresh(f"{param.name}_ptr")
            optional_strings[pointer] = body.expr(value)
            args.append(pointer)
        else:
            args.append(_unshadowed(body, _argument(body, kernel, param, value)))
    for pointer, text in optional_strings.items():
        body.line(f"{body.helper('with_c_string')}({text}, [&](auto {pointer}) {{")
        body.depth += 1
    body.needs.headers.add(Header.OP_API_COMMON)
    if node.resized:
        _launch_and_resize(body, kernel, node, args, in_template=bool(optional_strings))
    elif node.workspace is None:
        _launch(body, kernel, node, args)
    elif not node.workspace.type.optional:
        _launch_in_workspace(body, kernel, node.workspace, args)
    else:
        with body.scope(f"if ({body.expr(ir.IsNone(types.BOOL, node.workspace, negated=True))})"):
            _launch_in_workspace(body, kernel, replace(node.workspace, type=types.TENSOR), args)
        with body.scope("} else"):
            _launch(body, kernel, node, args)
        body.line("}")
    for _ in optional_strings:
        body.depth -= 1
        body.line("});")


def _unshadowed(body: CppStatements, name: str) -> str:
    return body.local("auto&", f"{name}_arg", name) if name in _MACRO_LOCALS else name


def _launch(body: CppStatements, kernel: Kernel, node: ir.Launch, args: Sequence[str]) -> None:
    macro = "EXEC_NPU_CMD" if kernel.cached and not node.uncached else "EXEC_NPU_NO_FORMAT_CHECK_CMD"
    body.line(f"{macro}({', '.join([kernel.name, *args])});")


def _launch_in_workspace(body: CppStatements, kernel: Kernel, workspace: ir.Expr, args: Sequence[str]) -> None:
    body.needs.headers.add(Header.WORKSPACE)
    tensor = body.expr(workspace, Precedence.ATOM)
    address = body.local("void*", "workspace_data", f"{body.step_helper('workspace_address')}({tensor})")
    size = body.local("uint64_t", "workspace_bytes", f"{tensor}.nbytes()")
    body.line(f"EXEC_UPDATE_NPU_NO_FORMAT_CHECK_CMD({', '.join([kernel.name, address, size, *args])});")


def _launch_and_resize(
    body: CppStatements, kernel: Kernel, node: ir.Launch, args: Sequence[str], *, in_template: bool
) -> None:
    """Such a kernel writes its elements one after the other, whatever the strides of the caller's tensor."""
    body.needs.headers.add(Header.RESIZING)
    outputs = {index: body.expr(node.args[index]) for index in sorted(node.resized)}
    copies = {
        index: body.local("at::Tensor", f"{kernel.params[index].name}_contiguous", f"{output}.contiguous()")
        for index, output in outputs.items()
        if index in node.in_place
    }
    passed = [copies.get(index, arg) for index, arg in enumerate(args)]
    launched = body.local("auto", "launched", f"EXEC_NPU_CMD_SYNC({', '.join([kernel.name, *passed])})")
    getter = "template Get" if in_template else "Get"
    for index, output in outputs.items():
        body.line(f"opspec::take_reported_size({copies.get(index, output)}, {launched}.{getter}<{index}>());")
        if index in copies:
            body.line(f"opspec::take_result({output}, {copies[index]});")


def _argument(body: CppStatements, kernel: Kernel, param: Param, value: ir.Expr) -> str:
    """The name of the variable to pass."""
    if value.type == types.WRAPPED and isinstance(value, ir.Apply):
        tensor, dtype = value.args
        owner = named_tensor(body, param, tensor)
        if isinstance(tensor, ir.Var) and tensor.type.optional and tensor.name in body.boxed:
            owner = body.local("at::Tensor", f"{owner}_tensor", f"{owner}.value_or(at::Tensor())")
        return body.local("TensorWrapper", f"{owner}_wrapper", f"{{{owner}, {body.expr(dtype)}}}")
    if value.type == types.WRAPPED_LIST and isinstance(value, ir.Apply):
        tensors, dtype = value.args
        owner = _argument(body, kernel, param, tensors)
        return body.local("TensorListWrapper", f"{owner}_wrapper", f"{{{owner}, {body.expr(dtype)}}}")
    if param.type is CType.TENSOR:
        return body.use(value.name) if isinstance(value, ir.Var) else named_tensor(body, param, value)
    stem = value.name if isinstance(value, ir.Var) else param.name
    if param.type is CType.STRING:
        return _c_string(body, stem, value)
    if param.type in _LIST_VIEWS:
        return _null_list(body, param, stem) if is_none(value) else _list_view(body, param, stem, value)
    return _number(body, kernel, param, stem, value)


def _is_plain_name(value: ir.Expr) -> bool:
    """Whether it is a variable that needs no unwrapping from an optional."""
    return isinstance(value, ir.Var) and value.type == value.declared


def _number(body: CppStatements, kernel: Kernel, param: Param, stem: str, value: ir.Expr) -> str:
    """A number, a bool, a Scalar or a dtype."""
    if (number := unconverted(value)) is not value:
        return body.local(param.type, stem, converted(body, param.type, number, slot(kernel, param)))
    if value.type.kind in types.C_TYPES:
        return body.local(param.type, stem, body.expr(value))
    own_type = value_type(value.type)
    if param.type not in (CType.SCALAR, CType.DTYPE) and param.type != own_type:
        return body.local(param.type, stem, converted(body, param.type, value, slot(kernel, param)))
    if _is_plain_name(value):
        return body.use(stem)
    return body.local(own_type, stem, body.expr(value))


def _c_string(body: CppStatements, stem: str, value: ir.Expr) -> str:
    if is_none(value):
        return body.local("void*", f"{stem}_ptr", "nullptr")  # EXEC_NPU_CMD would read a null char*
    if isinstance(value, ir.Var) and _is_plain_name(value) and value.name in body.owners:
        return body.local("char*", f"{stem}_ptr", f"{body.use(stem)}.data()")
    owner = body.fresh(f"{stem}_str")
    body.line(f"std::string {owner}({body.expr(value)});")
    return body.local("char*", f"{stem}_ptr", f"{owner}.data()")


def _null_list(body: CppStatements, param: Param, stem: str) -> str:
    """EXEC_NPU_CMD would make an empty array of an empty view. It does turn an empty tensor list into null."""
    if param.type is CType.INTS:
        return body.local("at::OptionalIntArrayRef", stem)
    if param.type is CType.TENSORS:
        return body.local("at::TensorList", stem)
    return body.local("aclBoolArray*" if param.type is CType.BOOLS else "aclScalarList*", stem, "nullptr")


def _list_view(body: CppStatements, param: Param, stem: str, value: ir.Expr) -> str:
    if value.type == types.TENSORS.or_none:
        return body.local("at::TensorList", f"{stem}_ref", f"{body.expr(value)}.value_or(at::TensorList())")
    if isinstance(value, ir.Var) and value.declared.optional and not value.type.optional:
        return body.local(_LIST_VIEWS[param.type], f"{stem}_ref", body.expr(value))
    view = _LIST_VIEWS[param.type]
    match value:
        case ir.ListOf(items=()):
            return body.local(view, stem)
        case ir.ListOf(items=(ir.Var(name=tensor) as item,)) if param.type is CType.TENSORS and _is_plain_name(item):
            return body.local(view, f"{tensor}_list", body.use(tensor))
        case ir.Conditional(otherwise=ir.ListOf(items=())) if (
            given := defaulted_optional(value)
        ) and param.type is not CType.BOOLS:
            return body.local(view, f"{given.name}_ref", f"{body.use(given.name)}.value_or({view}())")
    if _is_plain_name(value):
        owner = body.use(stem)
        if owner not in body.owners:
            return owner  # a parameter, which is a view already
    elif isinstance(value, ir.ListOf) and param.type is CType.SCALARS:
        owner = body.local("std::vector<at::Scalar>", f"{stem}_values", f"{{{body.listed(value.items)}}}")
    else:
        items = body.braced(value) if isinstance(value, ir.ListOf) else body.stored(value, value.type).text
        owner = body.local(body.value_type(value.type), f"{stem}_values", items)
    return body.local(_LIST_VIEWS[param.type], f"{stem}_ref", owner)
