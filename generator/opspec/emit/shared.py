"""The files that belong to the project as a whole."""

from __future__ import annotations

import json
from pathlib import Path

from opspec.emit.render import Renderer
from opspec.emit.summary import OpSummary, Summaries
from opspec.project import Settings
from opspec.runtime.contracts.limits import LIMITS
from opspec.runtime.extension.project import EXTERNAL_FOLDER
from opspec.target.dtypes import ACL_NAME_OF_CODE, DTYPE_OF_CODE, DTYPES
from opspec.target.socs import FAMILIES

_OPSPEC = Path(__file__).parents[1]
_EXTENSION = _OPSPEC / "runtime" / "extension"
_PACKAGE_SUPPORT = (
    "target/*.py",
    "runtime/*.py",
    "runtime/contracts/*.py",
    "runtime/pytorch/*.py",
    "testing/*.py",
    "testing/cases/*.py",
    "testing/harness/**/*.py",
)
_COMPILED_SUFFIXES = (".cpp", ".cc", ".cxx")
_RELEASES = ", ".join(f"v2.{minor}" for minor in range(1, 16))


def cpp_files(renderer: Renderer, ops: Summaries) -> dict[str, str]:
    official = [op for op in ops.values() if op.aten]
    custom = [op for op in ops.values() if not op.aten]
    derivatives = [entry for op in custom for entry in op.derivative_entries]
    sections = {
        "official": [entry for op in official for entry in op.table_entries],
        "autograd": [],
        "custom": [entry for op in custom for entry in op.table_entries],
        "symint": [entry for op in ops.values() for entry in op.symint_entries],
        "quant": [],
    }
    table = "op_plugin/table.yaml.j2"
    return {
        "op_plugin/config/op_plugin_functions.yaml": renderer.render(table, releases=_RELEASES, sections=sections),
        "op_plugin/config/derivatives.yaml": renderer.render(
            table, releases=_RELEASES, sections={"backward": derivatives}
        ),
        "op_plugin/utils/OpSpecMemory.h": renderer.render("op_plugin/OpSpecMemory.h.j2"),
        "op_plugin/utils/OpSpecRandom.h": renderer.render("op_plugin/OpSpecRandom.h.j2"),
        "op_plugin/utils/OpSpecResizing.h": renderer.render("op_plugin/OpSpecResizing.h.j2"),
        "op_plugin/utils/OpSpecSteps.h": renderer.render(
            "op_plugin/OpSpecSteps.h.j2", torch_codes=sorted(DTYPE_OF_CODE)
        ),
        "op_plugin/utils/OpSpecRules.h": renderer.render(
            "op_plugin/OpSpecRules.h.j2",
            families=FAMILIES,
            dtypes=DTYPES,
            limits=LIMITS,
            codes=sorted(ACL_NAME_OF_CODE),
        ),
    }


def other_files(renderer: Renderer, ops: Summaries) -> dict[str, str]:
    from opspec.emit import json_schema  # These two are not needed for `--only cpp`.
    from opspec.emit.docs.index import index

    settings = renderer.settings
    package, namespace = settings.package, settings.namespace
    settings.check_moved(ops)
    table = {"package": package, "library": settings.library} if settings.library else {"package": package}
    sources = {name: _build_entry(op) for name, op in ops.items()}
    return support_files(package) | {
        **index(renderer, ops),
        **json_schema.schema_file(),
        f"{package}/__init__.py": renderer.render("package/__init__.py.j2", namespace=namespace),
        f"{package}/runtime/settings.py": renderer.render(
            "package/settings.py.j2", settings=settings, moved=_moved_names(settings, ops)
        ),
        f"{package}/contracts/_tensor.py": renderer.render("package/tensor.py.j2"),
        "tests/conftest.py": renderer.render("tests/conftest.py.j2"),
        f"{package}/ops/__init__.py": renderer.render("package/ops.py.j2", ops=list(ops)),
        "op_plugin/python/meta/_opspec_meta_registrations.py": renderer.render("op_plugin/meta.py.j2"),
        "extension/ops.json": json.dumps({**table, "ops": sources}, indent=2, ensure_ascii=False) + "\n",
    }


def _moved_names(settings: Settings, ops: Summaries) -> list[str] | None:
    """The names in `torch.ops` of the ops that have moved. An in-place variant has a name of its own there."""
    if settings.moved is None:
        return None
    return sorted({form.partition(".")[0] for op in settings.moved for form in ops[op].routes})


def _build_entry(op: OpSummary) -> dict[str, str | list[str]]:
    """What the extension's build reads as `OpSources`."""
    entry: dict[str, str | list[str]] = {"spec": op.spec, "sources": op.sources, "needs": op.needs}
    for key, needs_device in (("externals", False), ("device_externals", True)):
        files = {name for each in op.externals if each.needs_device == needs_device for name in each.files}
        if compiled := sorted(EXTERNAL_FOLDER + name for name in files if name.endswith(_COMPILED_SUFFIXES)):
            entry[key] = compiled
    return entry


def support_files(package: str) -> dict[str, str]:
    """What is copied from opspec as it is. The package takes opspec's place, so relative imports mean the same."""
    files = {
        f"{package}/contracts/__init__.py": '"""The contracts: outputs, route and launches for any call."""\n',
        f"{package}/contracts/functions/__init__.py": '"""Rule functions that contracts share."""\n',
    }
    for name in _PACKAGE_SUPPORT:
        for path in sorted(_OPSPEC.glob(name)):
            files[f"{package}/{path.relative_to(_OPSPEC).as_posix()}"] = path.read_text("utf-8")
    for path in sorted(_EXTENSION.rglob("*")):
        name = path.relative_to(_EXTENSION).as_posix()
        if path.is_file() and path.suffix != ".pyc" and name != "__init__.py":
            target = name.removeprefix("root/") if name.startswith("root/") else f"extension/{name}"
            files[target] = path.read_text("utf-8")
    return files
