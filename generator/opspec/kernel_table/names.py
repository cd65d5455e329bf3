"""CANN's names for parameters, as specs spell them."""

import re


def plain_name(name: str) -> str:
    """`dxOutOptional` as `dx`: in snake case, without the suffixes that mark its role."""
    return snake_case(re.sub(r"(?<=.)(Out|Ref)?(Optional)?$", "", name, count=1))


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()
