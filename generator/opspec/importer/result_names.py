"""Names for the results that the table and the C++ only number."""

import re

from opspec.importer.lifting import Lifted
from opspec.importer.results import slot
from opspec.kernel_table.names import snake_case
from opspec.lang import ir
from opspec.runtime.contracts.kinds import Role

_ONLY_NUMBERED = re.compile(r"(?:out|output|result)?_?[0-9]+")
_MARKS = re.compile(r"(?:_(?:out|optional|ref))+$")  # of a parameter's role, in CANN's prototypes


def result_names(form: Lifted) -> list[str]:
    """For a functional form. A name is blank where nothing gives one."""
    names = [result.name for result in form.results]
    for position, result in enumerate(form.results):
        if result.name and not _ONLY_NUMBERED.fullmatch(result.name):
            continue
        if result.alias:
            better = f"{result.alias}_out" if len(names) > 1 else ""
        else:
            better = _slot_written(form, slot(position).name) if result.name or len(names) > 1 else ""
        if better and better not in names:
            names[position] = better
    return names


def _slot_written(form: Lifted, result: str) -> str:
    """What the first kernel that writes the result calls it."""
    for launch in (node for node in ir.walk(form.steps) if isinstance(node, ir.Launch)):
        kernel = form.memory.kernel(launch.kernel)
        for param, arg in zip(kernel.params if kernel and kernel.is_aclnn else (), launch.args, strict=False):
            if param.role is not Role.IN and isinstance(arg, ir.Var) and arg.name == result:
                name = _MARKS.sub("", snake_case(param.name))
                return "" if re.fullmatch(r"arg[0-9]+", name) or _ONLY_NUMBERED.fullmatch(name) else name
    return ""
