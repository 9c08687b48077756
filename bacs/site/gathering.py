"""A site's declarations, gathered from its file and its spreadsheets, each with the line that it came from."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, get_args

from bacs.errors import BacsError
from bacs.site.buses import Numbering, on_the_wire
from bacs.site.consistency import Mistake
from bacs.site.maps import Listed, listed_points


class Declarations:
    def __init__(self, tables: dict[str, Any], text: str, path: Path) -> None:
        self.tables, self._text, self._path = tables, text, path
        self._rows: dict[str, str] = {}  # the file and line of each point from a spreadsheet
        self._listed = cache(listed_points)
        self.mistakes = [*self._add_spreadsheets(), *self._renumber()]

    def lines(self, mistakes: list[Mistake]) -> Iterator[str]:
        """A mistake in a register map is told once, however many devices share the map."""
        lines, told = _key_lines(self._text), set()
        for place, why in mistakes:
            known = (place[:depth] for depth in range(len(place), 0, -1))
            row = self._rows.get(place[1]) if place[0] == "points" and place[1:] else None
            where = row or f"{self._path}" + next((f":{lines[key]}" for key in known if key in lines), "")
            if (mark := (row, place[2:], why) if row else (place, why)) not in told:
                told.add(mark)
                yield f"{where}: {why}" if row and row == place[1] else f"{where}: {'.'.join(place)}: {why}"

    def _named(self, table: str) -> dict[str, dict[str, Any]]:
        """Whatever has the wrong shape is left for the schema to report."""
        entries = self.tables.get(table)
        return {k: v for k, v in entries.items() if isinstance(v, dict)} if isinstance(entries, dict) else {}

    def _add_spreadsheets(self) -> Iterator[Mistake]:
        settings = self.tables.get("site")
        files: list[tuple[tuple[str, ...], object, str | None]] = [
            (("site", "points_file"), settings.get("points_file") if isinstance(settings, dict) else None, None),
            *((("devices", name, "map"), keys.get("map"), name) for name, keys in self._named("devices").items()),
        ]
        for place, file, device in files:
            if isinstance(file, str) and isinstance(self.tables.setdefault("points", {}), dict):
                path = self._path.parent / file
                try:
                    for listed in self._listed(path):
                        yield from self._add(listed, f"{path}:{listed.line}", device)
                except BacsError as error:
                    yield Mistake(place, str(error))

    def _add(self, listed: Listed, where: str, device: str | None) -> Iterator[Mistake]:
        name, keys, mistake = listed.name, dict(listed.keys), listed.mistake
        if device:
            name = f"{device}_{name}"
            if keys.setdefault("device", device) != device:
                mistake = "A register map serves any device that names it, so it has no `device` column."
            if "read_back" in keys.get("write", ()):
                keys["write"] = keys["write"] | {"read_back": f"{device}_{keys['write']['read_back']}"}
        if name in self.tables["points"]:
            mistake = f"{name!r} is already declared in {self._rows.get(name, self._path)}."
        if mistake:
            self._rows[where] = where
            yield Mistake(("points", where), mistake)
        else:
            self.tables["points"][name], self._rows[name] = keys, where

    def _renumber(self) -> Iterator[Mistake]:
        numberings = {name: keys.get("numbering") for name, keys in self._named("devices").items()}
        for name, keys in self._named("points").items():
            numbering: Any = numberings.get(str(keys.get("device")))
            if numbering in get_args(Numbering) and type(keys.get("address")) is int:
                try:
                    table, keys["address"] = on_the_wire(keys["address"], numbering, keys.get("table"))
                    keys |= {"table": table} if table else {}
                except BacsError as error:
                    del self.tables["points"][name]
                    yield Mistake(("points", name, "address"), str(error))


def _key_lines(text: str) -> dict[tuple[str, ...], int]:
    """The line on which each table and key starts. tomllib keeps no positions."""
    lines: dict[tuple[str, ...], int] = {}
    table: tuple[str, ...] = ()
    for number, line in enumerate(text.split("\n"), 1):
        if match := re.match(r"\s*(?:\[+([^\]]+)\]|([^#=]+)=)", line):
            parts = re.findall(r"\"[^\"]*\"|'[^']*'|[\w-]+", match[1] or match[2])
            keys = tuple(part.strip("\"'") for part in parts)
            table, place = (keys, keys) if match[1] else (table, table + keys)
            for depth in range(1, len(place) + 1):
                lines.setdefault(place[:depth], number)
    return lines
