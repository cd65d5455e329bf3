"""The closed sets that a contract shares with the model that it is generated from."""

from ..backports import StrEnum


class Route(StrEnum):
    """A backend, by the name of its C++ namespace."""

    OP_API = "op_api"
    ACL_OP = "acl_op"


class FormKind(StrEnum):
    FUNCTIONAL = "functional"
    OUT = "out"
    INPLACE = "inplace"


class Autocast(StrEnum):
    """What `torch.autocast` does to an op's floating tensors."""

    LOWER_PRECISION = "lower_precision"  # casts them to the dtype of the autocast region
    FLOAT32 = "float32"
    PROMOTE = "promote"  # casts them to the widest of their dtypes


class Role(StrEnum):
    """What a kernel does with an argument."""

    IN = "in"
    OUT = "out"
    INOUT = "inout"


def is_aclnn(kernel: str) -> bool:
    """Whether the kernel of this name is an aclnn one. Any other is an aclop one."""
    return kernel.startswith("aclnn")


# In `differences`, it stands for whatever differs in the calls that `when` picks.
ANY_DIFFERENCE = "any"
LAUNCH_ORDER = "launch order"  # the differences of a call on which the two make the same launches in another order
OURS_RAISES_WITH = "ours raises with "  # and then some words: the calls that ours refuses with those are not compared
EXTRA_COPIES = "extra copies"  # the differences of a call on which ours only copies a tensor that the vendor does not
