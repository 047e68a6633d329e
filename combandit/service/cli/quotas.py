"""`combandit quotas`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from combandit.service.cli import files
from combandit.service.cli.remote import remote

if TYPE_CHECKING:
    from combandit import Client
    from combandit.service.messages.quotas import QuotaUse


@click.command()
@click.argument("session")
@click.option(
    "--top",
    type=click.IntRange(0, 1_000),
    default=10,
    show_default=True,
    help="How many values to show of a quota that has `per`.",
)
@files.as_json
@remote
def quotas(client: Client, session: str, top: int, as_json: bool) -> None:
    """Show each quota's use, pace and price."""
    answer = client.quotas(session, limit=top)
    if as_json:
        files.print_json(answer)
        return
    if not answer.quotas:
        click.echo(f"Session {session!r} has no quotas.")
        return
    rows = []
    for quota in answer.quotas:
        rows.append(_row(quota.name + " (per unit)" * quota.per_unit, quota))
        rows += [_row(f"  {group.value}", group) for group in quota.groups]
    files.print_table(("quota", "state", "used", "max", "share", "pace", "price"), rows)


def _row(name: str, use: QuotaUse) -> list[object]:
    return [name, use.state, use.used, use.max, use.share, use.pace, use.price]
