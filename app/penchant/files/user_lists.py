"""Reads the ids in a file that lists users."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np
import polars as pl

from penchant.errors import Invalid
from penchant.files import readers, readings
from penchant.files.columns import Matcher, NoColumn
from penchant.files.options import Options
from penchant.files.table import LINE, Table
from penchant.scalars import parse_id


def read(path: Path, options: Options, is_user: Callable[[str], bool]) -> Iterator[str]:
    """Each id once, in the file's order, after all have been checked. It takes 24 bytes a row.

    A single column needs no header if it starts with a stored user.
    """
    try:
        table, place = _table(path, options)
    except NoColumn as missing:
        try:
            table, place = _table(path, replace(options, columns={"id": "1"}))
        except Invalid:
            raise missing from None
        first = next(_ids(table, place), pl.DataFrame({"id": []}))["id"].head(1)
        others = (frame for other in range(1, len(table.header)) for frame in table.column(other))
        if options.columns or any(map(len, others)) or not any(map(is_user, first)):
            raise
    hashes = [np.zeros(0, np.uint64)]
    for frame in _ids(table, place):
        for line, id_ in frame.iter_rows():
            try:
                parse_id(id_)
            except ValueError as error:
                raise table.fault(line, str(error), place, id_) from error
        hashes.append(frame["id"].hash().to_numpy())
    is_first = pl.Series(np.concatenate(hashes)).is_first_distinct()
    return compress((id_ for frame in _ids(table, place) for id_ in frame["id"]), is_first)


def _table(path: Path, options: Options) -> tuple[Table, int]:
    matcher = Matcher("users", options)
    table = readers.read(path, matcher, options, lambda *_: None)
    return table, matcher.require(table.header)["id"] if table.spool.rows else 0


def _ids(table: Table, place: int) -> Iterator[pl.DataFrame]:
    reading = readings.ids(table, place)
    return (frame.select(LINE, id=reading.parse(frame["text"])).drop_nulls() for frame in table.column(place))
