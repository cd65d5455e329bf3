"""The ways in which CANN lays a tensor out in memory."""

from __future__ import annotations

from typing import NamedTuple


class AclFormat(NamedTuple):
    """A member of aclFormat, in CANN's `acl_base_rt.h`."""

    code: int
    constant: str
    in_specs: str | None = None  # what specs and contracts call it, if they can name it

    @property
    def name(self) -> str:
        """What the simulator's records call it."""
        return self.constant.removeprefix("ACL_").removeprefix("FORMAT_")


ACL_FORMATS = (
    AclFormat(-1, "ACL_FORMAT_UNDEFINED"),
    AclFormat(0, "ACL_FORMAT_NCHW", in_specs="NCHW"),
    AclFormat(1, "ACL_FORMAT_NHWC", in_specs="NHWC"),
    AclFormat(2, "ACL_FORMAT_ND", in_specs="ND"),
    AclFormat(3, "ACL_FORMAT_NC1HWC0", in_specs="NC1HWC0"),
    AclFormat(4, "ACL_FORMAT_FRACTAL_Z", in_specs="FRACTAL_Z"),
    AclFormat(12, "ACL_FORMAT_NC1HWC0_C04", in_specs="NC1HWC0_C04"),
    AclFormat(16, "ACL_FORMAT_HWCN", in_specs="HWCN"),
    AclFormat(27, "ACL_FORMAT_NDHWC", in_specs="NDHWC"),
    AclFormat(29, "ACL_FORMAT_FRACTAL_NZ", in_specs="NZ"),
    AclFormat(30, "ACL_FORMAT_NCDHW", in_specs="NCDHW"),
    AclFormat(32, "ACL_FORMAT_NDC1HWC0", in_specs="NDC1HWC0"),
    AclFormat(33, "ACL_FRACTAL_Z_3D", in_specs="FRACTAL_Z_3D"),
    AclFormat(35, "ACL_FORMAT_NC", in_specs="NC"),
    AclFormat(47, "ACL_FORMAT_NCL", in_specs="NCL"),
    AclFormat(50, "ACL_FORMAT_FRACTAL_NZ_C0_16", in_specs="NZ_C0_16"),
    AclFormat(51, "ACL_FORMAT_FRACTAL_NZ_C0_32", in_specs="NZ_C0_32"),
    AclFormat(52, "ACL_FORMAT_FRACTAL_NZ_C0_2", in_specs="NZ_C0_2"),
    AclFormat(53, "ACL_FORMAT_FRACTAL_NZ_C0_4", in_specs="NZ_C0_4"),
    AclFormat(54, "ACL_FORMAT_FRACTAL_NZ_C0_8", in_specs="NZ_C0_8"),
)

FORMATS = {each.in_specs: each for each in ACL_FORMATS if each.in_specs}

# The other formats are internal: their storage is not laid out as their shape.
BASE_FORMATS = frozenset({"NCHW", "NHWC", "ND", "NCDHW"})
