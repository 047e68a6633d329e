"""A file's rows wait on disk, so that memory does not grow with the file. Run all of this in a thread."""

import io
from collections.abc import Iterator
from contextlib import ExitStack
from tempfile import SpooledTemporaryFile

import polars as pl

RUN = 2**17
"""Rows that are sorted in memory."""
BLOCK = 2**12
_MOST_BYTES = 2**25
"""Of a run, and of a chunk."""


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

    @property
    def size(self) -> int:
        """In bytes."""
        return self._ends[-1]

    def __getitem__(self, place: int) -> pl.DataFrame:
        self._file.seek(self._ends[place])
        return pl.read_ipc_stream(self._file.read(self._ends[place + 1] - self._ends[place]))


class Sorter:
    """An external merge sort by one column, and then by `line`."""

    def __init__(self, files: ExitStack, column: str) -> None:
        self._blocks, self._column = Spool(files), column
        self._firsts: list[tuple[int, int, int]] = []
        """That column and the line of each block's first row, and the block's place."""
        self._waiting: list[pl.DataFrame] = []

    def add(self, rows: pl.DataFrame) -> int:
        """Gives the number of rows."""
        self._waiting += [rows] if len(rows) else []
        size = sum(each.estimated_size() for each in self._waiting)
        if sum(map(len, self._waiting)) >= RUN or size >= _MOST_BYTES:
            self._end_run()
        return len(rows)

    def _end_run(self) -> None:
        for block in self._sorted(self._waiting).iter_slices(BLOCK) if self._waiting else ():
            self._firsts.append((block.item(0, self._column), block.item(0, "line"), len(self._blocks)))
            self._blocks.append(block)
        self._waiting = []

    def chunks(self, most_rows: int) -> Iterator[pl.DataFrame]:
        """Blocks are read in the order of their first rows. What comes before the next one's is complete."""
        self._end_run()
        firsts, held, value = sorted(self._firsts), [], pl.col(self._column)
        step = max(min(most_rows // BLOCK, len(firsts) * _MOST_BYTES // (self._blocks.size + 1)), 1)
        for start in range(0, len(firsts), step):
            held += [self._blocks[place] for *_, place in firsts[start : start + step]]
            if start + step < len(firsts):
                first, line, _ = firsts[start + step]
                is_due = (value < first) | (value == first) & (pl.col("line") < line)
                rows = pl.concat(held)
                due, held = [rows.filter(is_due)], [rows.filter(~is_due)]
            else:
                due = held
            yield from self._sorted(due).iter_slices(most_rows)

    def _sorted(self, frames: list[pl.DataFrame]) -> pl.DataFrame:
        rows = pl.concat(frames, rechunk=True)
        values = rows[self._column].to_numpy()
        return rows if (values[1:] > values[:-1]).all() else rows.sort(self._column, "line")
