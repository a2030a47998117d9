"""Settles how a column's ids, numbers or times are written, from the whole column."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import polars as pl

from penchant.files import cells, spellings
from penchant.files.options import DateOrder, Options
from penchant.files.table import LINE, Table
from penchant.scalars import now

Parser = Callable[[pl.Series], pl.Series]

_FIRSTS: dict[DateOrder, str] = {"dmy": "day", "mdy": "month", "ymd": "year"}
_SHORT_DATE = r"^(?<first>[0-9]{2})(?<mark>[./-])[0-9]{1,2}[./-](?<last>[0-9]{2})(?:$|[^0-9])"


@dataclass(frozen=True)
class Reading:
    description: str
    parse: Parser  # gives null for a cell that is not written this way
    flag: str | None = None  # set on readings that are equally likely, so that only the user can choose


def filled(text: pl.Series) -> pl.Series:
    return text.str.strip_chars().replace("", None)


def present(text: pl.Series) -> pl.Series:
    """Null where a cell is blank or says that it is missing."""
    return cells.apply(cells.unless_missing(pl.col("text")), filled(text))


def text(table: Table) -> Reading:
    cell = pl.col("text")
    if table.is_by_hand:
        cell = cells.unguard(pl.when(~cell.is_in(cells.NULLS)).then(cell))
    return Reading("text", partial(cells.apply, cell))


def ids(table: Table, place: int) -> Reading:
    cell = pl.col("text").replace("", None)
    if place in table.nested and (odd := _first(table, place, lambda text: text.str.contains(r"^[\[{]"))):
        raise table.fault(odd[0], "an id is text or a number, not a list or an object", place, odd[1])
    if place in table.exact:
        return Reading("text", partial(cells.apply, cell))
    cell, all_floats = cells.unless_missing(cell), True
    if table.is_sheet:
        return Reading("text", partial(cells.apply, cells.unguard(cell)))
    for frame in table.column(place):
        for line, rounded in frame.filter(cell.str.contains(cells.SCIENTIFIC)).head(1).rows():
            cause = "a spreadsheet has rounded this id. Export the file again with the column as text"
            raise table.fault(line, cause, place, rounded)
        all_floats = all_floats and frame.select(cell.str.contains(cells.WHOLE_FLOAT).all()).item()
    if all_floats:
        return Reading("text, without the .0", partial(cells.apply, cell.str.replace(r"[.,]0+$", "")))
    return Reading("text", partial(cells.apply, cells.unguard(cell) if table.delimiter else cell))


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
    def by_order(parse: Callable[..., pl.Series], orders: Iterable[DateOrder]) -> list[Reading]:
        return [
            Reading(f"dates, {_FIRSTS[order]} first", partial(parse, order=order), f"--dates {order}")
            for order in ([options.dates] if options.dates else orders)
        ]

    years_first = _may_start_with_years(table, place)
    plain = Reading("dates and times", partial(spellings.times, order=None))
    readings = [
        Reading("dates like 20240131", spellings.compact_times),
        Reading("a spreadsheet's day numbers", spellings.serial_times),
        *by_order(spellings.packed_days, _FIRSTS),
        Reading("Unix time", spellings.unix_times),
        *([] if years_first or options.dates else [plain]),
        *by_order(spellings.times, [order for order in _FIRSTS if years_first or order != "ymd"]),
    ]
    return _settle(table, place, readings, "this is not a time, or not written like the others")


def _may_start_with_years(table: Table, place: int) -> bool:
    """Of dates like 24/01/15: if the last numbers vary more than the first, or all the first are past years.

    Dots count only in the former case, as they nearly always follow a day.
    """
    parts = []
    for frame in table.column(place):
        parts.append(frame["text"].str.extract_groups(_SHORT_DATE).drop_nulls().unique().struct.unnest())
        if parts[-1].drop_nulls().is_empty():
            break
    dates = pl.concat(parts).drop_nulls() if parts else pl.DataFrame()
    if dates.is_empty():
        return False
    is_past = (dates["first"] <= now().strftime("%y")) & (dates["mark"] != ".")
    return dates["last"].n_unique() > dates["first"].n_unique() or is_past.all()


def _settle(table: Table, place: int, readings: Sequence[Reading], cause: str) -> Reading:
    """The first reading that suits every cell. If a rival does too and differs, the user must choose."""
    furthest = (0, "")
    for n, reading in enumerate(readings):
        if misfit := _first(table, place, partial(_misfits, reading)):
            furthest = max(furthest, misfit)
            continue
        rivals = [rival for rival in readings[n + 1 :] if rival.flag and reading.flag]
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
