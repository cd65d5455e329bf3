"""Follows a tensor in the steps back to the input or output whose memory it certainly is.

This is what the checker's errors rest on. What may only perhaps share memory is no error: lowering adds copies for it.
"""

from __future__ import annotations

from opspec.lang import ir
from opspec.lang.builtins import Sharing


def viewed(value: ir.Expr) -> ir.Expr:
    """The tensor whose memory a view shares. Any other value is itself."""
    while isinstance(value, ir.Apply) and value.builtin.is_view:
        value = value.args[0]
    return value


class Views:
    def __init__(self) -> None:
        self._roots: dict[str, str] = {}  # by the local that views it

    def root(self, value: ir.Expr) -> str | None:
        """The name under which the value's memory first appears, if there is just one."""
        base = viewed(value)
        if isinstance(base, ir.Var):
            return self._roots.get(base.name, base.name)
        if isinstance(base, ir.Conditional):
            roots = {self.root(branch) for branch in (base.then, base.otherwise) if not isinstance(branch, ir.Const)}
            return roots.pop() if len(roots) == 1 else None
        return None

    def note_assignment(self, local: str, value: ir.Expr) -> None:
        root = self.root(value)
        if root is None or root == local:
            self._roots.pop(local, None)
        else:
            self._roots[local] = root

    def is_indirect(self, value: ir.Expr) -> bool:
        """Whether the value is anything but a tensor under its first name."""
        return not isinstance(value, ir.Var) or value.name in self._roots


class Holders:
    """Follows tensors through views, items and lists, to the names that a write to them counts for.

    With `certain`, a conditional counts only for the names that both its branches have.
    """

    def __init__(self, *, certain: bool) -> None:
        self._certain = certain
        self.targets: frozenset[str] = frozenset()  # a write to what may be a copy of one is passed on to it
        self._held: dict[str, frozenset[str]] = {}  # by the local that holds them

    def names(self, value: ir.Expr) -> frozenset[str]:
        base = viewed(value)
        match base:
            case ir.Var():
                return self._held.get(base.name, frozenset()) | {base.name}
            case ir.ListOf():
                return frozenset().union(*map(self.names, base.items))
            case ir.Conditional():
                then, otherwise = self.names(base.then), self.names(base.otherwise)
                is_one_sided = isinstance(base.then, ir.Const) or isinstance(base.otherwise, ir.Const)
                return then & otherwise if self._certain and not is_one_sided else then | otherwise
            case ir.Comprehension():
                of_item = self.names(base.item)
                return of_item | self.names(base.source) if base.name in of_item else of_item
            case ir.Apply() if base.builtin.sharing is Sharing.ITSELF_OR_COPY:
                return self.names(base.args[0]) & self.targets
            case ir.Apply() if base.builtin.sharing in (Sharing.ITEMS, Sharing.REARRANGED):
                return frozenset().union(*(self.names(arg) for arg in base.args if arg.type.holds_tensors))
        return frozenset()

    def note_assignment(self, local: str, value: ir.Expr) -> None:
        held = self.names(value) if value.type.holds_tensors else frozenset()
        # The assignment may be in one branch of several.
        self._held[local] = held if self._certain else held | self._held.get(local, frozenset())
