"""Renders templates with Jinja, in its sandbox, because a project's overrides may come from a stranger."""

from __future__ import annotations

import traceback
from collections.abc import Mapping
from pathlib import Path

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment

from opspec.errors import UserError
from opspec.project import TEMPLATES


class JinjaTemplates:
    def __init__(self, overrides: Path | None) -> None:
        self._overrides = overrides
        self._jinja = ImmutableSandboxedEnvironment(
            loader=jinja2.FunctionLoader(self._load),
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
            auto_reload=False,
            optimized=False,
        )

    def _load(self, name: str) -> tuple[str, str, None] | None:
        """`builtin/NAME` lets an override extend or include the template that it replaces."""
        for folder in filter(None, [self._overrides, TEMPLATES]):
            path = (folder / (name.removeprefix("builtin/") if folder == TEMPLATES else name)).resolve()
            if path.is_relative_to(folder) and path.is_file():
                return path.read_text("utf-8-sig"), str(path), None
        return None

    def render(self, name: str, values: Mapping[str, object]) -> str:
        try:
            return self._jinja.get_template(name).render(values)
        except Exception as error:
            if not self._overrides:
                raise
            frames = traceback.extract_tb(error.__traceback__)
            own = [frame for frame in frames if Path(frame.filename).is_relative_to(self._overrides)]
            place = f"{own[-1].filename}:{own[-1].lineno}" if own else str(self._overrides / name)
            raise UserError(f"{place}: the template fails: {error}", "fix or remove the override") from None
