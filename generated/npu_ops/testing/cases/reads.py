"""The inputs whose values an op's steps read. A plan goes on past such a read only if it is given the values."""

from __future__ import annotations

import re

from ...runtime.contracts.contract import Contract
from ...runtime.contracts.plan import Plan

_READ = re.compile(r"the value of (\w+)")


def inputs_read(contract: Contract, plan: Plan) -> set[str]:
    """Those on the device. A wait names the tensor by its label, which starts with the input that it comes from."""
    if not plan.waits:
        return set()
    sources = {found[1] for wait in plan.waits if (found := _READ.match(wait))}
    return {declared.name for declared in contract.inputs if declared.name in sources and not declared.target}
