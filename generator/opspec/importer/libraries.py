"""The library files that imported specs need: one for each helper and aclop kernel, and one for the constants."""

import functools
from collections.abc import Sequence

from opspec.importer.cpp.library import Library
from opspec.importer.destination import Destination
from opspec.lang import ir
from opspec.lang.unparse.expressions import rule_text
from opspec.lang.unparse.statements import function_text
from opspec.spec.model.kernel import Kernel
from opspec.spec.unparse.calls import call_text
from opspec.spec.unparse.drafts import Callees
from opspec.spec.unparse.layout import document
from opspec.spec.unparse.libraries import KernelDraft, library_text

CONSTANTS = "specs/functions/constants.yaml"


class LibraryFiles:
    def __init__(self, destination: Destination, library: Library) -> None:
        self.destination = destination
        self.library = library
        self._texts: dict[str, str] = {}
        library.constants |= destination.constants()

    def kernels(self, rules: Sequence[ir.Node]) -> dict[str, Kernel]:
        """Those that are launched as their prototypes say."""
        names = {node.kernel for node in ir.walk(rules) if isinstance(node, ir.Launch)} - self.library.misfits
        return {name: kernel for name in names if (kernel := self.library.kernel(name))}

    def used_by(self, rules: Sequence[ir.Node]) -> dict[str, str]:
        names = [name for name in ir.functions(rules) if name in self.library.functions]
        files = {self.destination.function_path(name): self._text(name) for name in names}
        for name in sorted(self.kernels(rules)):
            if kernel := self.library.prototypes.declaration(name):
                files[self.destination.kernel_path(name)] = library_text([KernelDraft(kernel)])
        return files

    def _text(self, name: str) -> str:
        if name not in self._texts:
            function = self.library.functions[name]
            callees = Callees(self.kernels(function.body))
            self._texts[name] = document(
                {"functions": function_text(function, functools.partial(call_text, callees)) + "\n"}
            )
        return self._texts[name]

    def constants(self, rules: Sequence[ir.Node]) -> dict[str, str]:
        """A new file for the constants that the rules use and the project lacks."""
        nodes = list(ir.walk_through_calls(rules))
        used = {node.name for node in nodes if isinstance(node, ir.Const)}
        used |= {option.name for node in nodes if isinstance(node, ir.Member) for option in node.options}
        own = self.destination.constants()
        lines = [
            f"{name} = {rule_text(ir.Const(value.type, value.value))}\n"
            for name, value in sorted(self.library.constants.items())
            if name in used and name not in own
        ]
        if not lines:
            return {}
        path = self.destination.free_path(CONSTANTS)
        return {path: document({"functions": "".join(lines)})}
