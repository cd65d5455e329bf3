"""Reads the error code of a check."""

from opspec.diagnostics import Span, fault, suggest
from opspec.lang import ir


def error_code(written: str, span: Span) -> ir.ErrorCode:
    """In any letter case, and with or without the `ErrCode::` that C++ has before it."""
    name = written.strip().removeprefix("ErrCode::").removeprefix("ErrCode.").upper()
    if name not in tuple(ir.ErrorCode):
        raise fault("bad-value", f"no error code is named `{written}`", span, suggest(name, ir.ErrorCode))
    return ir.ErrorCode(name)
