"""What a C++ file must include or declare for its code. The printers note it as they print."""

from __future__ import annotations

from dataclasses import dataclass, field

from opspec.lang.notation import Header
from opspec.runtime.contracts.kinds import Route

# The order in which a file includes them. The headers of rule functions go between the two groups.
_PLUGIN_HEADERS = (Header.OP_API_COMMON, Header.MEMORY, Header.RULES)
_TORCH_NPU_HEADERS = (Header.CUSTOM_FUNCTIONS, Header.CANN_INFO, Header.NPU_VARIABLES, Header.ENV_VARIABLES)

# What the headers that every file of a backend includes already bring in.
_BROUGHT_IN = {
    Route.OP_API: frozenset({Header.OP_API_COMMON, Header.NPU_VARIABLES}),
    Route.ACL_OP: frozenset({Header.CUSTOM_FUNCTIONS}),
}


@dataclass
class Needs:
    """One is shared by the printers of all the functions in a file."""

    headers: set[Header] = field(default_factory=set)
    rule_functions: set[str] = field(default_factory=set)
    uses_preparation: bool = False  # the code names `npu_preparation`
    calls_acl_op: bool = False

    def includes(self, route: Route) -> list[str]:
        """The headers to include, beyond the usual ones of this backend's files."""
        wanted = self.headers - _BROUGHT_IN[route]
        return [
            *(header.value for header in _PLUGIN_HEADERS if header in wanted),
            *(function_header(name) for name in sorted(self.rule_functions)),
            *(header.value for header in _TORCH_NPU_HEADERS if header in wanted),
        ]


def function_header(name: str) -> str:
    """The path of the header that defines a rule function."""
    return f"op_plugin/utils/opspec/{name}.h"
