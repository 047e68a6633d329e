"""Commands that create, change, read and delete sessions."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from combandit.service.cli import files
from combandit.service.cli.remote import given, remote
from combandit.service.cli.transfer import read_instant
from combandit.service.cli.what_if import described

if TYPE_CHECKING:
    from combandit import Client
    from combandit.service.messages.reports import EffectsReport, ItemStatistics, LiftReport


_ITEM_FILE_OPTIONS = (
    click.option("--id-column", metavar="NAME", help="Usually id, item_id, item or sku."),
    files.text_columns,
    click.option(
        "--list-column",
        "list_columns",
        multiple=True,
        nargs=2,
        metavar="NAME SEPARATOR",
        callback=lambda _context, _option, pairs: dict(pairs) or None,
        help="Read it as a list, such as --list-column tags '|'. Repeatable.",
    ),
    click.option("--retype", multiple=True, metavar="NAME", help="Let this attribute change its type."),
    click.option(
        "--allow-empty",
        multiple=True,
        metavar="NAME",
        help="An empty cell here means that no rule on it applies.",
    ),
    click.option("--allow-new-ids", is_flag=True, help="Add ids even if they resemble known ones."),
    files.decimal,
    files.encoding,
)


def _item_file_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_ITEM_FILE_OPTIONS):
        command = option(command)
    return command


def _items_file(path: Path, encoding: str, **options: Any) -> dict[str, Any]:
    from combandit.service.sheets.lines import decoded

    with path.open("rb") as file:
        return {"csv": "".join(decoded(file, encoding)), **given(options)}


def warn_of_unusable(unusable: list[str]) -> None:
    if unusable:
        some = ", ".join(map(repr, unusable[:10])) + ", …" * (len(unusable) > 10)
        click.echo(f"Note: no allowed action can hold {some}.")


@click.command()
@click.argument("path", metavar="SESSION.json", type=files.FILE)
@click.option("--items", metavar="FILE.csv", type=files.FILE, help="An item a row, an attribute a column.")
@click.option("--id", "name", help="In place of the document's id.")
@_item_file_options
@remote
def create(client: Client, path: Path, items: Path | None, name: str | None, **options: Any) -> None:
    """Create a session from its document. Doing so again is harmless."""
    document = files.read_json(path)
    if name is not None:
        document["id"] = name
    if items is None:
        made = client.create(document)
    else:
        made = client.create_from_csv(document, **_items_file(items, **options))
    click.echo(f"Session {made.id!r} is ready, with {made.item_count:,} items.")
    warn_of_unusable(made.unusable)


@click.command()
@click.argument("session")
@click.argument("path", metavar="FILE.csv", type=files.FILE)
@_item_file_options
@remote
def items(client: Client, session: str, path: Path, **options: Any) -> None:
    """Add or change the items that a CSV file lists.

    Other items stay, and so do attributes whose cell is empty. A `retired` column takes items out of play and
    brings them back.
    """
    answer = client.change_items_from_csv(session, **_items_file(path, **options))
    click.echo(f"Added {answer.added:,} and updated {answer.changed:,}.")
    warn_of_unusable(answer.unusable)


@click.command()
@click.argument("session")
@click.argument("path", metavar="CHANGE.json", type=files.FILE)
@remote
def change(client: Client, session: str, path: Path) -> None:
    """Replace the rules, the policy or other fields of a session's document."""
    changed = client.change(session, files.read_json(path))
    click.echo(f"Changed {session!r}.")
    warn_of_unusable(changed.unusable)


@click.command("mode")
@click.argument("session")
@click.argument("mode", type=click.Choice(["learn", "frozen", "baseline"]))
@remote
def change_mode(client: Client, session: str, mode: str) -> None:
    """Learn, serve the best action and learn nothing, or serve the holdout's baseline."""
    client.change(session, mode=mode)
    click.echo(f"The mode of {session!r} is now {mode}.")


