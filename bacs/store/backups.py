"""The whole store as one SQLite file, whichever database it comes from or goes to.

The file also holds each table's row count and checksum. Tables are found by reflection, so a database of an earlier
release can be backed up before it is migrated.
"""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any
from zlib import crc32

import sqlalchemy as sa

from bacs.errors import BacsError
from bacs.progress import Progress, no_progress
from bacs.store import migrating, signals
from bacs.store.database import Database, DatabaseError, connect
from bacs.store.tables import settings, tokens

Sums = dict[str, tuple[int, int]]  # by table: its rows, and the sum of their checksums

_SUMS = sa.Table(
    "backup",
    sa.MetaData(),
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("rows", sa.BigInteger, nullable=False),
    sa.Column("checksum", sa.BigInteger, nullable=False),
)
_BATCH = 20_000


def back_up(database: Database, path: Path, progress: Progress = no_progress) -> Sums:
    """It reads one snapshot, so the service can go on. The file appears whole and checked, or not at all."""
    if path.exists() and not _is_backup(path):
        raise BacsError(f"{path} exists and is not a backup. Choose another name.")
    with _scratch(path.absolute().parent) as copy, database.snapshot() as source:
        if not (revision := migrating.revision(source, database)):
            raise BacsError(f"The database {database} is empty, so there is nothing to back up.")
        with copy.write() as target:
            migrating.upgrade(target, revision)
            sums = _copy(source, target, progress)
            _SUMS.create(target)
            target.execute(_SUMS.insert(), [{"name": n, "rows": r, "checksum": c} for n, (r, c) in sums.items()])
        with copy.read() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode = DELETE")  # so that it is one file
        copy.close()
        assert copy.file
        copy.file.chmod(0o600)
        copy.file.replace(path)
    return sums


def restore(database: Database, path: Path, folder: Path, replace: bool, progress: Progress) -> Sums:
    """All or nothing. The file is checked against its sums first, and the restored tables before they are committed."""
    with _scratch(folder) as copy:
        assert copy.file
        shutil.copyfile(path, copy.file)
        _verify(copy, path)
        with copy.write() as connection:
            migrating.upgrade(connection)
        with copy.snapshot() as source, database.write() as target:
            migrating.revision(target, database)
            migrating.upgrade(target)
            tables = _tables(target, like=source)
            held = [t.name for t in tables if t.name in ("readings", "versions", "tokens") and _holds_rows(target, t)]
            if held and not replace:
                raise BacsError(f"The database {database} already holds {held[0]}. Pass --replace to overwrite it.")
            with _keeping_safeguards(target):
                for table in tables[::-1]:
                    target.execute(table.delete())
                sums = _copy(source, target, progress)
            for table in tables if target.dialect.name == "postgresql" else ():
                if "id" in table.c:
                    sequence = sa.func.pg_get_serial_sequence(table.name, "id")
                    target.execute(
                        sa.select(sa.func.setval(sequence, sa.func.coalesce(sa.func.max(table.c.id), 0) + 1))
                    )
    return sums


@contextmanager
def _keeping_safeguards(connection: sa.Connection) -> Iterator[None]:
    """Going back in time must bring no revoked token back, nor undo an operator's stop."""
    present = [row._asdict() for row in connection.execute(sa.select(tokens))]
    stop = connection.scalar(sa.select(settings.c.value).where(settings.c.key == signals.STOP))
    yield
    if present:
        connection.execute(tokens.delete())
        connection.execute(tokens.insert(), present)
    if stop:
        signals.put(connection, signals.STOP, stop)


@contextmanager
def _scratch(folder: Path) -> Iterator[Database]:
    with (
        tempfile.TemporaryDirectory(prefix=".bacs-", dir=folder) as own,
        closing(connect("copy.db", Path(own))) as copy,
    ):
        yield copy


def _is_backup(path: Path) -> bool:
    engine = sa.create_engine(
        sa.URL.create("sqlite", database=f"{path.absolute().as_uri()}?mode=ro", query={"uri": "true"})
    )
    try:
        with suppress(sa.exc.DatabaseError):
            return not path.stat().st_size or sa.inspect(engine).has_table(_SUMS.name)
        return False
    finally:
        engine.dispose()


def _verify(copy: Database, path: Path) -> None:
    try:
        with copy.snapshot() as connection:
            migrating.revision(connection, path)
            expected = {name: (rows, checksum) for name, rows, checksum in connection.execute(sa.select(_SUMS))}
            found = {table.name: _sums(connection, table) for table in _tables(connection)}
    except (DatabaseError, ValueError):
        raise BacsError(f"{path} is not a backup, or is damaged. Nothing was restored.") from None
    if wrong := [name for name in expected | found if expected.get(name) != found.get(name)]:
        raise BacsError(f"{path} is damaged: its table {wrong[0]} does not match its checksum. Nothing was restored.")


def _tables(connection: sa.Connection, like: sa.Connection | None = None) -> list[sa.Table]:
    """Those that others refer to come first. `like` names them, where a database may also hold strangers."""
    names = set(sa.inspect(like or connection).get_table_names()) - {_SUMS.name, "alembic_version"}
    (metadata := sa.MetaData()).reflect(connection, only=sorted(names))
    return metadata.sorted_tables


def _holds_rows(connection: sa.Connection, table: sa.Table) -> bool:
    return bool(connection.scalar(sa.select(sa.exists().select_from(table))))


def _copy(source: sa.Connection, target: sa.Connection, progress: Progress) -> Sums:
    ours = source if source.dialect.name == "sqlite" else target
    tables, targets = _tables(source, like=ours), {table.name: table for table in _tables(target, like=ours)}
    total, done = sum(source.scalar(sa.select(sa.func.count()).select_from(table)) or 0 for table in tables), 0
    sums: Sums = {}
    for table in tables:
        rows = checksum = 0
        for batch in _batches(source, table):
            target.execute(targets[table.name].insert(), [row._asdict() for row in batch])
            rows, checksum, done = rows + len(batch), checksum + _checksum(batch), done + len(batch)
            progress(done / total)
        sums[table.name] = rows, checksum
        if _sums(target, targets[table.name]) != sums[table.name]:
            raise BacsError(f"The copy of the table {table.name} differs from its source, so it was not kept.")
    return sums


def _batches(connection: sa.Connection, table: sa.Table) -> Iterator[Sequence[sa.Row[*tuple[Any, ...]]]]:
    query = sa.select(*sorted(table.c, key=lambda column: column.name))
    size = 20 if table.name in ("versions", "autoencoders") else _BATCH  # whose rows are large
    with connection.execute(query.execution_options(yield_per=size)) as result:
        yield from result.partitions()


def _checksum(batch: Sequence[sa.Row[*tuple[Any, ...]]]) -> int:
    """A sum, since the two databases sort text differently. SQLite keeps no sign on a zero."""
    return sum(crc32(repr(tuple(row)).replace("-0.0,", "0.0,").replace("-0.0)", "0.0)").encode()) for row in batch)


def _sums(connection: sa.Connection, table: sa.Table) -> tuple[int, int]:
    parts = [(len(batch), _checksum(batch)) for batch in _batches(connection, table)]
    return sum(rows for rows, _ in parts), sum(checksum for _, checksum in parts)
