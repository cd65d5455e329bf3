"""Edits the entries of a YAML table line by line, so that every line which is not edited stays as it was."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import yaml

from opspec.errors import UserError
from opspec.landing.releases import NO_RELEASES, Releases, parse_release, read_releases
from opspec.landing.text import newline_of

_LINE = re.compile(r"[^\n\r\x85\u2028\u2029]*(?:\r\n|[\n\r\x85\u2028\u2029])|[^\n\r\x85\u2028\u2029]+")
_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


@dataclass(eq=False)
class Entry:
    """A mapping in the list of one section."""

    document: Document
    section: str
    node: yaml.MappingNode
    start: int  # its first line
    end: int  # the line after its last value
    values: dict[str, yaml.Node]

    @property
    def place(self) -> str:
        return f"{self.document.path}:{self.start + 1}"

    def text(self, key: str) -> str:
        """Empty if the key is absent, or holds more than a scalar."""
        node = self.values.get(key)
        return str(node.value) if isinstance(node, yaml.ScalarNode) else ""

    def inner(self, key: str) -> dict[str, str]:
        """The keys of a nested mapping, with those of its values that are scalars."""
        node = self.values.get(key)
        pairs = node.value if isinstance(node, yaml.MappingNode) else []
        return {str(name.value): value.value if isinstance(value.value, str) else "" for name, value in pairs}

    def releases(self, key: str) -> Releases:
        node = self.values.get(key)
        if node is None:
            return NO_RELEASES
        written = [str(item.value) for item in node.value] if isinstance(node, yaml.SequenceNode) else self.text(key)
        try:
            return read_releases(written, self.document.known)
        except ValueError as error:
            raise UserError(f"{self.place}: in `{key}`, {error}", "fix the table") from None


@dataclass
class _Field:
    key: str  # empty for what is left of one that was dropped
    lines: list[str]  # with a space in place of the entry's dash
    remark: str = ""  # the comment after its value


class Draft:
    """An entry that is being changed. Values are given as YAML."""

    def __init__(self, fields: list[_Field], margin: int, newline: str) -> None:
        self._fields = fields
        self._margin = margin
        self._newline = newline

    def set(self, key: str, value: str, *, replacing: str | None = None) -> None:
        """The key keeps its place, or takes that of the one which it replaces. A new one goes last."""
        old = next((each for each in self._fields if each.key == (replacing or key)), None)
        if old is None:
            old = _Field(key, [])
            self._fields.append(old)
        line = f"{' ' * self._margin}{key}: {value}{'  ' if old.remark else ''}{old.remark}{self._newline}"
        old.key, old.lines = key, [line, *self._comments(old.lines)]

    def insert(self, key: str, value: str, *, before: Sequence[str]) -> None:
        """Sets a key, which if it is new goes before the first of some others."""
        keys = [each.key for each in self._fields]
        if key not in keys:
            places = [index for index, other in enumerate(keys) if other in before]
            self._fields.insert(min(places, default=len(keys)), _Field(key, []))
        self.set(key, value)

    def drop(self, key: str) -> None:
        """Its comments stay."""
        for each in self._fields:
            if each.key == key:
                remark = [each.remark + self._newline] if each.remark else []
                each.key, each.lines = "", self._comments([*each.lines, *remark])

    def _comments(self, lines: Sequence[str]) -> list[str]:
        return [" " * self._margin + line.lstrip() for line in lines if line.lstrip().startswith("#")]

    def lines(self) -> list[str]:
        first, *others = [line for each in self._fields for line in each.lines]
        return [f"{' ' * (self._margin - 2)}- {first[self._margin :]}", *others]


@dataclass
class _Section:
    key: yaml.Node
    value: yaml.Node
    entries: list[Entry] = field(default_factory=list)
    added: list[Draft] = field(default_factory=list)


class Document:
    """A table whose sections are lists of entries."""

    def __init__(self, path: str, text: str) -> None:
        self.path = path
        self._text = text
        self._newline = newline_of(text)
        self._lines: list[str] = _LINE.findall(text if text.endswith("\n") else text + self._newline)
        self._drafts: dict[Entry, list[Draft]] = {}
        self._sections: dict[str, _Section] = {}
        pairs = self._parsed().value
        ends = [key.start_mark.line for key, _ in pairs[1:]] + [len(self._lines)]
        for (key, value), end in zip(pairs, ends, strict=False):
            self._sections[str(key.value)] = _Section(key, value, self._entries_of(str(key.value), value, end))
        self.known = self._known_releases()

    def _parsed(self) -> yaml.MappingNode:
        try:
            root = yaml.compose(self._text, _Loader)
        except UnicodeEncodeError:
            raise UserError(f"{self.path} is not UTF-8", "save it as UTF-8") from None
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            raise UserError(f"{self.path}:{line}: {error.problem}", "fix the YAML") from None
        except yaml.YAMLError as error:
            raise UserError(f"{self.path}: {error}", "fix the YAML") from None
        if not isinstance(root, yaml.MappingNode):
            raise UserError(f"{self.path} is not one of op-plugin's tables: it has no sections")
        return root

    def _known_releases(self) -> Releases:
        listed = self._sections.get("all_version")
        if listed is None or not isinstance(listed.value, yaml.SequenceNode) or not listed.value.value:
            raise UserError(f"{self.path} has no `all_version` list", "use a branch of op-plugin that has one")
        try:
            return frozenset(parse_release(str(item.value)) for item in listed.value.value)
        except ValueError as error:
            raise UserError(f"{self.path}: in `all_version`, {error}", "fix the table") from None

    def _entries_of(self, section: str, node: yaml.Node, section_end: int) -> list[Entry]:
        items = node.value if isinstance(node, yaml.SequenceNode) else []
        ends = [item.start_mark.line for item in items[1:]] + [section_end]
        entries = []
        for item, end in zip(items, ends, strict=False):
            if isinstance(item, yaml.MappingNode):
                start = item.start_mark.line
                while end > start + 1 and self._lines[end - 1].strip()[:1] in ("", "#"):
                    end -= 1
                values = {str(key.value): value for key, value in item.value}
                entries.append(Entry(self, section, item, start, end, values))
        return entries

    def entries(self, section: str) -> list[Entry]:
        return self._sections[section].entries if section in self._sections else []

    def edit(self, entry: Entry) -> Draft:
        """What will stand in the entry's place."""
        if entry not in self._drafts:
            self._drafts[entry] = [self._draft_of(entry)]
        return self._drafts[entry][-1]

    def copy(self, entry: Entry) -> Draft:
        """A second entry, which goes before it."""
        self.edit(entry)
        self._drafts[entry].insert(0, self._draft_of(entry))
        return self._drafts[entry][0]

    def _draft_of(self, entry: Entry) -> Draft:
        margin = entry.node.start_mark.column
        if entry.node.flow_style or self._lines[entry.start][:margin] != f"{' ' * (margin - 2)}- ":
            raise UserError(f"{entry.place}: cannot edit this entry", "write it as `- key: value`, a key to a line")
        ends = [key.start_mark.line for key, _ in entry.node.value[1:]] + [entry.end]
        fields = []
        for (key, value), end in zip(entry.node.value, ends, strict=True):
            lines = self._lines[key.start_mark.line : end]
            lines[0] = " " * margin + lines[0][margin:]
            is_on_one_line = value.end_mark.line == key.start_mark.line
            after = lines[0][value.end_mark.column if is_on_one_line else key.end_mark.column + 1 :].strip()
            fields.append(_Field(str(key.value), lines, after if after.startswith("#") else ""))
        return Draft(fields, margin, self._newline)

    def append(self, section: str, values: Mapping[str, str]) -> None:
        if section not in self._sections:
            raise UserError(f"{self.path} has no `{section}` section", f"add the line `{section}:`")
        others = self.entries(section) or [entry for each in self._sections.values() for entry in each.entries]
        draft = Draft([], max(others[0].node.start_mark.column, 2) if others else 4, self._newline)
        for key, value in values.items():
            draft.set(key, value)
        self._sections[section].added.append(draft)

    def text(self) -> str:
        if not self._drafts and not any(section.added for section in self._sections.values()):
            return self._text
        lines = list(self._lines)
        for entry, drafts in self._drafts.items():
            lines[entry.start : entry.end] = [""] * (entry.end - entry.start)
            lines[entry.end - 1] = self._joined(drafts)
        for section in self._sections.values():
            if section.added and section.entries:
                lines[section.entries[-1].end - 1] += self._newline + self._joined(section.added)
            elif section.added:
                line = section.key.start_mark.line
                lines[line] = re.sub(r":[ \t]*(?:\[\s*\]|null|~)", ":", lines[line], count=1)
                lines[line] += self._joined(section.added)
        return "".join(lines)

    def _joined(self, drafts: Sequence[Draft]) -> str:
        return self._newline.join("".join(draft.lines()) for draft in drafts)
