"""Gives a new project the namespace of the ops that it imports."""

import re

from opspec.diagnostics import printable
from opspec.errors import UserError
from opspec.importer.destination import Destination, ImportResult
from opspec.project import SETTINGS_FILE, STANDARD, Project, Settings, why_not_a_namespace
from opspec.runtime.backports import parse_toml

_BUILD_NAME = "TORCH_EXTENSION_NAME"  # torch's own build defines this macro
_TABLE = re.compile(r"^[ \t]*\[[ \t]*tool[ \t]*\.[ \t]*opspec[ \t]*\].*\n", re.MULTILINE)
_UNSET = re.compile(r"""^([ \t]*namespace[ \t]*=[ \t]*)(?:""|'') *""", re.MULTILINE)


def adopt_namespace(namespace: str, project: Project, destination: Destination, outcome: ImportResult) -> None:
    """A project that has ops of its own, or names a namespace, keeps it: its callers rely on that."""
    own = project.settings.namespace
    if namespace == own:
        return
    differs = f"the folder's ops are in torch.ops.{printable(namespace)}, and this project's are in torch.ops.{own}"
    if namespace == _BUILD_NAME:
        outcome.remarks.append(
            f"the build names the folder's namespace: pass -D {_BUILD_NAME}=NAME, or set `namespace`"
        )
    elif reason := why_not_a_namespace(namespace):
        outcome.remarks.append(f"{differs}, since that cannot be a project's namespace: {reason}")
    elif own == project.settings.package and _is_new(destination) and (text := _with_namespace(project, namespace)):
        outcome.files[SETTINGS_FILE] = text
        outcome.remarks.append(f'set namespace = "{namespace}" in {SETTINGS_FILE}')
    else:
        advice = f'to take their place, set namespace = "{namespace}" under [tool.opspec] in {SETTINGS_FILE}'
        outcome.remarks.append(f"{differs}; {advice}")


def _is_new(destination: Destination) -> bool:
    """Whether it has no ops but the one that `init` writes."""
    starters = {path.name.partition(".")[0] for path in (STANDARD / "starters/project/specs").glob("*.in")}
    return destination.op_names() <= starters


def _with_namespace(project: Project, namespace: str) -> str | None:
    """The settings with that one change, or None if they name a namespace or are not laid out for it."""
    path = project.root / SETTINGS_FILE
    if path.is_symlink():
        return None
    before = path.read_bytes().decode() if path.is_file() else ""
    ending = "\r\n" if "\r\n" in before else "\n"
    mark = "\ufeff" if before.startswith("\ufeff") else ""
    text = before.removeprefix(mark)
    wanted = parse_toml(text)
    table = wanted.setdefault("tool", {}).setdefault("opspec", {})
    if table.get("namespace"):
        return None
    table["namespace"] = namespace
    if text and not text.endswith("\n"):
        text += ending
    line = f'namespace = "{namespace}"{ending}'
    edits = [text[: each.start()] + f'{each[1]}"{namespace}"  ' + text[each.end() :] for each in _UNSET.finditer(text)]
    edits += [text[: each.end()] + line + text[each.end() :] for each in _TABLE.finditer(text)]
    edits.append(f"{text}{ending if text else ''}[tool.opspec]{ending}{line}")
    for edit in edits:
        try:
            Settings.parse(edit.encode())
        except UserError:
            continue
        if parse_toml(edit) == wanted:
            return mark + edit
    return None
