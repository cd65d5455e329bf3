"""Checks a shared rule function."""

from opspec.lang.check.functions import check_function

__all__ = ["check_function"]
