"""Tokens for the API."""

from typing import Annotated

import typer

from bacs.cli.terminal import SiteOption, print_table, say, store_at
from bacs.site.roles import Role
from bacs.site.times import format_time, wall_clock

app = typer.Typer(no_args_is_help=True, help="Create, list and revoke API tokens.")

Name = Annotated[str, typer.Argument(help="Who or what uses the token.")]


@app.command()
def create(name: Name, role: Annotated[Role, typer.Option()] = Role.VIEWER, site: SiteOption = None) -> None:
    """Print a new token. Only its hash is stored, so it cannot be shown again."""
    from bacs.store import tokens

    with store_at(site) as store:
        print(tokens.create(store, name, role, wall_clock()))


@app.command("list")
def list_tokens(site: SiteOption = None) -> None:
    """List the tokens' names and roles."""
    from bacs.store import tokens

    with store_at(site) as store:
        rows = [[token.name, token.role, format_time(token.created)] for token in tokens.every(store)]
    print_table(["name", "role", "created"], rows)


@app.command()
def revoke(name: Name, site: SiteOption = None) -> None:
    """Revoke a token. A running service refuses it from the next request on."""
    from bacs.store import tokens

    with store_at(site) as store:
        tokens.revoke(store, name)
    say(f"Revoked {name}.")
