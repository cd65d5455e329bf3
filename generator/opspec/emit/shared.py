"""The files that belong to the project as a whole."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from opspec.emit import json_schema, pages
from opspec.emit.render import Renderer
from opspec.project import TEMPLATES
from opspec.templates.package.contracts._dtypes import ACL_CODES, ACL_OFFSET, DTYPES
from opspec.templates.package.contracts._env import FAMILIES
from opspec.templates.package.contracts._limits import LIMITS

Summaries = Mapping[str, Mapping[str, Any]]
_RELEASES = ", ".join(f"v2.{minor}" for minor in range(1, 16))


def cpp_files(renderer: Renderer, ops: Summaries) -> dict[str, str]:
    def entries(key: str, aten: bool) -> list[Any]:
        return [entry for summary in ops.values() if summary["aten"] == aten for entry in summary[key]]

    sections = {
        "official": entries("table", True),
        "autograd": [],
        "custom": entries("table", False),
        "symint": [],
        "quant": [],
    }
    table = "op_plugin/table.yaml.j2"
    return {
        "op_plugin/config/op_plugin_functions.yaml": renderer.render(table, releases=_RELEASES, sections=sections),
        "op_plugin/config/derivatives.yaml": renderer.render(
            table, releases=_RELEASES, sections={"backward": entries("derivatives", False)}
        ),
        "op_plugin/utils/OpSpecMemory.h": renderer.render("op_plugin/OpSpecMemory.h.j2"),
        "op_plugin/utils/OpSpecRules.h": renderer.render(
            "op_plugin/OpSpecRules.h.j2",
            families=FAMILIES,
            dtypes=DTYPES,
            limits=LIMITS,
            codes=sorted(
                [code + ACL_OFFSET for code in ACL_CODES.values() if code >= 0]
                + [d.torch_code for d in DTYPES.values() if d.acl != "undefined"]
            ),
        ),
    }


def other_files(renderer: Renderer, ops: Summaries) -> dict[str, str]:
    package = renderer.settings.package
    sources = {name: {key: summary[key] for key in ("spec", "sources", "needs")} for name, summary in ops.items()}
    return support_files(package) | {
        **pages.index(renderer, ops),
        **json_schema.schema_file(),
        f"{package}/__init__.py": renderer.render("package/__init__.py.j2"),
        f"{package}/ops/__init__.py": renderer.render("package/ops.py.j2", ops=list(ops)),
        "op_plugin/python/meta/_opspec_meta_registrations.py": renderer.render("op_plugin/meta.py.j2"),
        "extension/ops.json": json.dumps({"package": package, "ops": sources}, indent=2, ensure_ascii=False) + "\n",
    }


def support_files(package: str) -> dict[str, str]:
    """What is copied from the templates as it is."""
    files = {}
    for folder, target in (("package", f"{package}/"), ("extension", "extension/"), ("tests", "tests/")):
        for path in sorted((TEMPLATES / folder).rglob("*")):
            name = path.relative_to(TEMPLATES / folder).as_posix()
            if path.suffix not in (".j2", ".pyc") and name != "__init__.py" and path.is_file():
                files[name.removeprefix("root/") if name.startswith("root/") else target + name] = path.read_text(
                    "utf-8"
                )
    return files
