"""How the importer gives up on one entry and carries on with the rest."""

from opspec.diagnostics import Finding, Span


class Untranslatable(Exception):
    """The input has no translation. The message says why."""


def not_imported(name: str, span: Span, reason: str, fix: str = "") -> Finding:
    return Finding("not-imported", f"{name}: {reason}", span, fix)
