"""The ways in which people write numbers and times. Each function gives null for a cell that it cannot read.

Times come out as UTC microseconds.
"""

import re
from contextlib import suppress
from datetime import date
from functools import lru_cache, partial

import polars as pl
from dateutil import parser

from penchant.files.cells import apply
from penchant.files.options import DateOrder
from penchant.scalars import EPOCH, MILLISECONDS_FROM

_DAY = 86_400_000_000
_SERIAL_EPOCH, _LAST_SERIAL = 25_569, 73_050  # a spreadsheet's numbers for 1970 and 2100
_MICROSECONDS_FROM = 3e14  # as milliseconds this would be after the year 9999
_TEXT = pl.col("text")
_CURRENCY = r"\p{Sc}|^(?:[A-Z]{3}|R\$|kr\.?)\s|\s(?:[A-Z]{3}|kr\.?|zł)$"
_MOMENT = (
    r"^(?<day>.+?)(?:(?:T|,?\s+(?:at\s+)?)(?<hour>[0-9]{1,2}):(?<minute>[0-9]{2})"
    r"(?::(?<second>[0-9]{2}(?:[.,][0-9]+)?))?\s*(?:(?<half>[AaPp])\.?[Mm]\.?)?\s*(?:Z|UTC|GMT)?"
    r"(?:(?<sign>[+-])(?<zone_hour>[01][0-9]):?(?<zone_minute>[0-5][0-9])?)?)?$"
)
_NUMERIC_DAY = re.compile(r"([0-9]{1,4})\s?([./年-])\s?([0-9]{1,2})\s?[./月-]\s?([0-9]{1,4})[日.]?")


def numbers(text: pl.Series, mark: str) -> pl.Series:
    """With this decimal mark, and perhaps grouped digits, a currency sign or an accountant's minus."""
    group = "[, '’]" if mark == "." else "[. '’]"
    bare = _TEXT.str.replace_all(_CURRENCY, "").str.replace_all(r"\s", " ").str.strip_chars()
    bare = bare.str.replace(r"^\((.+)\)$|^(.+)-$|^[−–-] ?(.+)$", "-${1}${2}${3}")
    bare = bare.str.to_lowercase().replace({"true": "1", "false": "0"})
    whole = rf"[0-9]*|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{2,3}})*{group}[0-9]{{3}}"
    fits = bare.str.contains(rf"^[+-]?(?:{whole})(?:[{mark}][0-9]*)?(?:e[+-]?[0-9]+)?$")
    value = bare.str.replace_all(group, "").str.replace(",", ".").cast(pl.Float64, strict=False)
    return apply(pl.when(fits).then(value), text)


def _unix(text: pl.Expr) -> pl.Expr:
    number = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    micros = number * (
        pl.when(number >= 1_000 * _MICROSECONDS_FROM)
        .then(1e-3)
        .when(number >= _MICROSECONDS_FROM)
        .then(1.0)
        .when(number.abs() >= MILLISECONDS_FROM)
        .then(1e3)
        .otherwise(1e6)
    )
    return pl.when(micros.is_between(-6e16, 2.5e17)).then(micros.round().cast(pl.Int64, strict=False))


def unix_times(text: pl.Series) -> pl.Series:
    """A column of dates like 20240131 with one slip in it is not Unix time in August 1970."""
    dates = compact_times(text).is_not_null()
    return apply(pl.when(~dates | (dates.sum() * 2 < len(text))).then(_unix(_TEXT)), text)


def serial_times(text: pl.Series) -> pl.Series:
    days = _TEXT.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    seconds = ((days - _SERIAL_EPOCH) * 86_400).round().cast(pl.Int64, strict=False)
    return apply(pl.when(days.is_between(_SERIAL_EPOCH, _LAST_SERIAL)).then(seconds * 1_000_000), text)


