"""Opening a site's store: migrate it, then make sure that its history still means what it meant."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory

from bacs.errors import BacsError
from bacs.site.points import Point
from bacs.site.schema import Site
from bacs.site.times import format_duration
from bacs.site.units import same_unit
from bacs.store.database import Database, connect, upsert
from bacs.store.tables import points, readings, settings, tallies


@dataclass(frozen=True, eq=False)
class Store(Database):
    """A migrated database that knows the site's points."""

    site: Site
    point_ids: Mapping[str, int]


@contextmanager
def open_store(site: Site) -> Iterator[Store]:
    with closing(connect(site.settings.database, site.path.parent)) as database:
        with database.write() as connection:
            point_ids = _prepare(database, connection, site)
        yield Store(database.engine, site, point_ids)


def check_history(site: Site) -> None:
    """Raise what opening the store would, without creating or changing it."""
    with closing(connect(site.settings.database, site.path.parent)) as database:
        if database.file and not database.file.exists():
            return
        with database.write() as connection:
            _prepare(database, connection, site)
            connection.rollback()


def _prepare(database: Database, connection: sa.Connection, site: Site) -> dict[str, int]:
    _migrate(database, connection)
    _register_interval(connection, site)
    return _register_points(connection, site)


def _migrate(database: Database, connection: sa.Connection) -> None:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "bacs_migrations:")
    scripts = ScriptDirectory.from_config(config)
    current = MigrationContext.configure(connection).get_current_revision()
    if current and current not in {script.revision for script in scripts.walk_revisions()}:
        raise BacsError(f"The database {database} was written by a newer bacs. Upgrade this one.")
    if current != scripts.get_current_head():
        command.upgrade(config, "head")


def _register_interval(connection: sa.Connection, site: Site) -> None:
    declared = format_duration(site.interval)
    stored = connection.scalar(sa.select(settings.c.value).where(settings.c.key == "interval"))
    if stored == declared:
        return
    if connection.scalar(sa.select(sa.exists().select_from(readings))):
        raise BacsError(
            f'The stored history has {stored} slots, but the site file says interval = "{declared}". '
            "Put it back, or export the history and import it into a new database."
        )
    connection.execute(tallies.delete())
    upsert(connection, settings, [{"key": "interval", "value": declared}])


def _register_points(connection: sa.Connection, site: Site) -> dict[str, int]:
    stored = {row.name: row for row in connection.execute(sa.select(points))}
    for name, point in site.points.items():
        meaning = {"unit": point.unit, "counter": point.kind == "counter"}
        if (row := stored.get(name)) is None:
            connection.execute(points.insert(), {"name": name, **meaning})
        elif (row.unit, row.counter) != tuple(meaning.values()):
            if change := _change_of_meaning(row.unit, row.counter, point):
                if connection.scalar(sa.select(sa.exists().where(readings.c.point_id == row.id))):
                    raise BacsError(
                        f"Point {name!r} has history {change}. Put that back, or declare it under a new "
                        "name, which leaves the old history as it is."
                    )
                connection.execute(tallies.delete().where(tallies.c.point_id == row.id))
            connection.execute(points.update().where(points.c.id == row.id), meaning)
    return {row.name: row.id for row in connection.execute(sa.select(points)) if row.name in site.points}


def _change_of_meaning(unit: str | None, counter: bool, point: Point) -> str | None:
    """Naming the unit of a point that had none changes nothing."""
    if unit and not (point.unit and same_unit(unit, point.unit)):
        return f"in {unit}, but the site file gives it {point.unit or 'no unit'}"
    if counter != (point.kind == "counter"):
        return f"{'as' if counter else 'that is not'} a counter's, but the site file makes it a {point.kind}"
    return None
