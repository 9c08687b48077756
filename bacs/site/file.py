"""Reading bacs.toml, with each mistake tied to its line, and adding points to it."""

import json
import re
import shutil
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from bacs.errors import BacsError, suggestion
from bacs.site.consistency import Mistake, mistakes
from bacs.site.hours import Hours
from bacs.site.outside import Alerts, Weather
from bacs.site.points import Bus, Device, Point
from bacs.site.schema import Model, Settings, Site
from bacs.site.text import read_text
from bacs.site.zones import BandTable, Zone

FILE_NAME = "bacs.toml"
MAX_MEGABYTES = 50
MOST_MISTAKES = 50

TABLES: dict[str, type[BaseModel]] = {
    "site": Settings,
    "buses": Bus,
    "devices": Device,
    "points": Point,
    "models": Model,
    "zones": Zone,
    "hours": Hours,
    "weather": Weather,
    "alerts": Alerts,
}


def site_path(given: Path | None) -> Path:
    """The site file that a path to it, or to its folder, stands for."""
    path = given or Path()
    return path / FILE_NAME if path.is_dir() else path


def load_site(given: Path | None) -> Site:
    path = site_path(given)
    if not path.exists():
        raise BacsError(
            f"There is no site file at {path.absolute()}. Start one with `bacs init`, "
            "or point to yours with --site or BACS_SITE."
        )
    return parse_site(read_text(path, MAX_MEGABYTES), path)


def parse_site(text: str, path: Path) -> Site:
    try:
        site = Site.model_validate(tomllib.loads(text), context=path.absolute())
    except tomllib.TOMLDecodeError as error:
        raise BacsError(
            f'{path} is not valid TOML: {error}. Text needs "straight quotes", decimals need a point, '
            "and a key or table may appear once."
        ) from None
    except ValidationError as error:
        found = [_explain(details) for details in error.errors()]
    else:
        found = list(mistakes(site))
    if not found:
        return site
    lines = _key_lines(text)
    report = [f"{path}{_line(lines, place)}: {'.'.join(place)}: {why}" for place, why in found[:MOST_MISTAKES]]
    rest = [f"... and {len(found) - MOST_MISTAKES} more."] if len(found) > MOST_MISTAKES else []
    raise BacsError("\n".join(report + rest))


@contextmanager
def adding_points(site: Site, units: Mapping[str, str | None]) -> Iterator[Site]:
    """The site with new points of the given units. They reach its file only if the block succeeds."""
    if not units:
        yield site
        return
    text = read_text(site.path, MAX_MEGABYTES).replace("\r\n", "\n").rstrip("\n") + "\n"
    for name, unit in units.items():
        text += f"\n[points.{toml_key(name)}]\n" + (f"unit = {toml_string(unit)}\n" if unit else "")
    grown = parse_site(text, site.path)
    path = site.path.resolve()
    draft = Path(shutil.copy(path, f"{path}.new"))  # a copy keeps the permissions: the file may hold a password
    try:
        draft.write_text(text, "utf-8")
        yield grown
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def toml_string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def toml_key(name: str) -> str:
    return name if re.fullmatch(r"[\w-]+", name, re.ASCII) else toml_string(name)


def keys_of(table: type[BaseModel]) -> list[str]:
    return [field.alias or name for name, field in table.model_fields.items()]


def _explain(error: ErrorDetails) -> Mistake:
    place = tuple(map(str, error["loc"]))
    match error["type"]:
        case "extra_forbidden":
            table = Site if len(place) == 1 else BandTable if len(place) == 4 else TABLES[place[0]]
            return Mistake(place, f"Unknown key. {suggestion(place[-1], keys_of(table))}")
        case "missing":
            return Mistake(place, "This is required. Add it.")
        case "value_error":
            return Mistake(place, str(error["ctx"]["error"]))
        case "model_type" | "dict_type":
            named = place[0] not in ("site", "hours", "weather", "alerts")
            return Mistake(place, f"This must be a table, such as [{place[0]}{'.NAME' * named}].")
    return Mistake(place, f"{error['msg'].replace('Input should', 'This must')}, not {error['input']!r:.60}.")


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


def _line(lines: Mapping[tuple[str, ...], int], place: tuple[str, ...]) -> str:
    known = (place[:depth] for depth in range(len(place), 0, -1))
    return next((f":{lines[key]}" for key in known if key in lines), "")
