"""The ways in which CANN lays a tensor out in memory."""

from __future__ import annotations

from typing import NamedTuple


class AclFormat(NamedTuple):
    """A member of aclFormat, in CANN's `acl_base_rt.h`."""

    code: int
    name: str
    in_specs: str | None = None  # what specs and contracts call it, if they can name it

    @property
    def constant(self) -> str:
        return f"ACL_FORMAT_{self.name}"


ACL_FORMATS = (
    AclFormat(-1, "UNDEFINED"),
    AclFormat(0, "NCHW", in_specs="NCHW"),
    AclFormat(1, "NHWC", in_specs="NHWC"),
    AclFormat(2, "ND", in_specs="ND"),
    AclFormat(3, "NC1HWC0", in_specs="NC1HWC0"),
    AclFormat(4, "FRACTAL_Z"),
    AclFormat(12, "NC1HWC0_C04"),
    AclFormat(16, "HWCN"),
    AclFormat(27, "NDHWC"),
    AclFormat(29, "FRACTAL_NZ", in_specs="NZ"),
    AclFormat(30, "NCDHW", in_specs="NCDHW"),
    AclFormat(32, "NDC1HWC0"),
    AclFormat(33, "FRACTAL_Z_3D"),
    AclFormat(35, "NC"),
    AclFormat(47, "NCL"),
    AclFormat(50, "FRACTAL_NZ_C0_16"),
    AclFormat(51, "FRACTAL_NZ_C0_32"),
    AclFormat(52, "FRACTAL_NZ_C0_2"),
    AclFormat(53, "FRACTAL_NZ_C0_4"),
    AclFormat(54, "FRACTAL_NZ_C0_8"),
)

FORMATS = {each.in_specs: each for each in ACL_FORMATS if each.in_specs}

# The other formats are internal: their storage is not laid out as their shape.
BASE_FORMATS = frozenset({"NCHW", "NHWC", "ND", "NCDHW"})
