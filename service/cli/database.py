"""Commands that work on the database itself."""

import asyncio

import click

from combandit.service.cli import options


@click.command()
@options.database
def migrate(database: str) -> None:
    """Bring the database's schema up to date. `serve` does this too."""
    from combandit.service.sessions import maintenance

    try:
        click.echo(f"The schema is at version {asyncio.run(maintenance.migrate(database))}.")
    except maintenance.StoreError as error:
        raise click.ClickException(str(error)) from None
