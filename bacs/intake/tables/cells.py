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

    def joined(self, other: "Cells") -> "Cells":
        words = np.strings.add(np.strings.add(self.words[self.codes], " "), other.words[other.codes])
        return Cells(words, np.arange(len(words)), self.lines)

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


class Gatherer:
    """One column, a few hundred rows at a time."""

    def __init__(self, repeats: bool) -> None:
        """Measured numbers seldom repeat, and looking for those that do costs more than it saves."""
        self._repeats = repeats
        self._words: list[np.ndarray] = []
        self._codes: list[Integers] = []
        self.held: dict[str, int] = defaultdict(count().__next__)

    def add(self, cells: Sequence[str]) -> None:
        if self._repeats:
            self._codes.append(np.fromiter(map(self.held.__getitem__, cells), np.int32, len(cells)))
        else:
            self._words.append(np.array(cells, _TEXT))

    def pack(self) -> None:
        """Python's strings take several times the room."""
        if self._repeats:
            self._words.append(np.array(list(self.held), _TEXT))
            self.held = defaultdict(count(sum(map(len, self._words))).__next__)

    def finish(self, lines: Integers) -> Cells:
        self.pack()
        words = np.strings.strip(np.concatenate(self._words))
        codes = np.concatenate(self._codes) if self._repeats else np.arange(len(words), dtype=np.int32)
        self._words, self._codes = [], []
        return Cells(words, codes, lines)
