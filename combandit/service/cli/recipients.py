"""Bulk choices: from a CSV file of recipients to a CSV file of what each one gets."""

import csv
import io
import json
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, NamedTuple

import click

from combandit import Client, CombanditError, Selection
from combandit.service.cli import files
from combandit.service.cli.remote import ROWS_SHOWN, tell_rows
from combandit.service.domain.bad_files import BadFile
from combandit.service.messages.imports import DecimalMark
from combandit.service.sheets import cells
from combandit.service.sheets.contexts import UNIT_NAMES, ContextReader, unit_names
from combandit.service.sheets.lines import decoded
from combandit.service.sheets.sheet import Sheet, check_not_total

BATCH = 2_000


class Recipients(NamedTuple):
    requests: Iterator[tuple[int, dict[str, Any]]]
    """Each recipient's line in the file, and their select."""
    size: int
    unit_title: str
    slots: list[str] | None


def read_requests(
    client: Client,
    shared: dict[str, Any],
    path: Path,
    encoding: str,
    unit_column: str | None,
    decimal: DecimalMark | None,
    text_columns: Collection[str] = (),
) -> Recipients:
    """Check the whole file, before any choice is made. `shared` holds the fields of every select."""
    with path.open("rb") as file:
        document = client.session(shared["session"], items=False)
        features = document.features
        sheet = Sheet(decoded(file, encoding), [unit_column or "unit", *UNIT_NAMES, *features], decimal)
        place = sheet.required("unit_column", unit_column, unit_names(sheet, features))
        contexts = ContextReader(sheet, features, {}, text_columns)
        # The rows wait on disk, however many there are.
        checked = click.get_current_context().with_resource(TemporaryFile("w+"))  # noqa: SIM115
        size = 0
        for row in sheet.rows():
            try:
                if not 0 < len(unit := sheet.identifier(row, place)) <= 256:
                    raise ValueError("a unit needs 1 to 256 characters")
                check_not_total(unit)
                print(json.dumps([row.line, unit, contexts.read(row.cells)]), file=checked)
                size += 1
            except ValueError as error:
                sheet.faults.add(row.line, error)
    sheet.faults.refuse_any()
    contexts.check()
    if not size:
        raise BadFile("the file has a header and no rows")
    common = shared.get("context", {})
    for name in contexts.missing:
        if name not in common:
            click.echo(f"Note: no column holds the feature {name!r}.", err=True)
    checked.seek(0)
    requests = (
        (line, shared | {"unit": unit, "context": common | (contexts.normalized(context) or {})})
        for line, unit, context in map(json.loads, checked)
    )
    return Recipients(requests, size, sheet.header[place], document.actions.slots)


def choose_for_each(client: Client, recipients: Recipients, output: Path | None, raw: bool) -> None:
    slots, escape = recipients.slots, str if raw else cells.as_text
    faults: list[dict[str, Any]] = []
    chosen = reused = widest = 0
    with files.writing(output) as file, TemporaryFile("w+") as rows:
        for line, unit, answer in _answers(client, recipients):
            if isinstance(answer, CombanditError):
                if len(faults) < ROWS_SHOWN:
                    faults.append({"line": line, "detail": answer.detail})
                continue
            by_slot = dict(zip(answer.slots or (), answer.items, strict=False))
            items = [by_slot.get(slot, "") for slot in slots] if slots else answer.items
            print(json.dumps([unit, answer.decision, json.dumps(answer.holdout), *items]), file=rows)
            chosen, reused, widest = chosen + 1, reused + answer.reused, max(widest, len(items))
        # Only now is it known how many columns the largest action needs.
        header = [recipients.unit_title, "decision", "holdout", *(slots or _numbered(widest))]
        rows.seek(0)
        text = io.TextIOWrapper(file, "utf-8" if raw or output is None else "utf-8-sig", newline="")
        writer = csv.writer(text, lineterminator="\r\n" if output else "\n")
        writer.writerow(map(escape, header))
        writer.writerows(
            [*map(escape, row), *[""] * (len(header) - len(row))] for row in map(json.loads, rows)
        )
        text.detach()
    tell_rows(faults)
    if chosen < recipients.size:
        raise click.ClickException(f"{recipients.size - chosen:,} of {recipients.size:,} rows got no choice")
    click.echo(
        f"Chose for {chosen:,} recipients" + f"; {reused:,} kept an earlier decision" * bool(reused) + ".",
        err=True,
    )


def _numbered(count: int) -> Iterable[str]:
    return (f"item_{position + 1}" for position in range(count))


def _answers(client: Client, recipients: Recipients) -> Iterator[tuple[int, str, Selection | CombanditError]]:
    with files.progress("choosing", recipients.size, " recipients") as bar:
        while batch := list(islice(recipients.requests, BATCH)):
            answers = client.select_batch([request for _, request in batch])
            for (line, request), answer in zip(batch, answers, strict=True):
                yield line, request["unit"], answer
            bar.update(len(batch))
