"""How far a worker has got. Its children count in a file, which the process that started it reads."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Tally:
    """The file has a line for each stage: its name, its number of units, and a dot for each that is done."""

    file: Path

    def begin(self, stage: str, units: int) -> None:
        if units:
            self._append(f"\n{stage}\t{units}\t")

    def count_one(self) -> None:
        self._append(".")

    def describe(self) -> str:
        _, _, line = self.file.read_text("utf-8").rpartition("\n")
        if line.count("\t") < 2:
            return "Loading torch and the ops"
        stage, units, dots = line.split("\t")
        return f"{stage}: {100 * len(dots) // int(units)}%"

    def _append(self, text: str) -> None:
        with self.file.open("a", encoding="utf-8") as file:
            file.write(text)
