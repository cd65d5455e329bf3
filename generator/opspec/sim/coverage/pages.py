"""Reads the examples of op-plugin's pages in docs/zh/custom_APIs."""

import re
from dataclasses import dataclass
from pathlib import Path

from opspec.errors import UserError

# The families by the words for them in a page's table of products, in the order in which they are tried.
_PRODUCTS = {
    "A2": r"Atlas\s*(800I\s*)?A2",
    "A3": r"Atlas\s*A3",
    "Ascend950": r"950|Atlas\s*350",
    "Ascend310P": r"Atlas\s*推理系列",
    "Ascend910A": r"Atlas\s*训练系列",
    "Ascend310B": r"Atlas\s*200I",
}
_EXAMPLES_SECTION = re.compile(r"^## 调用示例.*?(?=^## |\Z)", re.M | re.S)
_BLOCK = re.compile(r"^[ \t]*```python[ \t]*\n(.*?)^[ \t]*```", re.M | re.S)
_PROMPT = re.compile(r"\s*(?:>>>|\.\.\.(?= |$)) ?(.*)")
_PASTED_OUTPUT = re.compile(r"^(# *执行上述代码的?输出|[\w :]*(?<![\w.])\(?tensor\(\[)", re.M)
_COMPILED = re.compile(r"torchair|torch\.compile")
_MANY_DEVICES = re.compile(r"init_process_group|torch\.distributed|npu:[1-9]")


@dataclass(frozen=True)
class Page:
    name: str
    families: tuple[str, ...]
    examples: tuple[str, ...]  # those that call the op eagerly

    @property
    def needs_many_devices(self) -> bool:
        return any(map(_MANY_DEVICES.search, self.examples))


def op_pages(checkout: Path) -> list[Page]:
    folder = checkout / "docs" / "zh" / "custom_APIs" / "torch_npu"
    paths = sorted(folder.glob("*torch_npu-*.md"))
    if not paths:
        raise UserError(f"{folder} has no pages of ops", "name a checkout of op-plugin")
    return [read_page(path) for path in paths]


def read_page(path: Path) -> Page:
    text = path.read_text("utf-8-sig", "replace")
    supported = "\n".join(line for line in text.splitlines() if "√" in line)
    families = tuple(family for family, words in _PRODUCTS.items() if re.search(words, supported))
    blocks = [block for section in _EXAMPLES_SECTION.findall(text) for block in _BLOCK.findall(section)]
    examples = (_program(block) for block in blocks if not _COMPILED.search(block))
    return Page(path.stem.partition("torch_npu-")[2], families or ("A2",), tuple(filter(str.strip, examples)))


def _program(block: str) -> str:
    """The block without its prompts, and without the output that it shows."""
    code = _typed_lines(block) if ">>>" in block else block
    margin = len(re.split(r"\S", code, maxsplit=1)[0].rpartition("\n")[2])
    code = re.sub(rf"(?m)^ {{0,{margin}}}", "", code)
    output = _PASTED_OUTPUT.search(code)
    return code[: output.start()] if output else code


def _typed_lines(session: str) -> str:
    """The lines after prompts, and those that go on inside an open bracket without one."""
    code = ""
    for line in session.splitlines():
        if prompted := _PROMPT.match(line):
            code += f"{prompted[1]}\n"
        elif sum(map(code.count, "([{")) > sum(map(code.count, ")]}")):
            code += f"{line}\n"
    return code
