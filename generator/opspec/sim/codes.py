"""Names for the numbers by which CANN's callers give a dtype or a format."""

from opspec.target.dtypes import ACL_DTYPES
from opspec.target.formats import ACL_FORMATS

_DTYPE_NAMES = {dtype.code: name for name, dtype in ACL_DTYPES.items()}
_FORMAT_NAMES = {each.code: each.name for each in ACL_FORMATS}


def dtype_name(code: int) -> str:
    return _DTYPE_NAMES.get(code, f"dtype {code}")


def format_name(code: int) -> str:
    return _FORMAT_NAMES.get(code, f"format {code}")
