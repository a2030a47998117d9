"""Settles how a column's ids, numbers or times are written, from the whole column."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import polars as pl

from penchant.files import cells, spellings
from penchant.files.options import DateOrder, Options
from penchant.files.table import LINE, Table

Parser = Callable[[pl.Series], pl.Series]

_FIRSTS: dict[DateOrder, str] = {"dmy": "day", "mdy": "month", "ymd": "year"}
_SHORT_DATE = r"^([0-9]{2})[/-][0-9]{1,2}[/-]([0-9]{2})(?:$|[^0-9])"


@dataclass(frozen=True)
class Reading:
    description: str
    parse: Parser  # gives null for a cell that is not written this way
    flag: str | None = None  # set on readings that are equally likely, so that only the user can choose


def _apply(expression: pl.Expr, text: pl.Series) -> pl.Series:
    return text.to_frame("text").select(expression).to_series()


def present(text: pl.Series) -> pl.Series:
    """Null where a cell is blank or says that it is missing."""
    return _apply(cells.unless_missing(pl.col("text").str.strip_chars().replace("", None)), text)


def text(table: Table) -> Reading:
    cell = pl.col("text")
    if table.is_by_hand:
        cell = cells.unguard(pl.when(~cell.is_in(cells.NULLS)).then(cell))
    return Reading("text", partial(_apply, cell))


def ids(table: Table, place: int) -> Reading:
    cell = pl.col("text").replace("", None)
    if place in table.nested and (odd := _first(table, place, lambda text: text.str.contains(r"^[\[{]"))):
        raise table.fault(odd[0], "an id is text or a number, not a list or an object", place, odd[1])
    if place in table.exact:
        return Reading("text", partial(_apply, cell))
    cell, all_floats = cells.unless_missing(cell), True
    if table.is_sheet:
        return Reading("text", partial(_apply, cells.unguard(cell)))
    for frame in table.column(place):
        for line, rounded in frame.filter(cell.str.contains(cells.SCIENTIFIC)).head(1).rows():
            cause = "a spreadsheet has rounded this id. Export the file again with the column as text"
            raise table.fault(line, cause, place, rounded)
        all_floats = all_floats and frame.select(cell.str.contains(cells.WHOLE_FLOAT).all()).item()
    if all_floats:
        return Reading("text, without the .0", partial(_apply, cell.str.replace(r"[.,]0+$", "")))
    return Reading("text", partial(_apply, cells.unguard(cell) if table.delimiter else cell))


def numbers(table: Table, place: int, options: Options) -> Reading:
    readings = [
        Reading(description, partial(spellings.numbers, mark=mark), f"--decimal {name}")
        for name, mark, description in (
            ("point", ".", "numbers"),
            ("comma", ",", "numbers with a decimal comma"),
        )
        if options.decimal in (None, name)
    ]
    if table.delimiter != ";" and not any(f["text"].str.contains(",").any() for f in table.column(place)):
        readings = readings[:1]
    return _settle(table, place, readings, "this is not a number, or not written like the others")


def times(table: Table, place: int, options: Options) -> Reading:
    readings = [
        Reading("dates like 20240131", spellings.compact_times),
        Reading("a spreadsheet's day numbers", spellings.serial_times),
        Reading("Unix time", spellings.unix_times),
        Reading("dates and times", partial(spellings.times, order=options.dates)),
        *(
            Reading(f"dates, {first} first", partial(spellings.times, order=order), f"--dates {order}")
            for order, first in _FIRSTS.items()
            if options.dates is None and (order != "ymd" or _may_start_with_years(table, place))
        ),
    ]
    return _settle(table, place, readings, "this is not a time, or not written like the others")


def _may_start_with_years(table: Table, place: int) -> bool:
    """Of dates like 24/01/15, only if the last numbers vary more than the first, as days do beside years."""
    firsts, lasts = set[str](), set[str]()
    for frame in table.column(place):
        if not frame["text"].str.contains(_SHORT_DATE).any():
            break
        for n, seen in enumerate((firsts, lasts), 1):
            seen.update(frame["text"].str.extract(_SHORT_DATE, n).drop_nulls().unique())
    return len(lasts) > len(firsts)


def _settle(table: Table, place: int, readings: Sequence[Reading], cause: str) -> Reading:
    """The first reading that suits every cell. If a rival does too and differs, the user must choose."""
    furthest = (0, "")
    for n, reading in enumerate(readings):
        if misfit := _first(table, place, partial(_misfits, reading)):
            furthest = max(furthest, misfit)
            continue
        rivals = readings[n + 1 :] if reading.flag else ()
        for rival in (rival for rival in rivals if not _first(table, place, partial(_misfits, rival))):
            if doubt := _first(table, place, partial(_differ, reading, rival)):
                choice = f"this can be read in two ways. Add {reading.flag} or {rival.flag}"
                raise table.fault(doubt[0], choice, place, doubt[1])
        return Reading(reading.description, partial(_where_present, reading))
    raise table.fault(furthest[0], cause, place, furthest[1])


def _where_present(reading: Reading, text: pl.Series) -> pl.Series:
    return reading.parse(present(text))


def _misfits(reading: Reading, text: pl.Series) -> pl.Series:
    return reading.parse(text).is_null()


def _differ(one: Reading, other: Reading, text: pl.Series) -> pl.Series:
    return one.parse(text) != other.parse(text)


def _first(table: Table, place: int, test: Parser) -> tuple[int, str] | None:
    """The line and the text of the first cell that passes the test."""
    for frame in table.column(place):
        distinct = (
            frame.select(LINE, present(frame["text"]))
            .drop_nulls()
            .unique("text", keep="first", maintain_order=True)
        )
        if len(found := distinct.filter(test(distinct["text"]))):
            return found[LINE][0], found["text"][0]
    return None


def all_numbers(text: pl.Series) -> bool:
    return any(not spellings.numbers(text, mark).has_nulls() for mark in ".,")
