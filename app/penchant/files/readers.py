"""Reads each format into a table of text."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date, time
from itertools import batched, chain, islice, pairwise
from operator import methodcaller
from pathlib import Path
from typing import Any

import msgspec
import polars as pl
from python_calamine import CalamineError, CalamineWorkbook

from penchant.errors import Invalid, shown
from penchant.files import cells, readings, sources
from penchant.files.columns import Matcher
from penchant.files.options import Options, Progress
from penchant.files.table import BATCH, LINE, Table

Rows = Iterator[tuple[int, list[str]]]  # each with the line on which it starts

_DELIMITERS = (",", ";", "\t", "|", "::")
_TOTALS = ("Total", "TOTAL", "Totals", "Grand Total", "Grand total", "Sum")
_MOST_ROWS_ABOVE_HEADER = 50
_MOST_CELL_CHARACTERS = 4 * 2**20
_MOST_COLUMNS = 2_000


def read(path: Path, matcher: Matcher, options: Options, progress: Progress) -> Table:
    table = Table(path.name)
    reader = _READERS.get(sources.ending(path), _read_delimited)
    for _ in reader(path, table, matcher, options):
        progress(f"Reading {path.name}", table.spool.rows, None)
    return table


def as_text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, float):
        if value != value:
            return None
        return str(int(value)) if value.is_integer() and abs(value) < 2**53 else repr(value)
    if isinstance(value, bool | list | dict):
        return msgspec.json.encode(value).decode()
    return value.isoformat() if isinstance(value, date | time) else str(value)


def _set_header(table: Table, names: Iterable[str]) -> None:
    table.header = list(names)
    if len(table.header) > _MOST_COLUMNS:
        raise Invalid(f"{table.name} has more than {_MOST_COLUMNS:,} columns.")


def _batch_size(table: Table) -> int:
    """Fewer rows where they are wide."""
    return 10 * BATCH // max(10, len(table.header))


def _header_row(top: Sequence[tuple[int, list[str]]], matcher: Matcher) -> tuple[tuple[bool, int, int], int]:
    """How well the likeliest header among a file's first rows fits, and its index."""
    fits = [(*matcher.fit([cell.strip() for cell in row]), sum(map(bool, row))) for _, row in top]
    best = max(fits, default=(False, 0, 0))
    return best, fits.index(best) if fits else 0


def _add_rows(table: Table, rows: Rows, matcher: Matcher) -> Iterator[None]:
    """For formats that people lay out by hand: finds the header, and passes over empty rows."""
    rows = (row if len(row[1]) <= _MOST_COLUMNS else _narrowed(table, *row) for row in rows)
    top = list(islice(rows, _MOST_ROWS_ABOVE_HEADER))
    if not any(cell.strip() for _, row in top for cell in row):
        raise Invalid(f"{table.name} is empty.")
    if matcher.by_number:
        for line, row in top[:1]:
            if matcher.numbers_a_header(row):
                raise table.fault(line, "this looks like a header, so give columns by name, not by number")
        table.header = [str(n + 1) for n in range(max(len(row) for _, row in top))]
    else:
        start = _header_row(top, matcher)[1]
        table.header, top = [cell.strip() for cell in top[start][1]], top[start + 1 :]
    width = len(table.header)
    matcher.require(table.header)
    parts = batched(chain(top, rows), _batch_size(table))
    for batch, following in pairwise(chain(parts, [[]])):
        if not following:
            _unname_total(next((row for _, row in reversed(batch) if any(row)), []))
        for line, row in batch:
            if len(row) != width:
                if any(cell.strip() for cell in row[width:]):
                    raise table.fault(
                        line, f"it has {len(row)} cells, but the header has {width}. Check its quotes"
                    )
                row[:] = (row + [""] * width)[:width]
        lines, body = zip(*batch, strict=True)
        text = {str(place): column for place, column in enumerate(zip(*body, strict=True))}
        frame = pl.DataFrame(text, dict.fromkeys(text, pl.String))
        frame = frame.select(pl.Series(LINE, lines), cells.tidy(pl.all()))
        header_again = pl.all_horizontal(
            pl.col(str(p)).fill_null("") == name for p, name in enumerate(table.header)
        )
        table.spool.append(frame.filter(pl.any_horizontal(pl.exclude(LINE).is_not_null()) & ~header_again))
        yield


