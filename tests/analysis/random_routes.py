"""Random specs whose routes hang on the SoC, the settings and the call.

Each thing that depends on the call or on a setting is asked once in a project, so that no two conditions are tied
together. Every row of a route table must then be met by some call.
"""

import itertools
import textwrap

import yaml

from opspec.target.socs import FAMILIES

FLAGS = [f"b{number}" for number in range(4)]
SETTINGS = ['cann >= "8.5.0"', 'torch_version >= "2.5"', "has_kernel(aclnnProbed)"]
SOCS = ["Ascend310P3", "Ascend910B1", "Ascend310B1", "Ascend950"]


def indented(lines):
    return textwrap.indent("\n".join(lines), "    ").split("\n")


class RandomProject:
    """The op `f`, which may call the op `g`, with their functions and kernels."""

    def __init__(self, random):
        self.random = random
        self.numbers = itertools.count()
        self.unknowns = [*FLAGS, *SETTINGS]
        random.shuffle(self.unknowns)
        self.functions = []
        self.kernels = {}
        self.lets = {}
        self.may_call = True
        self.op = self.spec()

    def files(self):
        library = {"functions": "\n".join(self.functions), "kernels": self.kernels}
        documents = {"f": self.op, "library": {key: value for key, value in library.items() if value}}
        if not self.may_call:
            documents["g"] = self.callee
        return {f"specs/{name}.yaml": yaml.safe_dump(each, sort_keys=False) for name, each in documents.items() if each}

    def chance(self, probability):
        return self.random.random() < probability

    def name(self, stem):
        return f"{stem}{next(self.numbers)}"

    def families(self, count):
        return self.random.sample(list(FAMILIES), count)

    def soc_gate(self):
        if self.chance(0.3):
            return f"soc {self.random.choice(['<', '>=', '!='])} {self.random.choice(SOCS)}"
        return f"soc {self.random.choice(['in', 'not in'])} [{', '.join(self.families(self.random.randint(1, 3)))}]"

    def atom(self):
        return self.unknowns.pop() if self.unknowns and self.chance(0.6) else self.soc_gate()

    def condition(self, depth=2):
        kind = self.random.choice(["atom", "and", "or", "or", "not", "let", "call", "if"]) if depth else "atom"
        if kind in ("and", "or"):
            return f"({self.condition(depth - 1)} {kind} {self.condition(depth - 1)})"
        if kind == "not":
            return f"(not {self.condition(depth - 1)})"
        if kind == "if":
            return f"({self.condition(depth - 1)} if {self.soc_gate()} else {self.condition(depth - 1)})"
        if kind == "let":
            name, rule = self.name("named"), self.condition(depth - 1)
            self.lets[name] = rule
            return name
        return self.call() if kind == "call" else self.atom()

    def call(self):
        name, first, second = self.name("rule"), self.soc_gate(), self.soc_gate()
        bodies = [
            [f"ok = {first}", "return ok or flag"],
            [f"if {first}:", f"    return {second}", "return flag"],
            ["if flag:", f"    return {first}", f"return {second}"],
            [f"ok = {first}", "for _ in range(2):", "    ok = ok and flag", "return ok"],
            ["width = 16", f"if {first}:", "    width = width * 2", "return width > 16 or flag"],
            [f"ok = {first}", "if flag:", f"    ok = {second}", "return ok"],
        ]
        self.functions += [f"def {name}(flag: bool) -> bool:", *indented(self.random.choice(bodies))]
        return f"{name}({self.atom()})"

    def launch(self, route):
        if route == "acl_op":
            return f"aclop.{self.name('Old')}(x, out=y)"
        name = self.name("aclnnNew")
        self.kernels[name] = {"params": "x, out y"}
        if self.chance(0.3):
            self.kernels[name]["socs"] = self.families(4)
        if self.chance(0.15):
            self.kernels[name]["requires"] = [self.soc_gate()]
        return f"{name}(x, y)"

    def steps(self, route, depth=2):
        """Every way through them ends with one launch, or one call of `g`."""
        lines = []
        if self.chance(0.3):
            lines.append(f'require({self.condition(1)}, "step")')
        kind = self.random.choice(["launch", "if", "return", "local", "callee"]) if depth else "launch"
        if kind == "callee" and self.may_call and route == "op_api":
            self.may_call = False
            self.callee = self.head("g", [])
            self.callee["op_api"] = {"steps": self.launch(route)}
            self.callee["checks"] = [{"require": self.soc_gate(), "message": "callee"}]
            return [*lines, "y = ops.g(x)"]
        if kind in ("launch", "callee"):
            return [*lines, self.launch(route)]
        test = self.condition(1)
        if kind == "local":
            local = self.name("local")
            lines.append(f"{local} = {test}")
            test = local
        then, otherwise = self.steps(route, depth - 1), self.steps(route, depth - 1)
        if kind == "return" and depth == 2:
            return [*lines, f"if {test}:", *indented([*then, "return"]), *otherwise]
        return [*lines, f"if {test}:", *indented(then), "else:", *indented(otherwise)]

    def head(self, name, flags):
        return {"op": name, "inputs": {"x": "Tensor", **dict.fromkeys(flags, "bool")}, "outputs": {"y": {"like": "x"}}}

    def backend(self, route):
        return "hand_written" if self.chance(0.1) else {"steps": "\n".join(self.steps(route))}

    def spec(self):
        spec = self.head("f", FLAGS)
        if self.chance(0.25):
            spec["versions"] = self.random.choice([["2.1", "2.6"], ["2.3", "2.14"]])
        if self.chance(0.5):
            spec["checks"] = [{"require": self.condition(), "message": "check"}]
        for route in self.random.choice([["op_api"], ["acl_op"], ["op_api", "acl_op"], ["op_api", "acl_op"]]):
            spec[route] = self.backend(route)
        if isinstance(spec.get("op_api"), dict):
            spec["op_api"]["internal_formats"] = self.chance(0.3)
            if "acl_op" in spec and self.chance(0.7):
                spec["op_api"]["fallback"] = {"to": "acl_op", "when_missing": ["aclnnNeeded"]}
                if self.chance(0.7):
                    spec["op_api"]["fallback"]["also_when"] = self.condition(1)
        if self.lets:
            spec["let"] = self.lets
        return spec