def compact_times(text: pl.Series) -> pl.Series:
    """A year or a month alone, such as 1995 or 202401, stands for its first day."""
    if text.str.contains("^[0-9]{10}$|^[0-9]{13}$").all():  # Unix time, which is the commonest by far
        return pl.Series("text", dtype=pl.Int64).clear(len(text))
    day = _TEXT.str.strip_suffix(".0").str.replace(r"^((?:1[5-9]|20)[0-9]{2})$", "${1}01")
    day = day.str.replace(r"^([0-9]{6})$", "${1}01")
    fits = day.str.contains(r"^(?:1[5-9]|20)[0-9]{6}$|^(?:19|20)[0-9]{6}[T ]?[0-9]{4}(?:[0-9]{2})?Z?$")
    digits = pl.when(fits).then(day.str.replace_all("[T Z]", "").str.pad_end(14, "0"))
    return apply(digits.str.to_datetime("%Y%m%d%H%M%S", time_unit="us", strict=False).dt.epoch("us"), text)


def packed_days(text: pl.Series, order: DateOrder) -> pl.Series:
    """Such as 31012024 or 240131. A spreadsheet may have dropped the first zero of a long one."""
    pattern = "".join(f"%{part}" for part in order)
    short = pl.when(_TEXT.str.contains("^[0-9]{6}$")).then(_TEXT)
    long = pl.when(_TEXT.str.contains("^[0-9]{3,4}(?:19|20)[0-9]{2}$")).then(_TEXT.str.zfill(8))
    days = [short.str.to_date(pattern, strict=False)]
    days += [long.str.to_date(pattern.replace("y", "Y"), strict=False)] * (order != "ymd")
    return apply(pl.coalesce(days).dt.epoch("us"), text)


def times(text: pl.Series, order: DateOrder | None) -> pl.Series:
    """A date, perhaps with a clock time and a zone. Without an order, 03/04/2024 is not read."""
    parts = text.str.extract_groups(_MOMENT).struct.unnest()
    days = {day: _day_number(day, order) for day in parts["day"].drop_nulls().unique()}

    def part(name: str) -> pl.Expr:
        return pl.col(name).str.replace(",", ".", literal=True).cast(pl.Float64).fill_null(0)

    half = pl.col("half").str.to_lowercase()
    hour = pl.when(half.is_null()).then(part("hour")).otherwise(part("hour") % 12 + 12 * (half == "p"))
    zone = (60 * part("zone_hour") + part("zone_minute")) * pl.when(pl.col("sign") == "-").then(-1).otherwise(
        1
    )
    clock = (((60 * hour + part("minute") - zone) * 60 + part("second")) * 1e6).round().cast(pl.Int64)
    real = (part("hour") < 24) & (part("minute") < 60) & (part("second") < 61)
    day = pl.col("day").replace_strict(days, default=None, return_dtype=pl.Int64)
    written = parts.select(pl.when(real).then(day * _DAY + clock)).to_series()
    # As over the API, Unix time may stand among written times.
    return written.fill_null(apply(pl.when(_TEXT.str.contains(r"^[0-9]{9,}")).then(_unix(_TEXT)), text))


@lru_cache(maxsize=100_000)
def _day_number(text: str, order: DateOrder | None) -> int | None:
    with suppress(ValueError, OverflowError):
        if day := _day(text, order):
            return (day - EPOCH.date()).days
    return None


def _day(text: str, order: DateOrder | None) -> date | None:
    if numeric := _NUMERIC_DAY.fullmatch(text):
        first, mark, second, last = numeric.groups()
        if len(first) == 4:
            return date(int(first), int(second), int(last))
        parts = dict(zip(order or "dmy", (first, second, last), strict=True))
        if len(year := parts["y"]) not in (2, 4) or (order is None and mark != "."):
            return None
        return date(
            parser.parserinfo().convertyear(int(year), len(year) == 4), int(parts["m"]), int(parts["d"])
        )
    if ":" in text or not re.search("[A-Za-z]{3}", text):
        return None
    # dateutil fills in what a date lacks, so one that is whole comes out the same from any default.
    parse = partial(parser.parse, text, dayfirst=order != "ymd", yearfirst=order == "ymd")
    one, other = (parse(default=EPOCH.replace(n, n, n)) for n in (1, 3))
    return one.date() if one.date() == other.date() and not one.hour else None
