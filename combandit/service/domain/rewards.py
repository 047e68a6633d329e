"""What a session's rewards look like, and what silence means."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from combandit.solvers.fields import Document, Number

SMALLEST_SCALE = 1e-15
YEAR = 365 * 86_400
Seconds = Annotated[float, Field(strict=True, allow_inf_nan=False, ge=0.001, le=10 * YEAR)]
Combine = Literal["first", "sum", "max"]
Per = Literal["item", "action"]


class RewardSettings(Document):
    """The kind of reward that each item or each action gives, and how long it is waited for."""

    per: Per = "item"
    """With `action`, a decision has one reward in all, and the other fields describe that number."""
    kind: Literal["binary", "bounded", "real"] = "binary"
    low: Number | None = None
    """The smallest `bounded` reward."""
    high: Number | None = None
    """The largest `bounded` reward."""
    sigma: Annotated[Number, Field(ge=SMALLEST_SCALE)] | None = None
    """The noise's scale: half the range by default, and estimated for `real` rewards."""
    window: Seconds = 600
    """Seconds until a decision closes by itself."""
    default: Number | None = None
    """What an unreported item is learned as; `null` learns nothing from silence. It is 0 when maximizing
    `binary` rewards, `null` when minimizing, and must be stated otherwise."""
    combine: Combine = "first"
    """What several values for one item of one decision come to. Under `sum`, the range binds the total."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.kind != "bounded" and (self.low is not None or self.high is not None):
            raise ValueError('`low` and `high` go with `kind: "bounded"` only')
        if self.kind == "bounded" and (
            self.low is None or self.high is None or self.high - self.low < SMALLEST_SCALE
        ):
            raise ValueError("`bounded` rewards need `low`, and a `high` at least 1e-15 above it")
        if self.kind == "binary" and self.combine == "sum":
            raise ValueError('`binary` rewards cannot be summed; use `combine: "max"` or another `kind`')
        if self.default is not None and not self.admits(self.default):
            raise ValueError(f"`default` must be {self.allowed}")
        return self

    @property
    def range(self) -> tuple[float, float] | None:
        """The smallest and largest reward, or None for `real` rewards."""
        if self.kind == "binary":
            return 0.0, 1.0
        return None if self.low is None or self.high is None else (self.low, self.high)

    @property
    def allowed(self) -> str:
        """What `admits` accepts, in words."""
        return "0 or 1" if self.kind == "binary" else f"between {self.low} and {self.high}"

    def admits(self, reward: float) -> bool:
        if self.kind == "binary":
            return reward in (0, 1)
        return self.low is None or self.high is None or self.low <= reward <= self.high
