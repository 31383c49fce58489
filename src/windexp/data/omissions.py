"""Rows and cells that reading leaves out. A few are the wear of a live feed; many mean that the file is misread."""

from typing import Literal, NamedTuple

FEW_ROWS, FEW_SHARE = 10, 0.01


class Omission(NamedTuple):
    kind: Literal["impossible", "unreadable", "duplicate", "conflict"]
    subject: str  # a file, a table, a station or a weather model
    rows: int
    text: str  # what follows the subject in a sentence

    def __str__(self) -> str:
        return f"{self.subject} {self.text}."


def are_few(count: int, total: int) -> bool:
    return count <= max(FEW_SHARE * total, min(FEW_ROWS, total // 10))
