"""What a C++ file must include or declare for its code. The printers note it as they print."""

from __future__ import annotations

from dataclasses import dataclass, field

from opspec.lang.notation import Header
from opspec.runtime.contracts.kinds import Route

# The order in which a file includes them. The headers of rule functions go between the two groups.
_PLUGIN_HEADERS = (
    Header.OP_API_COMMON,
    Header.WORKSPACE,
    Header.MEMORY,
    Header.RANDOM,
    Header.RESIZING,
    Header.RULES,
    Header.STEPS,
)
_TORCH_NPU_HEADERS = (Header.CUSTOM_FUNCTIONS, Header.CANN_INFO, Header.NPU_VARIABLES, Header.ENV_VARIABLES)
_OUR_HEADERS = frozenset(Header)

INTERFACES = {Route.OP_API: "op_plugin/OpApiInterface.h", Route.ACL_OP: "op_plugin/AclOpsInterface.h"}
# What the headers that every file of a backend includes already bring in.
_BROUGHT_IN = {
    Route.OP_API: frozenset({Header.OP_API_COMMON, Header.NPU_VARIABLES}),
    Route.ACL_OP: frozenset({Header.CUSTOM_FUNCTIONS}),
}


@dataclass
class Needs:
    """One is shared by the printers of all the functions in a file."""

    op: str = ""  # whose file it is. Files are compiled together, so their own helpers' names start with this
    headers: set[str] = field(default_factory=set)
    helpers: dict[str, str] = field(default_factory=dict)  # the file's own functions, by name
    rule_functions: set[str] = field(default_factory=set)
    uses_preparation: bool = False  # the code names `npu_preparation`
    called_routes: set[Route] = field(default_factory=set)  # whose functions it calls

    def includes(self, route: Route) -> list[str]:
        """The headers to include, beyond the usual ones of this backend's files."""
        wanted = self.headers - _BROUGHT_IN[route]
        return [
            *sorted(wanted - _OUR_HEADERS),
            *(header.value for header in _PLUGIN_HEADERS if header in wanted),
            *(function_header(name) for name in sorted(self.rule_functions)),
            *(header.value for header in _TORCH_NPU_HEADERS if header in wanted),
        ]

    def interfaces(self) -> list[str]:
        """The headers that declare the backends' functions which it calls."""
        return sorted(INTERFACES[route] for route in self.called_routes)


def function_header(name: str) -> str:
    """The path of the header that defines a rule function."""
    return f"op_plugin/utils/opspec/{name}.h"
