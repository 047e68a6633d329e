"""What is asked and answered about imports."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from combandit.service.domain.bad_files import RowFault
from combandit.service.messages.fields import Record
from combandit.solvers.fields import LARGEST_NUMBER, Document

Name = Annotated[str, Field(max_length=256)]
DecimalMark = Literal[".", ","]
Kind = Literal["history", "rewards"]
State = Literal["checking", "checked", "duplicate", "applying", "done", "undoing", "undone"]


class ImportOptions(Document):
    """A column that is not named is found by its usual names. An empty name says that there is none."""

    name: Name = ""
    """What to call the file in the list of imports."""
    dry_run: bool = False
    """Check the file and count, but change nothing."""
    history: bool = False
    """Take the rows as history. Needed for a file that names units or decisions, or may do so."""
    item_column: Name | None = None
    """Where a reward is for a whole action, history lists all its items here, as `a|b` or in JSON."""
    reward_column: Name | None = None
    reward: Annotated[float, Field(ge=-LARGEST_NUMBER, le=LARGEST_NUMBER)] | None = None
    """The reward of every row, for a file that lists only events such as clicks."""
    decision_column: Name | None = None
    unit_column: Name | None = None
    time_column: Name | None = None
    event_column: Name | None = None
    """Ids that tell a repeated row from a new one."""
    slot_column: Name | None = None
    """For history: slot names, or positions that count from 1."""
    context_column: list[Name] = Field(default_factory=list)
    """For history: `FEATURE=COLUMN`, where a column is not named as its feature."""
    text_columns: Annotated[list[Name], Field(max_length=100)] = Field(default_factory=list)
    """For history: columns of categories to take letter for letter, where `7.0` is not 7 and `t` not true."""
    label: Name = ""
    """Rows never count as repeats of rows imported under another label."""
    cumulative: bool = False
    """The file repeats earlier files, so a reward that was seen before is old, even without a time or id."""
    skip_bad_rows: bool = False
    """Import the good rows of a file that has bad ones."""
    encoding: Name = "utf-8-sig"
    decimal: DecimalMark | None = None
    """The decimal mark, where the file leaves it in doubt."""
    time_format: Name | None = None
    """A `strptime` format such as `%d/%m/%Y %H:%M`, for times that are not ISO 8601 or Unix time."""
    timezone: Name | None = None
    """The zone of times without an offset, such as `Europe/Paris`. UTC by default."""


class ImportView(Record):
    """One file. Its rows are `imported`, `repeated`, `blank`, `refused` or still `pending`."""

    id: int | None
    """`null` where nothing was stored. A file that is sent again keeps the id of its first import."""
    name: str
    label: str
    kind: Kind
    state: State
    """`checked` ends a dry run. An import that stays `applying` was cut short: send its file again."""
    created_at: datetime
    rows: int
    imported: int
    repeated: int
    """Rows that were known already."""
    blank: int
    """Rows without a reward."""
    refused: int
    pending: int
    reward: float
    """The total of the imported rows."""
    handed_over: int
    """Rows that its undo left in place, because another import holds them too. They now count there."""
    expired: int
    """Rewards that its undo left learned, because their decisions had left the log."""


class ImportResult(ImportView):
    """What an import did, or in a dry run would do."""

    columns: dict[str, str]
    """Which column was read as what."""
    notes: list[str]
    """What had to be assumed."""
    errors: list[RowFault]
    """The first of the refused rows."""


class ImportPage(Record):
    """A page of imports."""

    imports: list[ImportView]
    """Newest first."""
    next: str | None
    """The `cursor` of the next page."""