def _narrowed(table: Table, line: int, row: list[str]) -> tuple[int, list[str]]:
    """A sheet that was formatted to its right edge is saved with thousands of empty cells in each row."""
    if any(islice(row, _MOST_COLUMNS, None)):
        raise table.fault(line, f"it has more than {_MOST_COLUMNS:,} columns")
    return line, row[: max((n for n, cell in enumerate(row[:_MOST_COLUMNS], 1) if cell), default=0)]


def _unname_total(last: list[str]) -> None:
    """Takes the label off a row of sums, which is then skipped and counted for its lack of an id."""
    sums = [cell for cell in last[1:] if cell.strip()]
    if sums and last[0].strip(" :") in _TOTALS and readings.all_numbers(pl.Series(sums)):
        last[0] = ""


def _split(lines: Iterable[str], table: Table, delimiter: str, *, quotes: bool, strict: bool) -> Rows:
    if len(delimiter) > 1:  # csv takes one character
        lines, delimiter = map(methodcaller("replace", delimiter, "\x1f"), lines), "\x1f"
    quoting: Any = csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE
    reader = csv.reader(lines, delimiter=delimiter, quoting=quoting, strict=strict, skipinitialspace=True)
    line = 1
    try:
        for row in reader:
            if not (len(row) == 1 and row[0].startswith("```")):  # left over from pasting Markdown
                yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        raise table.fault(
            line, f"a quotation mark is out of place, or a cell is too long ({error})"
        ) from error


