"""A file as a table of text, kept on disk in batches so that it can be gone through more than once."""

import weakref
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from tempfile import TemporaryFile

import polars as pl

from penchant.errors import Invalid, shown

BATCH = 50_000
LINE = "line"


class Spool:
    """Its file has no name, so none of the data is left behind if the process is killed."""

    def __init__(self) -> None:
        self._file, self._ends, self.rows = TemporaryFile(), [0], 0  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def append(self, frame: pl.DataFrame) -> None:
        if len(frame):
            self._file.seek(self._ends[-1])
            self._file.write(frame.write_ipc(None, compression="lz4").getbuffer())
            self._file.flush()
            self._ends.append(self._file.tell())
            self.rows += len(frame)

    def __iter__(self) -> Iterator[pl.DataFrame]:
        for start, end in pairwise(self._ends):
            self._file.seek(start)
            yield pl.read_ipc(self._file.read(end - start))


@dataclass
class Table:
    """A batch has a `line` column, and one of text for each place in the header, named by its number."""

    name: str
    header: list[str] = field(default_factory=list)
    spool: Spool = field(default_factory=Spool)
    unit: str = "line"
    delimiter: str | None = None  # set for CSV and its kin
    is_sheet: bool = False  # whose numbers and text are told apart cell by cell
    exact: set[int] = field(default_factory=set)  # places that hold real text, not numbers spelled out
    nested: set[int] = field(default_factory=set)  # places that hold a list or an object

    @property
    def is_by_hand(self) -> bool:
        """Whether people type into this format, so that its cells are tidied and may be guarded."""
        return self.is_sheet or self.delimiter is not None

    def add(self, lines: Sequence[int], columns: Iterable[Sequence[str | None] | pl.Series]) -> None:
        text = [pl.Series(str(place), column, pl.String) for place, column in enumerate(columns)]
        self.spool.append(pl.DataFrame([pl.Series(LINE, lines, pl.Int64), *text]))

    def select(self, places: dict[str, int]) -> Iterator[pl.DataFrame]:
        """Batches with these places under these names. A place that came to light later is null before."""
        for frame in self.spool:
            absent = pl.lit(None, pl.String)
            cells = {
                name: pl.col(str(p)) if str(p) in frame.columns else absent for name, p in places.items()
            }
            yield frame.select(LINE, **cells)

    def column(self, place: int) -> Iterator[pl.DataFrame]:
        return (frame.drop_nulls() for frame in self.select({"text": place}))

    def fault(self, line: int, cause: str, place: int | None = None, cell: str | None = None) -> Invalid:
        where = "" if place is None else f', column "{shown(self.header[place])}"'
        what = "" if cell is None else f' "{shown(cell)}":'
        return Invalid(
            f"{self.name}, {self.unit} {line}{where}:{what} {cause.rstrip('.')}. Nothing was stored."
        )
