"""Backing up and restoring the store."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from bacs.cli.terminal import SiteOption, progress_bar, say, site_at
from bacs.errors import BacsError
from bacs.site.times import wall_clock

app = typer.Typer()


@app.command()
def backup(
    file: Annotated[Path, typer.Argument(help="An earlier backup there is replaced.")], site: SiteOption = None
) -> None:
    """Copy the whole store to one file. The service can go on running."""
    loaded = site_at(site)
    from bacs.store import backups
    from bacs.store.database import connect
    from bacs.store.opening import has_database

    if not has_database(loaded):
        raise BacsError("The site has no database yet, so there is nothing to back up.")
    with (
        closing(connect(loaded.settings.database, loaded.path.parent)) as database,
        progress_bar("Copying") as progress,
    ):
        sums = backups.back_up(database, file, progress)
    say(f"Wrote and checked {file}: {sums['readings'][0]:,} readings, {sums['versions'][0]} versions of models.")
    say(f"Keep {loaded.path.name} and its spreadsheets with it.")


@app.command()
def restore(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="What `bacs backup` wrote.")],
    replace: Annotated[bool, typer.Option("--replace", help="Overwrite a database that holds data.")] = False,
    site: SiteOption = None,
) -> None:
    """Check a backup, and put it into the site's database, on SQLite or PostgreSQL."""
    loaded = site_at(site)
    from bacs.service.exclusion import alone
    from bacs.store import backups, migrating
    from bacs.store.database import connect
    from bacs.store.opening import check_history

    folder = loaded.path.parent
    with closing(connect(loaded.settings.database, folder)) as database, alone(database, loaded):
        with database.read() as connection:
            has_tables = migrating.revision(connection, database)
        if replace and has_tables:
            backups.back_up(database, old := folder / f"before-restore-{wall_clock():%Y%m%dT%H%M%S}.backup")
            say(f"What the database held is in {old}.")
        with progress_bar("Restoring") as progress:
            sums = backups.restore(database, file, folder, replace, progress)
        say(f"Restored and checked {sums['readings'][0]:,} readings and {sums['versions'][0]} versions in {database}.")
        if replace:
            say("Tokens that the database held stand in place of the backup's. Check them with `bacs token list`.")
    check_history(loaded)
