"""Turns a table into checked items or users."""

import ast
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import msgspec
import polars as pl
from pydantic import ValidationError

from penchant.errors import Invalid, shown
from penchant.files import readers, readings
from penchant.files.columns import Matcher
from penchant.files.options import Options, Report
from penchant.files.readings import Reading
from penchant.files.table import LINE, Spool, Table
from penchant.records.data import ExportedUser, Item
from penchant.scalars import from_micros

Decoder = Callable[[Any], Any]

_CODE = r"^[+0][0-9]|^[0-9]{16}"  # a postcode, phone number or barcode, which only looks like a number
_SWITCHES = {"true": True, "false": False}


def clean[R: (Item, ExportedUser)](
    table: Table, matcher: Matcher, options: Options, report: Report, kind: type[R]
) -> Callable[[], Iterator[R]]:
    """Gives a function that goes through the records, and raises at the first bad one."""
    fields = {place: field for field, place in matcher.require(table.header).items()}
    others = [
        p for p, name in enumerate(table.header) if p not in fields and name and not matcher.ignores(name)
    ]
    for place in others:
        if table.header.count(table.header[place]) > 1:
            raise Invalid(f'Two columns are called "{shown(table.header[place])}". Rename one.')
    id_ = next(place for place, field in fields.items() if field == "id")
    _keep_named_rows(table, id_, report)
    if not table.spool.rows:
        return lambda: iter(())
    read = {place: _field(table, place, field, options) for place, field in fields.items()}
    read |= {place: _attribute(table, place, options) for place in others}
    said = {
        place: f"{fields.get(place, 'attribute')} ({reading.description})"
        for place, (reading, _) in read.items()
    }
    report.columns = [(name, said.get(place, "not used")) for place, name in enumerate(table.header)]
    rows = pl.concat(
        text.select(
            LINE, **{str(place): reading.parse(text[str(place)]) for place, (reading, _) in read.items()}
        )
        for text in table.select({str(place): place for place in read})
    )
    rows = _commonest(rows, str(id_))

    def records() -> Iterator[R]:
        for line, *values in rows.select(LINE, *map(str, read)).iter_rows():
            try:
                cells = {
                    p: read[p][1](value) for p, value in zip(read, values, strict=True) if value is not None
                }
                record = {field: cells[place] for place, field in fields.items() if place in cells}
                if extra := {table.header[place]: cells[place] for place in others if place in cells}:
                    record["attributes"] = record.get("attributes", {}) | extra
                yield kind.model_validate(record)
            except ValidationError as error:
                raise table.fault(line, str(Invalid.of(error.errors()))) from error
            except (msgspec.DecodeError, RecursionError) as error:
                raise table.fault(line, f"attributes must be a JSON object ({error})") from error

    return records


def _keep_named_rows(table: Table, place: int, report: Report) -> None:
    """Drops rows without an id, such as units and totals, before they can decide how a column is read."""
    ids, kept = readings.ids(table, place), Spool()
    for frame in table.select({str(p): p for p in range(len(table.header))}):
        absent = ids.parse(frame[str(place)]).is_null()
        report.skip("without an id", frame.filter(absent)[LINE].to_list())
        kept.append(frame.filter(~absent))
    table.spool = kept


def _commonest(rows: pl.DataFrame, id_: str) -> pl.DataFrame:
    """One row for each id. Where its rows disagree the commonest value wins, and of equals the first."""
    merged = rows.group_by(id_, maintain_order=True).agg(pl.first(LINE))
    if len(merged) == len(rows):
        return rows
    for name in set(rows.columns) - {id_, LINE}:
        votes = rows.drop_nulls(name).group_by(id_, name).agg(pl.len(), pl.first(LINE))
        winners = votes.sort("len", LINE, descending=[True, False]).unique(id_, keep="first")
        merged = merged.join(winners.select(id_, name), on=id_, how="left", maintain_order="left")
    return merged


def _same(value: Any) -> Any:
    return value


def _tags(text: str) -> list[str]:
    if text.startswith("["):
        for decode in (msgspec.json.decode, ast.literal_eval):  # the second, for a list as Python prints it
            with suppress(
                msgspec.DecodeError, ValueError, SyntaxError, TypeError, RecursionError, MemoryError
            ):
                return [tag for tag in map(readers.as_text, decode(text)) if tag is not None]
    return [tag for tag in map(str.strip, re.split(r"\|" if "|" in text else "[,;]", text)) if tag]


def _field(table: Table, place: int, field: str, options: Options) -> tuple[Reading, Decoder]:
    if field == "id":
        return readings.ids(table, place), _same
    if field.endswith("_at"):
        return readings.times(table, place, options), from_micros
    if field == "hidden":
        return Reading("true or false", readings.present), _same
    if field == "attributes":
        return readings.text(table), msgspec.json.Decoder(dict[str, Any]).decode
    return readings.text(table), _tags if field in ("tags", "merged_ids") else _same


def _attribute(table: Table, place: int, options: Options) -> tuple[Reading, Decoder]:
    """Numbers, switches or lists if every cell is one, and otherwise text."""
    text = readings.text(table)
    if place in table.exact:
        return text, _same
    cells = readings.present(
        pl.concat([pl.Series([], dtype=pl.String), *(f["text"] for f in table.column(place))])
    )
    cells = cells.drop_nulls().unique()
    if cells.str.to_lowercase().is_in(list(_SWITCHES)).all():
        return Reading("true or false", readings.present), lambda cell: _SWITCHES[cell.lower()]
    if cells.str.contains(r"(?s)^\[.*\]$").all():
        return Reading("lists", readings.present), _tags
    if readings.all_numbers(cells) and not cells.str.contains(_CODE).any():
        return readings.numbers(table, place, options), lambda n: int(n) if n.is_integer() else n
    return text, _same
