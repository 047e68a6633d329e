"""Columns that Polars reads hold just what the row-by-row readers give."""

import io
import random
from datetime import UTC
from functools import partial
from zoneinfo import ZoneInfo

import polars as pl
import pytest

from combandit.service.sheets import blocks, cells, values
from combandit.service.sheets.sheet import Sheet

PLAIN = ["a", "b c", "é", "1.5", "", '"q"', '""', '"x,y;z"', '"say ""hi"""', "#", "it's", "null", "id", "\\"]
ODD = [
    " a",
    "a ",
    '" a"',
    ' "a"',
    "'=1",
    "a;'-1",
    '"1\n2,3,4\n5"',
    'a"b',
    "\xa0a",
    "\ufeffid",
    "\x1ca",
    '"""a"',
]


def lines_of(rng, separator):
    for _ in range(400):
        width = rng.choices([3, 2, 4, 0], [20, 1, 1, 1])[0]
        row = [rng.choice(PLAIN if rng.random() < 0.9 else ODD) for _ in range(width)]
        row = rng.choices([row, [*row, "", ""], ["id", "b", "c"], ["", "", ""], ["```"]], [30, 2, 1, 1, 1])[0]
        yield separator.join(row)


@pytest.mark.parametrize(("separator", "end"), [(",", "\n"), (";", "\r\n"), ("\t", "\r"), ("|", "\n")])
def test_blocks_hold_the_rows_and_faults_of_a_sheet(separator, end, monkeypatch):
    monkeypatch.setattr(blocks, "MOST_LINES", 50)
    monkeypatch.setattr(blocks, "_LINES_AT_ONCE", 5)
    rng = random.Random(separator)
    text = end.join(["Title", separator.join(["id", "b", "c"]), *lines_of(rng, separator)])
    by_row, by_block = (Sheet(io.StringIO(text, newline=""), ["id", "b", "c"]) for _ in range(2))
    expected = [(row.line, *row.cells[:3], by_row.identifier(row, 0, {" a"})) for row in by_row.rows()]
    assert pl.concat(blocks.blocks(by_block, {0: {" a"}})).rows() == expected
    assert len(expected) > 250
    assert by_block.faults.first == by_row.faults.first != []


def outcomes(read, texts):
    for text in texts:
        try:
            yield read(text), None
        except ValueError as error:
            yield None, str(error)


@pytest.mark.parametrize("decimal", [None, ".", ","])
def test_a_column_of_numbers_is_read_as_its_cells_are(decimal):
    wholes, fractions = (
        ["0", "-7", "12", "007", "1234", "1.234", "1,234", "9" * 14, "9" * 16, "", "x"],
        "0 25 125 1234",
    )
    texts = [
        whole + end
        for whole in wholes
        for mark in ".,"
        for end in ["", *(mark + f for f in fractions.split())]
    ]
    read = partial(cells.number, decimal=decimal)
    assert list(zip(*values.numbers(pl.Series(texts), read, decimal), strict=True)) == list(
        outcomes(read, texts)
    )


@pytest.mark.parametrize("zone", [UTC, ZoneInfo("Europe/Paris"), ZoneInfo("America/St_Johns")], ids=str)
def test_a_column_of_times_is_read_as_its_cells_are(zone):
    # The clocks changed on these days, and in St. John's at one minute past midnight.
    days = ["2025-03-30", "2025-10-26", "2006-04-02", "2006-10-29", "1969-12-31", "2025-02-30"]
    clocks = [
        "00:00:00",
        "00:30:07",
        "01:00:00",
        "02:30:00",
        "23:59:59.999",
        "03:04:05.1234567",
        "25:00:00",
        "10:15",
    ]
    ends = ["", "Z", "+05:45", " -0700", " UTC", " +0100 CET", ",5", " x"]
    texts = [f"{day}{gap}{clock}{end}" for day in days for gap in "T " for clock in clocks for end in ends]
    texts += [
        *days,
        "1700000040",
        "1700000000.25",
        "1700000000123",
        "1700000000123456789",
        "202501311200",
        "7",
    ]
    column, expected = (
        values.TimeColumn(cells.Times(zone, None)),
        list(outcomes(cells.Times(zone, None).read, texts)),
    )
    starts, faults = column.starts(pl.Series(texts))
    spans = zip(starts, column.ends(pl.Series(texts)), strict=True)
    assert [(None if fault else span, fault) for span, fault in zip(spans, faults, strict=True)] == expected
