"""Turns a table into checked events."""

from collections.abc import Callable
from contextlib import suppress

import polars as pl

from penchant.errors import Invalid
from penchant.files import readings
from penchant.files.columns import RATING_NAMES, Matcher, plain
from penchant.files.options import Options, Report
from penchant.files.readings import Reading
from penchant.files.table import LINE, Spool, Table
from penchant.records.data import DEFAULT_TYPE, RATING_NEEDS_VALUE, TOO_FAR_AHEAD
from penchant.scalars import (
    CONTROL_CHARACTERS,
    LARGEST_NUMBER,
    MOST_AHEAD,
    MOST_ID_CHARACTERS,
    now,
    parse_id,
    parse_type,
    to_micros,
)

SCHEMA = pl.Schema(
    {"user": pl.String(), "item": pl.String(), "time": pl.Int64(), "type": pl.String()}
    | {"value": pl.Float64(), "revenue": pl.Float64(), "id": pl.String(), "recommendation_id": pl.String()}
)
_IDS = ("user", "item", "id", "recommendation_id")


def clean(table: Table, matcher: Matcher, options: Options, report: Report, events: Spool) -> list[str]:
    """Fills `events` with batches in `SCHEMA`, or raises at the first bad row. Gives the deleted items."""
    places = matcher.require(table.header)
    default_type = _default_type(table, places, options)
    if options.type:
        places.pop("type", None)
    read = {field: readings.ids(table, places[field]) for field in _IDS if field in places}
    _keep_whole_rows(table, places, read, report)
    read |= {
        field: readings.numbers(table, places[field], options)
        for field in ("value", "revenue", "item_deleted")
        if field in places
    }
    report.is_untimed = "time" not in places
    if "time" in places:
        read["time"] = readings.times(table, places["time"], options)
    if "type" in places:
        given = readings.filled if places["type"] in table.exact else readings.present
        read["type"] = Reading("text", lambda text: readings.text(table).parse(given(text)))
    said = {places[field]: f"{field} ({reading.description})" for field, reading in read.items()}
    said |= {places.pop("date"): "time (its date)"} if "date" in places else {}
    report.columns = [(name, said.get(place, "not used")) for place, name in enumerate(table.header)]
    deleted = set[str]()
    for text in table.select(places):
        frame = text.select(LINE, **{field: reading.parse(text[field]) for field, reading in read.items()})
        frame = frame.with_columns(
            pl.lit(None, dtype).alias(n) for n, dtype in SCHEMA.items() if n not in read
        )
        frame = frame.with_columns(pl.col("type").fill_null(default_type))
        types = _check_each(table, frame, "type", places, parse_type)
        frame = frame.with_columns(pl.col("type").replace_strict(types))
        returned = ((pl.col("value") < 0) & (pl.col("type") != "rating")).fill_null(False)
        report.skip("with a negative amount (returns)", frame.filter(returned)[LINE].to_list())
        frame = frame.filter(~returned)
        _check(table, frame, places)
        report.undated += frame["time"].null_count()
        report.types.update(dict(frame["type"].value_counts().sort("type").rows()))
        events.append(frame.select(SCHEMA.names()))
        if "item_deleted" in places:
            deleted.update(frame.filter(pl.col("item_deleted") > 0)["item"])
    return sorted(deleted)


def _default_type(table: Table, places: dict[str, int], options: Options) -> str:
    if options.type is None:
        rated = "value" in places and plain(table.header[places["value"]]) in RATING_NAMES
        return "rating" if rated else DEFAULT_TYPE
    with suppress(ValueError):
        return parse_type(options.type)
    raise Invalid("--type takes a short name, such as purchase.")


def _keep_whole_rows(table: Table, places: dict[str, int], ids: dict[str, Reading], report: Report) -> None:
    """Drops rows without a user or an item, such as totals, before their other cells can count as faults."""
    kept = Spool()
    for frame in table.select({str(place): place for place in places.values()}):
        for field in ("user", "item"):
            absent = ids[field].parse(frame[str(places[field])]).is_null()
            report.skip(
                f"without {'a user' if field == 'user' else 'an item'}", frame.filter(absent)[LINE].to_list()
            )
            frame = frame.filter(~absent)
        if "date" in places:
            day, clock = pl.col(str(places["date"])), pl.col(str(places["time"]))
            joined = pl.concat_str(day.str.strip_suffix("T00:00:00"), clock, separator=" ")
            # Beside a date, a small number is a clock time or a duration, and not Unix time in 1970.
            is_clock = clock.str.contains("^[0-9]{1,2}:|^[0-9]{1,6}(?:[.,][0-9]+)?$")
            frame = frame.with_columns(
                pl.coalesce(pl.when(is_clock).then(joined), clock, day).alias(str(places["time"]))
            )
        kept.append(frame)
    table.spool = kept


def _check(table: Table, frame: pl.DataFrame, places: dict[str, int]) -> None:
    for field in _IDS:
        odd = ~pl.col(field).str.len_chars().is_between(1, MOST_ID_CHARACTERS) | pl.col(field).str.contains(
            CONTROL_CHARACTERS
        )
        _check_each(table, frame.filter(odd), field, places, parse_id)
    too_large = f"a number is at most {LARGEST_NUMBER:g}"
    rules = [
        ("time", pl.col("time") > to_micros(now() + MOST_AHEAD), TOO_FAR_AHEAD),
        ("value", (pl.col("type") == "rating") & pl.col("value").is_null(), RATING_NEEDS_VALUE),
        *((field, pl.col(field).abs() > LARGEST_NUMBER, too_large) for field in ("value", "revenue")),
    ]
    for field, broken, cause in rules:
        for line in frame.filter(broken)[LINE].head(1):
            raise table.fault(line, cause, places.get(field))


def _check_each(
    table: Table, frame: pl.DataFrame, field: str, places: dict[str, int], parse: Callable[[str], str]
) -> dict[str, str]:
    """Holds each distinct value of a field to the API's own rule."""
    parsed = {}
    for value in frame[field].drop_nulls().unique(maintain_order=True).to_list():
        try:
            parsed[value] = parse(value)
        except ValueError as error:
            line = frame.filter(pl.col(field) == value)[LINE][0]
            raise table.fault(line, str(error), places.get(field), value) from error
    return parsed