def _read_delimited(path: Path, table: Table, matcher: Matcher, options: Options) -> Iterator[None]:
    csv.field_size_limit(_MOST_CELL_CHARACTERS)
    with sources.opened(path, options.encoding) as file:
        top = file.read(_MOST_CELL_CHARACTERS // 16).splitlines()[:_MOST_ROWS_ABOVE_HEADER]
    if any("\0" in line for line in top[:1]):
        raise Invalid(f"{path.name} is not UTF-8 text. Save it as CSV in UTF-8, or add --encoding utf-16.")

    def fit(delimiter: str) -> tuple[bool, int, int]:
        return _header_row(list(_split(top, table, delimiter, quotes=True, strict=False)), matcher)[0]

    table.delimiter = max(_DELIMITERS, key=fit)
    quotes = table.delimiter != "\t" or _has_proper_quotes(path, table, options)
    rows = _split(sources.lines(path, options.encoding), table, table.delimiter, quotes=quotes, strict=True)
    return _add_rows(table, rows, matcher)


def _has_proper_quotes(path: Path, table: Table, options: Options) -> bool:
    """Spreadsheets quote cells in tab-separated files. Programs mostly do not, and leave stray marks."""
    shapes = {(line.count("\t"), '"' in line) for line in sources.lines(path, options.encoding)}
    if not any(quoted for _, quoted in shapes):
        return False
    a_row_a_line = len({tabs for tabs, _ in shapes} - {0}) == 1
    try:
        rows = _split(sources.lines(path, options.encoding), table, "\t", quotes=True, strict=True)
        return not any(a_row_a_line and "\t" in cell and "\n" in cell for _, row in rows for cell in row)
    except Invalid:
        return False


def _read_workbook(path: Path, table: Table, matcher: Matcher, options: Options) -> Iterator[None]:
    def rows(name: str) -> Rows:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        values = sheet.iter_rows() if sheet.start else ()
        return ((line, [as_text(value) or "" for value in row]) for line, row in enumerate(values, 1))

    table.unit, table.is_sheet = "row", True
    try:
        book = CalamineWorkbook.from_filelike(sources.workbook(path))
        names = book.sheet_names
        fitting = [
            n for n in names if _header_row(list(islice(rows(n), _MOST_ROWS_ABOVE_HEADER)), matcher)[0][0]
        ]
        if options.sheet not in names and (options.sheet is not None or len(fitting) > 1):
            raise Invalid(
                f"Choose a sheet of {path.name} with --sheet: {', '.join(map(shown, fitting or names))}."
            )
        yield from _add_rows(table, rows(options.sheet or (fitting or names)[0]), matcher)
    except CalamineError as error:
        raise Invalid(f"{path.name} cannot be read as a workbook ({error}).") from error


def _add_records(table: Table, records: Iterable[tuple[int, Any]]) -> Iterator[None]:
    """For formats with types. A field may first appear on any record."""
    for batch in batched(records, BATCH):
        for line, record in batch:
            if not isinstance(record, dict):
                raise table.fault(line, "expected an object with named fields")
        _set_header(table, dict.fromkeys(chain(table.header, *(record for _, record in batch))))
        for part in batched(batch, _batch_size(table)):
            columns = [[record.get(name) for _, record in part] for name in table.header]
            kinds = [set(map(type, column)) for column in columns]
            table.exact.update(place for place, found in enumerate(kinds) if str in found)
            table.nested.update(place for place, found in enumerate(kinds) if found & {list, dict})
            table.add(
                [line for line, _ in part], ([as_text(value) for value in column] for column in columns)
            )
            yield


def _read_json(path: Path, table: Table, matcher: Matcher, options: Options) -> Iterator[None]:
    """A record on each line, a list of records, or an object that holds one, as the API's bodies do."""

    def records() -> Iterator[tuple[int, Any]]:
        for line, text in enumerate(sources.lines(path, options.encoding), 1):
            try:
                if text.strip():
                    yield line, msgspec.json.decode(text)
            except (msgspec.DecodeError, RecursionError) as error:
                raise table.fault(line, str(error)) from error

    if _has_a_record_a_line(path, options.encoding):
        return _add_records(table, records())
    try:
        whole = msgspec.json.decode(sources.whole(path, options.encoding))
    except (msgspec.DecodeError, RecursionError) as error:
        raise Invalid(f"{path.name}: {error}.") from error
    if isinstance(whole, dict):
        lists = [value for value in whole.values() if isinstance(value, list)]
        if isinstance(whole.get(matcher.kind), list):
            whole = whole[matcher.kind]
        elif len(lists) == 1 and not matcher.fit(list(whole))[0]:
            whole = lists[0]
    table.unit = "record"
    return _add_records(table, enumerate(whole if isinstance(whole, list) else [whole], 1))


def _has_a_record_a_line(path: Path, encoding: str) -> bool:
    """Either layout is saved under either name."""
    with sources.opened(path, encoding) as file:
        start = file.read(sources.MOST_LINE_CHARACTERS).lstrip()
    if sources.ending(path) == ".json":
        return bool(re.match(r"\{.*\}[ \r]*\n\s*\{", start))
    return not re.match(r'\[|\{\r?\n|\{\s*"(events|items|users)"\s*:\s*\[\s*\{', start)


def _read_parquet(path: Path, table: Table, matcher: Matcher, options: Options) -> Iterator[None]:
    def text(column: pl.Series) -> pl.Series:
        if column.dtype.is_integer() or column.dtype in (pl.String, pl.Categorical, pl.Enum, pl.Binary):
            return column.cast(pl.String)
        return pl.Series([as_text(value) for value in column.to_list()], dtype=pl.String)

    table.unit = "row"
    try:
        path.stat()  # so that a missing file is reported like any other
        scan = pl.scan_parquet(sources.whole(path) if sources.is_gzipped(path) else path, glob=False)
        scan = _one_event_a_row(scan, matcher) if matcher.kind == "events" else scan
        schema = scan.collect_schema()
        _set_header(table, schema.names())
        table.exact = {p for p, dtype in enumerate(schema.dtypes()) if dtype in (pl.String, pl.Categorical)}
        table.nested = {p for p, dtype in enumerate(schema.dtypes()) if dtype.is_nested()}
        for frame in scan.collect_batches(chunk_size=_batch_size(table)):
            table.add(range(table.spool.rows + 1, table.spool.rows + len(frame) + 1), map(text, frame))
            yield
    except pl.exceptions.PolarsError as error:
        raise Invalid(f"{path.name} cannot be read as Parquet ({str(error).splitlines()[0]}).") from error


def _one_event_a_row(scan: pl.LazyFrame, matcher: Matcher) -> pl.LazyFrame:
    """Spreads out a file that has a row for each user, with their items and times in lists."""
    schema = scan.collect_schema()
    names = [schema.names()[place] for place in matcher.require(schema.names()).values()]
    lists = [name for name in names if isinstance(schema[name], pl.List)]
    ignored = [name for name in schema.names() if matcher.ignores(name) and name not in names]
    return scan.select(*names, *(pl.lit(None).alias(n) for n in ignored)).explode(lists) if lists else scan


_READERS: dict[str, Callable[[Path, Table, Matcher, Options], Iterator[None]]] = {
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), _read_json),
    ".parquet": _read_parquet,
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), _read_workbook),
}