@click.command("sessions")
@remote
def list_sessions(client: Client) -> None:
    """List the sessions."""
    fields = ("id", "decisions", "open_decisions", "last_decision_at")
    files.print_table(fields, ([getattr(each, field) for field in fields] for each in client.sessions()))


@click.command()
@click.argument("session")
@click.confirmation_option(prompt="Delete the session, with its log and all that it learned?")
@remote
def delete(client: Client, session: str) -> None:
    """Delete a session."""
    client.delete(session)
    click.echo(f"Deleted {session!r}.")


@click.command()
@click.argument("session")
@click.option("--top", type=click.IntRange(1), default=20, show_default=True, help="How many items to show.")
@click.option("--since", metavar="TIME", callback=read_instant, help="The lift of visits from then on (UTC).")
@click.option("--until", metavar="TIME", callback=read_instant, help="The lift of visits before then.")
@files.as_json
@remote
def report(
    client: Client, session: str, top: int, since: str | None, until: str | None, as_json: bool
) -> None:
    """Show what a session has learned, and its lift over the holdout."""
    state = client.session(session, items=False)
    order = "worth" if state.value else "mean"
    best, lift = client.best(session), None
    if state.holdout or since or until:
        lift = client.lift(session, since=since, until=until)
    effects = client.effects(session) if state.rewards.per == "action" else None
    if as_json:
        listed = client.items(session, order=order)
        files.print_json({"session": state, "items": listed, "best": best, "lift": lift, "effects": effects})
        return
    # One reward for an action is an observation of each of its items, so their sum would say nothing.
    observations = (
        "" if effects else f", {client.item_page(session, order=order, limit=1).observations:,} observations"
    )
    click.echo(
        f"{state.decisions:,} decisions ({state.open_decisions:,} open, {state.late_decisions:,} "
        f"with late rewards){observations}\n"
    )
    if effects:
        _print_effects(effects, top, state.goal)
    else:
        columns = ("item", "observations", "mean", "95% from", "to")
        listed = client.items(session, order=order, limit=top)
        rows = [_item_row(item, valued=bool(state.value)) for item in listed]
        files.print_table((*columns, state.value, "worth") if state.value else columns, rows)
    click.echo(f"\nBest action: {described(best)}")
    if best.informed and best.left_to_gain is not None:
        click.echo(f"Left to gain: at most {best.left_to_gain:,.4g} a decision")
    if lift:
        for notice in lift.notices:
            click.echo(notice.detail)
        click.echo(_lift(lift))


def _print_effects(report: EffectsReport, top: int, goal: str) -> None:
    items = sorted(report.items, key=lambda item: item.effect, reverse=goal == "maximize")[:top]
    files.print_table(("item", "effect", "95% from", "to"), ([i.id, i.effect, *i.interval] for i in items))
    if report.pairs:
        click.echo()
        pairs = ([" + ".join(pair.items), pair.effect, *pair.interval] for pair in report.pairs)
        files.print_table(("pair", "effect", "95% from", "to"), pairs)
    click.echo()
    actions = ([", ".join(a.items), a.value, *a.interval, f"{a.chance_of_best:.0%}"] for a in report.actions)
    files.print_table(("action", "value", "95% from", "to", "chance of best"), actions)


def _item_row(item: ItemStatistics, *, valued: bool) -> list[object]:
    name = item.id + " (retired)" * item.retired
    return [
        name,
        item.observations,
        item.mean,
        *(item.interval or (None, None)),
        *[item.value, item.worth] * valued,
    ]


def _lift(report: LiftReport) -> str:
    policy, holdout = report.policy, report.holdout
    units = f"{policy.units:,} units against {holdout.units:,} held out"
    if report.interval is None:
        return f"Lift: too early to tell ({units})"
    low, high = report.interval
    if report.relative_interval:
        least, most = report.relative_interval
        units = f"{report.relative:+.1%}, from {least:+.1%} to {most:+.1%}; {units}"
    return f"Lift: {report.lift:+.4g} per unit, 95% interval {low:+.4g} to {high:+.4g} ({units})"
