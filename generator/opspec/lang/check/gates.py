"""Rules about the environment: the SoC, kernels, and the CANN and torch versions."""

from __future__ import annotations

import ast
import re

from opspec.diagnostics import Span, fault, suggest
from opspec.lang import ir, types
from opspec.lang.builtins import BuiltinName
from opspec.lang.check.conversions import built, negation
from opspec.lang.check.syntax import Comparison, Snippet
from opspec.lang.releases import FIRST_CANN, FIRST_TORCH, LAST_TORCH
from opspec.target.cann import cann_order, find_cann
from opspec.target.socs import FAMILIES, FAMILY_OF, Soc, find_soc

SUBJECTS = ("soc", "cann", "torch_version")
_FAMILY_SPELLINGS = {name.lower().removeprefix("ascend"): name for name in FAMILIES} | {"910_93": "A3"}


def _spelling(name: str) -> str:
    return name.lower().removeprefix("ascend")


def family(name: str, span: Span) -> str:
    """The family of SoCs that a name means, in any letter case and with or without `Ascend`."""
    if found := _FAMILY_SPELLINGS.get(_spelling(name)):
        return found
    hint = suggest(name, FAMILIES)
    if _spelling(name) == "910b":
        hint = "write `A2` for 910B1 to 910B4; the plain Ascend910B is in the family `Ascend910A`"
    elif any(_spelling(name) == _spelling(soc.name) for soc in Soc):
        hint = f"that is one SoC; its family is `{FAMILY_OF[find_soc(name)]}`"
    raise fault("unknown-soc", f"no SoC family is named `{name}`", span, hint)


def torch_release(text: str, span: Span) -> tuple[int, int]:
    match = re.fullmatch(r"v?(\d)\.(\d{1,2})", text)
    if match and FIRST_TORCH <= (release := (int(match[1]), int(match[2]))) <= LAST_TORCH:
        return release
    raise fault("bad-value", f"`{text}` is not a torch release that op-plugin knows", span, "write 2.1 to 2.15")


def _cann_release(text: str, span: Span) -> str:
    try:
        release = find_cann(text)
    except ValueError as error:
        raise fault("bad-value", str(error), span, 'write `cann >= "8.5.0"`') from None
    if cann_order(release) < cann_order(FIRST_CANN):
        message = f"torch_npu cannot compare with a CANN before {FIRST_CANN}"
        raise fault("bad-value", message, span, "test for the kernel with `has_kernel(...)`")
    return release


def _word(snippet: Snippet, node: ast.expr) -> str:
    """A name or a string. A number counts as typed, so that `910_93` and `2.10` keep their meaning."""
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return node.value
    return ast.get_source_segment(snippet.code, node) or ""


def comparison(
    snippet: Snippet, node: ast.Compare, subject: ast.Name, operator: Comparison, other: ast.expr
) -> ir.Expr:
    """`subject operator other`, where the subject is one of `SUBJECTS`."""
    span = snippet.span(node)
    if subject.id == BuiltinName.SOC:
        if operator in (Comparison.IN, Comparison.NOT_IN):
            return ir.InFamilies(types.BOOL, _families(snippet, other), operator is Comparison.NOT_IN, span=span)
        soc = ir.Const(types.SOC, _soc(snippet, operator, other), span=snippet.span(other))
        return built(operator, built(BuiltinName.SOC, span=snippet.span(subject)), soc, span=span)
    if operator not in (Comparison.GREATER_OR_EQUAL, Comparison.LESS):
        message = f"`{subject.id}` compares with `>=` and `<` only"
        raise snippet.fault("type", message, other, "rewrite it with one of them")
    version = _word(snippet, other)
    if subject.id == "torch_version":
        major, minor = torch_release(version, snippet.span(other))
        gate = ir.Gate(types.BOOL, ir.GateSubject.TORCH, f"{major}.{minor}", span=span)
    else:
        gate = ir.Gate(types.BOOL, ir.GateSubject.CANN, _cann_release(version, snippet.span(other)), span=span)
    return gate if operator is Comparison.GREATER_OR_EQUAL else negation(gate)


def _families(snippet: Snippet, listed: ast.expr) -> tuple[str, ...]:
    """One family or a list of them, in the order of `FAMILIES`."""
    nodes = listed.elts if isinstance(listed, ast.List | ast.Tuple) and listed.elts else [listed]
    named = {family(_word(snippet, node), snippet.span(node)) for node in nodes}
    return tuple(name for name in FAMILIES if name in named)


def _soc(snippet: Snippet, operator: Comparison, node: ast.expr) -> Soc:
    name = _word(snippet, node)
    if operator not in (Comparison.IS, Comparison.IS_NOT):
        for soc in Soc:
            if _spelling(soc.name) == _spelling(name).replace("-", "_"):
                return soc
    if _spelling(name) in _FAMILY_SPELLINGS:
        hint = f"that is a family; write `soc in {name}`"
    else:
        hint = suggest(name, (soc.name for soc in Soc))
    raise snippet.fault("unknown-soc", f"no SoC is named `{name}`", node, hint)


def kernel_probe(snippet: Snippet, call: ast.Call) -> ir.Gate:
    """`has_kernel(aclnnName)`."""
    name = _word(snippet, call.args[0]) if len(call.args) == 1 and not call.keywords else ""
    if not is_aclnn_name(name):
        raise snippet.fault("type", "`has_kernel` takes an aclnn kernel's name", call, "write `has_kernel(aclnnName)`")
    return ir.Gate(types.BOOL, ir.GateSubject.KERNEL, name, span=snippet.span(call))


def is_aclnn_name(name: str) -> bool:
    return re.fullmatch(r"aclnn[A-Za-z0-9_]{1,100}", name) is not None
