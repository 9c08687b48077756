"""A column of text, held as its distinct words, so that each is read once however often it occurs."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bacs.errors import BacsError

Mask = NDArray[np.bool_]
Floats = NDArray[np.float64]
Integers = NDArray[np.integer[Any]]

_TEXT = np.dtypes.StringDType()
_MOST_HELD = 1_000_000  # words as Python strings, which take several times the room


@dataclass(frozen=True, eq=False)
class Cells:
    words: np.ndarray  # in a large file, a word may be listed more than once
    codes: Integers  # each row's word
    lines: Integers

    @classmethod
    def of(cls, texts: Sequence[str], lines: Sequence[int]) -> Self:
        return cls(np.array(texts, _TEXT), np.arange(len(texts)), np.array(lines, int))

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, row: int) -> str:
        return " ".join(self.words[self.codes[row]].split())

    def rows(self, chosen: Mask | Integers, lines: Integers) -> "Cells":
        """Without the words that only other rows had."""
        codes, used = self.codes[chosen], np.zeros(len(self.words), bool)
        used[codes] = True
        return Cells(self.words[used], (np.cumsum(used, dtype=np.int32) - 1)[codes], lines)

    def each(self, read: Callable[[str], Any], kind: type = bool) -> np.ndarray:
        return np.fromiter(map(read, self.words), kind, len(self.words))[self.codes]

    def sample(self, size: int = 1000) -> list[str]:
        return [word for word in self.words[:: len(self.words) // size + 1].tolist() if word]

    @property
    def blank(self) -> Mask:
        return np.asarray((self.words == "")[self.codes])

    def groups(self) -> Integers:
        """A number for each row, the same for the same text."""
        numbers: dict[str, int] = defaultdict(count().__next__)
        return self.each(numbers.__getitem__, np.int32)

    def complaint(self, row: int, why: str) -> str:
        return f"line {self.lines[row]}: {self[row]!r:.60} {why}"

    def refuse(self, wrong: Mask, why: str) -> None:
        """Raise the complaint about the first wrong cell, if there is one."""
        if wrong.any():
            raise BacsError(self.complaint(int(wrong.argmax()), why))


class Columns:
    """Gathers rows, a few thousand at a time."""

    def __init__(self, width: int) -> None:
        self._words: list[list[np.ndarray]] = [[] for _ in range(width)]
        self._codes: list[list[Integers]] = [[] for _ in range(width)]
        self._held: list[dict[str, int]] = [defaultdict(count().__next__) for _ in range(width)]
        self._lines: list[Integers] = []

    def add(self, lines: Sequence[int], rows: Sequence[Sequence[str]]) -> None:
        self._lines.append(np.array(lines, np.int32))
        for codes, held, cells in zip(self._codes, self._held, zip(*rows, strict=True), strict=True):
            codes.append(np.fromiter(map(held.__getitem__, cells), np.int32, len(cells)))
        if sum(map(len, self._held)) > _MOST_HELD:
            self._pack()

    def finish(self) -> list[Cells]:
        self._pack()
        lines = np.concatenate(self._lines)
        return [
            Cells(np.concatenate(self._words.pop(0)), np.concatenate(self._codes.pop(0)), lines) for _ in self._held
        ]

    def _pack(self) -> None:
        for at, words in enumerate(self._words):
            words.append(np.strings.strip(np.array(list(self._held[at]), _TEXT)))
            self._held[at] = defaultdict(count(sum(map(len, words))).__next__)
