"""What is kept about a session besides its document."""

from dataclasses import dataclass

from pydantic import BaseModel, Field

from combandit.service.domain.features import Features
from combandit.service.domain.items import Items
from combandit.service.domain.quota import QuotaRecord
from combandit.service.domain.session import SessionDocument


@dataclass(slots=True)
class SessionState:
    """The counters that every commit rewrites. Locking them orders all writes to one session."""

    key: str
    id: str | None
    created: float
    revision: int = 0
    """Counts changes to the definition."""
    version: int = 0
    """Counts commits. It numbers the journal, from which replicas fetch what they lack."""
    starts: int = 0
    """Counts the generators handed out, so that no two processes draw alike."""
    epoch: float = 0.0
    """The age, in half-lives, at which the `statistics` of schema 2 had weight 1."""
    rounds: int = 0
    decisions: int = 0
    open_decisions: int = 0
    late_decisions: int = 0
    last_decision: float | None = None
    last_reward: float | None = None


class Layout(BaseModel):
    """The features and slots that a decision was made under, which fix where its rewards are added."""

    features: Features
    slots: list[str] | None

    def names_of(self, slots: list[int] | None) -> list[str] | None:
        return [*map(self.slots.__getitem__, slots)] if self.slots and slots else None


class Definition(BaseModel):
    """A session's document and what must be remembered of its earlier forms."""

    document: SessionDocument
    first_digest: str
    """Of the document as it was created."""
    largest: int
    """m, the size of the largest action."""
    salt: str
    experiment: int = 0
    """Counts changes to the holdout: each starts a new comparison."""
    longest_window: float
    layouts: list[Layout]
    changed_at: float
    age_at_change: float = 0.0
    number: int = 1
    """Of this revision in the session's history."""
    items_listed: bool = False
    """Whether the session was created with `items`. If not, they are its model's binary variables."""
    empty_columns: list[str] = []
    """Attributes that a file of items left empty for a new item, perhaps to say "as above"."""
    quota_records: dict[str, QuotaRecord] = {}
    """Of each quota that the session has had, by its identity."""
    first_revision: int = 0
    """The state's `revision` when the session came into this database."""
    is_in_parts: bool = Field(default=True, exclude=True)
    """False while the store has the document whole, as schema 2 wrote it."""

    def with_items(self, items: Items) -> "Definition":
        return self.model_copy(update={"document": self.document.with_items(items)})

    @property
    def comparison(self) -> int | None:
        """The `experiment` that new decisions count in. While both arms get the baseline, there is none."""
        return self.experiment if self.document.holdout and self.document.mode != "baseline" else None

    @property
    def reach(self) -> float:
        """How many seconds old a decision may be and still be given to its unit again."""
        return max(self.longest_window, self.document.sticky or 0)

    def age(self, instant: float) -> float:
        """The session's age in half-lives. It stands still while there is none, or the session is frozen."""
        half_life = None if self.document.mode == "frozen" else self.document.half_life
        return self.age_at_change + (0.0 if half_life is None else (instant - self.changed_at) / half_life)
