"""`combandit select` and `observe`."""

from __future__ import annotations

import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from combandit.service.cli import files
from combandit.service.cli.remote import given, remote

if TYPE_CHECKING:
    from combandit import Client


def _object(_: click.Context, __: click.Parameter, text: str | None) -> Any:
    try:
        value = None if text is None else json.loads(text, parse_constant=str)
    except ValueError:
        value = text
    if not isinstance(value, dict | None):
        raise click.BadParameter('give a JSON object, such as {"device": "phone"}')
    return value


def _rewards(_: click.Context, __: click.Parameter, pairs: tuple[str, ...]) -> dict[str, float | None]:
    rewards: dict[str, float | None] = {}
    for pair in pairs:
        item, _equals, text = pair.rpartition("=")
        try:
            value = None if text == "null" else float(text)
        except ValueError:
            value = math.nan
        if not item or item in rewards or not math.isfinite(value or 0):
            raise click.BadParameter(f"{pair!r}: give each item once, as ITEM=NUMBER or ITEM=null")
        rewards[item] = value
    return rewards


_NARROWING_OPTIONS = (
    click.option("--context", metavar="JSON", callback=_object, help="Values of the session's features."),
    click.option("--exclude", multiple=True, metavar="ITEM", help="May not be chosen. Repeatable."),
    click.option("--only", multiple=True, metavar="ITEM", help="Nothing else may be chosen. Repeatable."),
    click.option("--where", metavar="JSON", callback=_object, help="Only items whose attributes meet this."),
    click.option(
        "--rule",
        "rules",
        multiple=True,
        metavar="JSON",
        callback=lambda context, option, texts: tuple(_object(context, option, text) for text in texts),
        help="A rule beside the session's. Repeatable.",
    ),
    click.option("--pin", multiple=True, metavar="ITEM", help="Must be chosen. Repeatable."),
    click.option("--source", metavar="NODE", help="For a path: where it starts."),
    click.option("--target", metavar="NODE", help="For a path: where it ends."),
)


def narrowing_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_NARROWING_OPTIONS):
        command = option(command)
    return command


@click.command()
@click.argument("session")
@click.argument("path", metavar="[RECIPIENTS.csv]", type=files.FILE, required=False)
@click.option("--unit", help="The visitor, who keeps one decision while it is open.")
@narrowing_options
@click.option("--candidates", metavar="JSON", callback=_object, help="Your own score for each item on offer.")
@click.option(
    "--baseline", multiple=True, metavar="ITEM", help="What the holdout gets, in order. Repeatable."
)
@click.option("--resamples", type=int, help="Record each item's probability, from this many more draws.")
@click.option("--unit-column", metavar="NAME", help="Usually unit, recipient, email, visitor or user.")
@click.option("--raw", is_flag=True, help="Put no apostrophe before cells that a spreadsheet would run.")
@files.output
@files.text_columns
@files.decimal
@files.encoding
@remote
def select(
    client: Client, session: str, path: Path | None, output: Path | None, raw: bool, **options: Any
) -> None:
    """Choose one action, or one for each row of a CSV file.

    One choice is printed as JSON. For a file, columns named as the session's features are the context, and
    the choices are written as CSV. Recipients whose decision is still open, or `sticky`, get it again.
    """
    reading = {name: options.pop(name) for name in ("encoding", "unit_column", "decimal", "text_columns")}
    request: dict[str, Any] = {"session": session, **given(options)}
    if path is None:
        if reading["unit_column"] or reading["text_columns"] or output or raw:
            raise click.UsageError(
                "--unit-column, --text-column, --output and --raw go with a file of recipients"
            )
        files.print_json(client.select(**request))
    elif "unit" in request:
        raise click.UsageError("give a file of recipients or --unit, not both")
    else:
        from combandit.service.cli.recipients import choose_for_each, read_requests

        choose_for_each(client, read_requests(client, request, path, **reading), output, raw)


@click.command()
@click.argument("name", metavar="DECISION")
@click.argument("rewards", metavar="[ITEM=REWARD]...", nargs=-1, callback=_rewards)
@click.option("--unit", help="Report for this unit's latest decision, with the session in place of DECISION.")
@click.option("--reward", type=float, help="The one reward, where `rewards.per` is `action`.")
@click.option("--close", is_flag=True, help="Close the decision, giving unreported items the default.")
@click.option("--replace", is_flag=True, help="Replace what was reported for these items before.")
@remote
def observe(
    client: Client, name: str, rewards: dict[str, float | None], unit: str | None, **flags: Any
) -> None:
    """Report rewards for one decision. For many, use `import`."""
    address: dict[str, Any] = {"decision": name} if unit is None else {"session": name, "unit": unit}
    if (reward := flags.pop("reward")) is not None:
        if not math.isfinite(reward):
            raise click.BadParameter("give a finite number", param_hint="--reward")
        flags["reward"] = reward
    files.print_json(client.observe(**address, rewards=rewards, **flags))
