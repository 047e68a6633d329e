"""A file's rows wait on disk, so that memory does not grow with the file. Run all of this in a thread."""

import io
from collections.abc import Iterator
from contextlib import ExitStack
from tempfile import SpooledTemporaryFile

import polars as pl

RUN = 2**17
"""Rows that are sorted in memory."""
BLOCK = 2**12
CHUNK = 2**15
"""Rows that are checked, or searched for, together."""
_RUN_BYTES = 2**25


class Spool:
    """A list of frames in a temporary file."""

    def __init__(self, files: ExitStack) -> None:
        self._file = files.enter_context(SpooledTemporaryFile(2**20))  # noqa: SIM115
        self._ends = [0]

    def append(self, frame: pl.DataFrame) -> None:
        buffer = io.BytesIO()
        frame.write_ipc_stream(buffer)
        self._file.seek(self._ends[-1])
        self._ends.append(self._ends[-1] + self._file.write(buffer.getbuffer()))

    def __len__(self) -> int:
        return len(self._ends) - 1

    def __getitem__(self, place: int) -> pl.DataFrame:
        self._file.seek(self._ends[place])
        return pl.read_ipc_stream(self._file.read(self._ends[place + 1] - self._ends[place]))


class Sorter:
    """An external merge sort by `order`, and then by `line`."""

    def __init__(self, files: ExitStack) -> None:
        self._blocks = Spool(files)
        self._firsts: list[tuple[int, int, int]] = []
        """The order and line of each block's first row, and the block's place."""
        self._waiting: list[pl.DataFrame] = []

    def add(self, rows: pl.DataFrame) -> int:
        """Gives the number of rows."""
        self._waiting += [rows] if len(rows) else []
        size = sum(each.estimated_size() for each in self._waiting)
        if sum(map(len, self._waiting)) >= RUN or size >= _RUN_BYTES:
            self._end_run()
        return len(rows)

    def _end_run(self) -> None:
        for block in _sorted(self._waiting).iter_slices(BLOCK) if self._waiting else ():
            self._firsts.append((block.item(0, "order"), block.item(0, "line"), len(self._blocks)))
            self._blocks.append(block)
        self._waiting = []

    def chunks(self) -> Iterator[pl.DataFrame]:
        """Blocks are read in the order of their first rows. What comes before the next one's is complete."""
        self._end_run()
        firsts, held, step = sorted(self._firsts), [], max(CHUNK // BLOCK, 1)
        for start in range(0, len(firsts), step):
            held += [self._blocks[place] for *_, place in firsts[start : start + step]]
            if start + step < len(firsts):
                order, line, _ = firsts[start + step]
                is_due = (pl.col("order") < order) | (pl.col("order") == order) & (pl.col("line") < line)
                rows = pl.concat(held)
                due, held = [rows.filter(is_due)], [rows.filter(~is_due)]
            else:
                due = held
            yield from _sorted(due).iter_slices(CHUNK)


def _sorted(frames: list[pl.DataFrame]) -> pl.DataFrame:
    rows = pl.concat(frames, rechunk=True)
    orders = rows["order"].to_numpy()
    return rows if (orders[1:] > orders[:-1]).all() else rows.sort("order", "line")
