"""The rules that make one-line mutants of a spec. They know the spec language, and nothing of any op."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import yaml

# What these keys hold is prose, or serves only the tests, so a change to it is no fault in the op.
NOT_BEHAVIOUR = {
    *("op", "doc", "holds", "message", "exposed", "aten", "waive", "differences"),
    *("examples", "sizes", "samples", "oracle", "prepare", "tolerance"),
}
_STRING_OR_COMMENT = re.compile(r"""f"[^"]*"|warn\("[^"]*"|(?<!\S)#.*""")
_ARGUMENT = r"(?:needs_grad\(\w+\)|[A-Za-z_][\w.]*(?:\([\w.]*\))?)"
_OTHER_DTYPE = {
    "float32": "float16",
    "float16": "bfloat16",
    "bfloat16": "float32",
    "float64": "float32",
    "int8": "uint8",
    "int32": "int64",
    "int64": "int32",
}
_OTHER_SOC = {
    "Ascend910B1": "Ascend310P1",
    "Ascend310P": "Ascend910A",
    "Ascend950": "Ascend310B",
    "A2": "Ascend310P",
    "A3": "Ascend950",
}
_OTHER_OPERATOR = {"==": "!=", "!=": "==", "<": "<=", "<=": "<", ">": ">=", ">=": ">", "and": "or", "or": "and"}

# Each rule is a pattern and its replacement. It gives one mutant for each place where the pattern matches.
_ARGUMENTS = [
    (rf"(?<=[(\[ ])(?=({_ARGUMENT}), ({_ARGUMENT})[,)\]])", None),  # swaps two neighbours
    (r"(?<=, )[a-z_]\w*(?=[,)])", lambda match: "None"),
]
_CONSTANTS = [
    (r"(?<![\w.\"-])-?\d+(?![\w.\"]|e-)", lambda match: str(int(match[0]) + 1)),
    (r"(?<![\w.\"])(\d+\.\d+|\d+e-\d+)(?![\w.\"])", lambda match: repr(2 * float(match[0]) or 1.0)),
    (r"\b(True|False)\b", lambda match: str(match[0] != "True")),
]
_DTYPES = [
    (rf"\b({'|'.join(_OTHER_DTYPE)})\b", lambda match: _OTHER_DTYPE[match[0]]),
    (r"\.to\([\w.]+\)", lambda match: ""),
    (r"\bdtype_cast\((\w+), \w+\)", lambda match: match[1]),
    (r"(?<=dtype: )\w+\.dtype\b", lambda match: "float32"),
]
_GATES = [
    (r"\bsoc (not in|in|<|>=)", lambda match: "soc " + {"in": "not in", "not in": "in", "<": ">="}.get(match[1], "<")),
    (rf"\b({'|'.join(_OTHER_SOC)})\b", lambda match: _OTHER_SOC[match[0]]),
    (r"(not )?(has_kernel\(\w+\))", lambda match: match[2] if match[1] else f"not {match[2]}"),
    (r"has_kernel\(\w+\)", lambda match: "True"),
    (r'cann (<|>=) "[^"]+"', lambda match: f'cann {match[1]} "8.1.RC1"'),
]
_COMPARISONS = [
    (r"(?<= )(==|!=|<=|>=|<|>|and|or)(?= )", lambda match: _OTHER_OPERATOR[match[0]]),
    (r"\bis (not )?None\b", lambda match: "is None" if match[1] else "is not None"),
]
_DROPPED_GRADIENT = [(r"\b[a-z]\w*\b", lambda match: "_")]
_CHECKS = [(r"(?s)^.+$", lambda match: "True"), (r"(?s)^.+$", lambda match: f"not ({match[0]})")]
_STEP_CHECKS = [(r"(?<=require\()", lambda match: "True or "), (r"(?<=require\()", lambda match: "False and ")]


@dataclass(frozen=True)
class Mutant:
    op: str
    kind: str
    key: str  # of the part of the spec that it changes, such as "steps"
    line: int
    before: str
    after: str
    text: str  # the whole spec

    @property
    def name(self) -> str:
        """It stays the same when other lines of the spec change."""
        earlier = self.text.split("\n")[: self.line - 1]
        identity = f"{self.before}\n{self.after}\n{earlier.count(self.before)}"
        return f"{self.op}-{hashlib.sha256(identity.encode()).hexdigest()[:6]}"


def mutants(path: Path) -> list[Mutant]:
    text = path.read_text()
    lines = text.split("\n")
    found: dict[str, Mutant] = {}
    for keys, node, is_key in _scalars(yaml.compose(text, yaml.CBaseLoader), ()):
        start, end = node.start_mark.index, node.end_mark.index
        for kind, rules in _rules_for(keys, is_key):
            for changed in _applied(rules, text[start:end]):
                new_lines = (text[:start] + changed + text[end:]).split("\n")
                differing = [
                    index for index, pair in enumerate(zip(lines, new_lines, strict=False)) if len({*pair}) > 1
                ]
                if len(differing) == 1 and len(lines) == len(new_lines):
                    (index,) = differing
                    new_text = "\n".join(new_lines)
                    mutant = Mutant(path.stem, kind, _part(keys), index + 1, lines[index], new_lines[index], new_text)
                    found.setdefault(new_text, mutant)
    return list(found.values())


def _scalars(node: yaml.Node, keys: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], yaml.ScalarNode, bool]]:
    """Each scalar, with the keys that lead to it and whether it is itself a key."""
    if isinstance(node, yaml.MappingNode):
        for key, value in node.value:
            if key.value not in NOT_BEHAVIOUR:
                yield keys, key, True
                yield from _scalars(value, (*keys, key.value))
    elif isinstance(node, yaml.SequenceNode):
        for item in node.value:
            yield from _scalars(item, keys)
    else:
        yield keys, node, False


def _part(keys: tuple[str, ...]) -> str:
    own = keys[2:] if keys[0] == "overloads" else keys
    return "steps" if "steps" in own else own[0].replace("keyword_", "")


def _rules_for(keys: tuple[str, ...], is_key: bool) -> list[tuple[str, list]]:
    if "backward" in keys:
        return [("gradients", _ARGUMENTS + (_DROPPED_GRADIENT if is_key else _DTYPES + _COMPARISONS))]
    if is_key:
        return []
    rules = [("constants", _CONSTANTS), ("dtypes", _DTYPES), ("gates", _GATES), ("comparisons", _COMPARISONS)]
    if keys[-1] == "steps":
        rules += [("arguments", _ARGUMENTS), ("checks", _STEP_CHECKS)]
    if keys[-1] in ("require", "where"):
        rules += [("checks", _CHECKS)]
    return rules


def _applied(rules: list, text: str) -> Iterator[str]:
    prose = [match.span() for match in _STRING_OR_COMMENT.finditer(text)]
    padded = f" {text},"  # so that the first and the last of a list of names have neighbours too
    for pattern, replacement in rules:
        if replacement is None:
            places = [
                (match.start(1) - 1, match.end(2) - 1, f"{match[2]}, {match[1]}")
                for match in re.finditer(pattern, padded)
            ]
        else:
            places = [(*match.span(), replacement(match)) for match in re.finditer(pattern, text)]
        for start, end, new in places:
            if not any(first <= start < last for first, last in prose):
                yield text[:start] + new + text[end:]
