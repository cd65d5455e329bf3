"""Rules about the environment: the SoC, kernels, and the CANN and torch versions."""

from __future__ import annotations

import ast
import re

from opspec.diagnostics import Span, fault, suggest
from opspec.lang import ir, types
from opspec.lang.check.conversions import built, negation
from opspec.lang.check.syntax import Snippet
from opspec.lang.releases import FIRST_CANN, FIRST_TORCH, LAST_TORCH
from opspec.target.cann import cann_order, find_cann
from opspec.target.socs import FAMILIES, FAMILY_OF, Soc, find_soc

SUBJECTS = ("soc", "cann", "torch_version")
_FAMILY_SPELLINGS = {name.lower().removeprefix("ascend"): name for name in FAMILIES} | {"910_93": "A3"}


def _spelling(name: str) -> str:
    return name.lower().removeprefix("ascend")


def family(name: str, span: Span) -> str:
    if found := _FAMILY_SPELLINGS.get(_spelling(name)):
        return found
    help = suggest(name, FAMILIES)
    if _spelling(name) == "910b":
        help = "write `A2` for 910B1 to 910B4; the plain Ascend910B is in the family `Ascend910A`"
    elif any(_spelling(name) == _spelling(soc.name) for soc in Soc):
        help = f"that is one SoC; its family is `{FAMILY_OF[find_soc(name)]}`"
    raise fault("unknown-soc", f"no SoC family is named `{name}`", span, help)


def torch_release(text: str, span: Span) -> tuple[int, int]:
    match = re.fullmatch(r"v?(\d)\.(\d{1,2})", text)
    release = match and (int(match[1]), int(match[2]))
    if not release or not FIRST_TORCH <= release <= LAST_TORCH:
        raise fault("bad-value", f"`{text}` is not a torch release that op-plugin knows", span, "write 2.1 to 2.15")
    return release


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


def comparison(snippet: Snippet, subject: str, operator: str, other: ast.expr) -> ir.Expr:
    if subject == "soc":
        return _soc(snippet, operator, other)
    if operator not in (">=", "<"):
        raise snippet.fault(
            "type", f"`{subject}` compares with `>=` and `<` only", other, "rewrite it with one of them"
        )
    version = _word(snippet, other)
    if subject == "torch_version":
        gate = ir.Gate(types.BOOL, ir.GateSubject.TORCH, "{}.{}".format(*torch_release(version, snippet.span(other))))
    else:
        gate = ir.Gate(types.BOOL, ir.GateSubject.CANN, _cann_release(version, snippet.span(other)))
    return gate if operator == ">=" else negation(gate)


def _soc(snippet: Snippet, operator: str, other: ast.expr) -> ir.Expr:
    if operator in ("in", "not in"):
        nodes = other.elts if isinstance(other, ast.List | ast.Tuple) and other.elts else [other]
        names = {
            _FAMILY_SPELLINGS.get(_spelling(_word(snippet, n))) or family(_word(snippet, n), snippet.span(n))
            for n in nodes
        }
        return ir.InFamilies(types.BOOL, tuple(name for name in FAMILIES if name in names), operator == "not in")
    name = _word(snippet, other)
    soc = next((soc for soc in Soc if _spelling(soc.name) == _spelling(name).replace("-", "_")), None)
    if soc is None or operator in ("is", "is not"):
        help = suggest(name, (soc.name for soc in Soc))
        if _spelling(name) in _FAMILY_SPELLINGS:
            help = f"that is a family; write `soc in {name}`"
        raise snippet.fault("unknown-soc", f"no SoC is named `{name}`", other, help)
    return built(operator, built("soc"), ir.Const(types.SOC, soc))


def kernel_probe(snippet: Snippet, call: ast.Call) -> ir.Gate:
    name = _word(snippet, call.args[0]) if len(call.args) == 1 and not call.keywords else ""
    if not is_aclnn_name(name):
        raise snippet.fault("type", "`has_kernel` takes an aclnn kernel's name", call, "write `has_kernel(aclnnName)`")
    return ir.Gate(types.BOOL, ir.GateSubject.KERNEL, name)


def is_aclnn_name(name: str) -> bool:
    return re.fullmatch(r"aclnn[A-Za-z0-9_]{1,100}", name) is not None
