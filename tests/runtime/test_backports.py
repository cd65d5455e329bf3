import enum
import runpy
import sys

from opspec.runtime import backports


def test_the_str_enum_for_python_3_10_reads_as_the_standard_one(monkeypatch):
    import typing_extensions  # noqa: F401  It must see the real version.

    with monkeypatch.context() as patch:
        patch.setattr(sys, "version_info", (3, 10, 0))
        base = runpy.run_path(backports.__file__)["StrEnum"]

    class Route(base):
        OP_API = enum.auto()
        OTHER = "acl op"

    assert base is not backports.StrEnum
    assert [str(Route.OP_API), f"{Route.OTHER:>7}", Route("op_api")] == ["op_api", " acl op", Route.OP_API]
