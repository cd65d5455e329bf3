"""The `int` arguments that name a dtype, and the codes for which a spec does not do as torch_npu does."""

from collections.abc import Iterator, Sequence

from opspec.importer.lifting import Lifted
from opspec.importer.results import slot
from opspec.importer.simplify import joined, simpler
from opspec.importer.templates import rule, substitute
from opspec.lang import ir, types
from opspec.runtime.contracts.kinds import ANY_DIFFERENCE, OURS_RAISES_WITH
from opspec.spec.model.op import Difference
from opspec.target.dtypes import ACL_CODES, ACL_NAME_OF_CODE, ACL_OFFSET

# `storage_dtype` gives uint8 for these. torch_npu's CalcuOpUtil.cpp maps the first to torch's dtype for pairs of 4-bit
# floats, and the others to no dtype.
_FLOAT4 = ACL_CODES["float4_e2m1"] + ACL_OFFSET
_UNDEFINED = (ACL_CODES["int4"] + ACL_OFFSET, ACL_CODES["uint1"] + ACL_OFFSET)
_UNKNOWN_CODE = Difference(
    (OURS_RAISES_WITH + "is not the code of a dtype",),
    "The vendor does not check that a number names a dtype.",
    None,
    None,
)


def code_differences(form: Lifted, holders: Sequence[str]) -> Iterator[Difference]:
    """`holders` are the spec's names for the form's results."""
    if not any(map(_decodes_a_number, ir.walk_through_calls(form.adapter.body.block))):
        return
    yield _UNKNOWN_CODE
    float4: dict[ir.Rule, list[str]] = {}
    undefined: list[tuple[ir.Var, int]] = []
    for position, (holder, result) in enumerate(zip(holders, form.results, strict=False)):
        stored = _stored_codes(form, form.closer.in_full(result.dtype)) if result.dtype else []
        undefined += [(argument, code) for argument, code in stored if code in _UNDEFINED]
        if own := [(argument, code) for argument, code in stored if code == _FLOAT4]:
            name = f"output {holder} dtype" if _is_always_wrapped(form, slot(position)) else ANY_DIFFERENCE
            float4.setdefault(_given_any(form, own), []).append(name)
    for when, names in float4.items():
        reason = "The vendor's tensor of 4-bit floats is float4_e2m1fn_x2, where a spec's is uint8."
        yield Difference((ANY_DIFFERENCE,) if ANY_DIFFERENCE in names else tuple(names), reason, None, when)
    if undefined:
        reason = "The vendor has no dtype of torch's for int4 or uint1, and makes a tensor with none."
        yield Difference((ANY_DIFFERENCE,), reason, None, _given_any(form, undefined))


def _is_always_wrapped(form: Lifted, result: ir.Var) -> bool:
    """Whether the steps state the dtype that each kernel sees it in. Otherwise the launches differ too."""
    nodes = ir.walk(form.steps)
    wrapped = [node.args[0] for node in nodes if isinstance(node, ir.Apply) and node.builtin.name == "wrap"]
    launches = [node for node in nodes if isinstance(node, ir.Launch)]
    is_plain = any(isinstance(arg, ir.Var) and arg.name == result.name for each in launches for arg in each.args)
    return result.name in ir.reads(wrapped) and not is_plain


def _stored_codes(form: Lifted, dtype: ir.Expr) -> list[tuple[ir.Var, int]]:
    """Each argument with each of the odd codes, where that passes the checks and may give a result its dtype."""
    decoded = _decoded_names([dtype])
    inputs = [
        each.var for each in form.schema.inputs if each.var.name in decoded and each.var.type.required == types.INT
    ]
    return [
        (argument, code)
        for argument in inputs
        for code in (_FLOAT4, *_UNDEFINED)
        if _is_stored(dtype, argument, code) and not _is_refused(form, argument, code)
    ]


def _decoded_names(roots: Sequence[ir.Node]) -> set[str]:
    """Those that are read for the code of a dtype, here or in a function that is called."""
    names: set[str] = set()
    for node in ir.walk(roots):
        if _decodes_a_number(node):
            names.update(ir.reads([node]))
        elif isinstance(node, ir.Call):
            inner = _decoded_names(node.function.body)
            pairs = zip(node.args, node.function.params, strict=True)
            names.update(ir.reads([arg for arg, param in pairs if param.name in inner]))
    return names


def _decodes_a_number(node: ir.Node) -> bool:
    match node:
        case ir.Apply(args=(code,)) if node.builtin.name in ("acl_dtype", "torch_dtype") and code.type == types.INT:
            is_a_dtype = isinstance(code, ir.Apply) and code.builtin.name == "torch_code"
            return not is_a_dtype and not isinstance(code, ir.Const)
    return False


def _is_stored(dtype: ir.Expr, argument: ir.Var, code: int) -> bool:
    """Whether the rule may take `storage_dtype` of the code, when the argument is that."""
    signs = (ir.Const(types.INT, code), ir.Const(types.ACL_DTYPE, ACL_NAME_OF_CODE[code]))
    nodes = ir.walk([_with_code(dtype, argument, code)])
    stored = [node.args[0] for node in nodes if isinstance(node, ir.Apply) and node.builtin.name == "storage_dtype"]
    return any(node in signs for node in ir.walk(stored))


def _is_refused(form: Lifted, argument: ir.Var, code: int) -> bool:
    return any(_with_code(form.closer.in_full(check.test), argument, code) == ir.FALSE for check in form.checks)


def _with_code(expr: ir.Expr, argument: ir.Var, code: int) -> ir.Expr:
    def folded(node: ir.Node) -> ir.Node:
        match node:
            case ir.Apply(args=(ir.Const(value=int(number)) as constant, *_)) if constant.type == types.INT:
                if node.builtin.name == "value_or":
                    return constant
                if node.builtin.name == "acl_dtype" and number in ACL_NAME_OF_CODE:
                    return ir.Const(types.ACL_DTYPE, ACL_NAME_OF_CODE[number])
        return simpler(node)

    return ir.rewrite(substitute(expr, {argument.name: ir.Const(types.INT, code)}), folded)


def _given_any(form: Lifted, codes: Sequence[tuple[ir.Var, int]]) -> ir.Rule:
    tests = [
        rule(f"value_or(x, 0) == {code}" if argument.type.optional else f"x == {code}", x=argument)
        for argument, code in dict.fromkeys(codes)
    ]
    return ir.Rule(joined(ir.Connective.OR, *tests), "", form.entry.span)
