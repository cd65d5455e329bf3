"""Tells an adapter that does without aclnn, which is the true cause whatever line its translation stops at."""

import re

from opspec.importer.cpp.sources import Function, Program
from opspec.importer.failure import Untranslatable
from opspec.importer.syntax import part, split_name, text, walk

_DIRECT = "it launches an Ascend C kernel directly, and not through aclnn"
_RUNTIME = "it copies memory or queues a callback through CANN's runtime, which steps cannot do"
_SIGNS = {
    r"SetCustomHandler|RunOpApi\w*|ACLRT_LAUNCH_KERNEL|aclrtlaunch_\w+|EXEC_KERNEL_CMD": _DIRECT,
    r"aclrtMemcpy\w*Async|aclrtLaunchHostFunc|aclrtLaunchCallback": _RUNTIME,
}
_MOST_HELPERS = 200
ADVICE = "keep its C++ beside the generated ops, or call it from a spec as an external function"


def work_outside_aclnn(adapter: Function, program: Program) -> Untranslatable | None:
    found = [adapter]
    causes: dict[str, Untranslatable] = {}
    for function in found:
        assert function.body is not None
        if "GetWorkspaceSize" in text(function.body) or function.name.startswith("EXEC_NPU_"):
            continue  # it is how the tree launches aclnn kernels
        for node, _ in walk(function.body):
            for pattern, cause in _SIGNS.items():
                is_named = node.type.endswith("identifier") and re.fullmatch(pattern, text(node))
                if is_named or (cause is _DIRECT and node.type == "<<" and _is_triple(text(node.parent or node))):
                    causes.setdefault(cause, Untranslatable(cause, function.home.file.span(node)))
            if node.type == "call_expression" and len(found) < _MOST_HELPERS:
                callees = program.functions.named(split_name(part(node, "function")).last)
                found += [each for each in callees if each.body and each not in found and _is_near(each, function)]
    return causes.get(_DIRECT) or causes.get(_RUNTIME)


def _is_triple(code: str) -> bool:
    """`kernel<<<blocks, nullptr, stream>>>(...)`"""
    return "<<<" in code


def _is_near(callee: Function, caller: Function) -> bool:
    return callee.home.file is caller.home.file or callee.home.is_shared
