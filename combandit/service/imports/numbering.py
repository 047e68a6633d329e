"""Numbers the equal rows of a sorted file. They are separate events, unless they share an event id."""

import numpy as np
import polars as pl

from combandit.service.sheets.faults import FAULTS_KEPT, Faults
from combandit.service.store.imported_rows import keys_of

_KEY = ("order", "digest")


class Numbering:
    def __init__(self, faults: Faults) -> None:
        self._faults = faults
        self._last = pl.DataFrame(
            schema={"order": pl.Int64, "digest": pl.Int64, "count": pl.Int64, "first": pl.Float64}
        )
        """For the last order so far, how many rows had each digest, and the first one's reward."""

    def numbered(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The next rows, whose digests now all differ. Those that repeat an event id are left out."""
        rows = self._counted(rows)
        last = rows.filter(pl.col("order") == rows["order"][-1])
        earlier = self._last.filter(pl.col("order") == rows["order"][-1])
        self._last = pl.concat([earlier, last.select(*_KEY, count=pl.col("nth") + 1, first="first")]).unique(
            _KEY, keep="last", maintain_order=True
        )
        if "event" in rows.columns:
            is_again = (pl.col("nth") > 0) & pl.col("event").is_not_null()
            self._refuse(rows.filter(is_again, pl.col("first") != pl.col("reward")))
            rows = rows.filter(~is_again)
        keys = keys_of(*(rows[name].to_numpy() for name in (*_KEY, "nth")))
        return rows.drop("nth", "first").with_columns(digest=np.ascontiguousarray(keys["digest"]))

    def _counted(self, rows: pl.DataFrame) -> pl.DataFrame:
        """With `nth`, how many equal rows came before, and the reward of the `first` of them."""
        if pl.concat([self._last["digest"], rows["digest"]]).is_unique().all():
            return rows.with_columns(nth=pl.lit(0, pl.Int64), first="reward")
        return rows.join(self._last, _KEY, "left", maintain_order="left").select(
            *rows.columns,
            nth=pl.col("count").fill_null(0) + pl.int_range(pl.len()).over(_KEY),
            first=pl.col("first").fill_null(pl.col("reward").first().over(_KEY)),
        )

    def _refuse(self, rows: pl.DataFrame) -> None:
        advice = "delete one, or set `event_column` to '' if both count"
        first = rows.sort("line").head(FAULTS_KEPT).select("line", "first").rows()
        self._faults.add_all(
            len(rows),
            [
                (line, f"a row above gives this event id the reward {was:.15g}; {advice}")
                for line, was in first
            ],
        )
