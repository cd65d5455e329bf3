"""How the importer gives up on one entry and carries on with the rest."""

from opspec.diagnostics import Finding, Span


class Untranslatable(Exception):
    """The input has no translation. The message says why, and the span where, once that is known."""

    def __init__(self, message: str, span: Span | None = None) -> None:
        super().__init__(message)
        self.span = span


def not_imported(name: str, span: Span, reason: str, fix: str = "") -> Finding:
    return Finding("not-imported", f"{name}: {reason}", span, fix)
