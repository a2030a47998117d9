"""Writes what is stored in a form that `import` reads back."""

import csv
import gzip
import io
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from datetime import datetime
from functools import partial
from itertools import batched, chain
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO, Any

import msgspec
import polars as pl

from penchant.errors import Invalid
from penchant.files import cells, readers, sources
from penchant.files.options import Kind
from penchant.files.table import BATCH
from penchant.records.base import MOST_RECORDS
from penchant.records.data import ExportedUser, Paging, StoredEvent, StoredItem
from penchant.scalars import from_micros
from penchant.store import events, items, users
from penchant.store.database import Connection, Database

Record = dict[str, Any]

FIELDS = {
    "events": [*StoredEvent.model_fields, "item_deleted"],
    "items": [*StoredItem.__annotations__],
    "users": [*ExportedUser.model_fields],
}
_MOST_SHEET_ROWS, _MOST_CELL_CHARACTERS = 1_048_576, 32_767
_PARQUET_TYPES: dict[str, pl.DataType] = {
    **dict.fromkeys(("value", "revenue", "score"), pl.Float64()),
    **dict.fromkeys(("time", "published_at", "expires_at"), pl.Datetime("us", "UTC")),
    "rank": pl.Int32(),
    **dict.fromkeys(("hidden", "item_deleted"), pl.Boolean()),
    **dict.fromkeys(("tags", "merged_ids"), pl.List(pl.String)),
}


def records(db: Database, kind: Kind) -> Iterator[Record]:
    """Everything of one kind as it stood at one moment, without the fields that are absent."""
    for record in _stored(db, kind):
        yield {name: record[name] for name in FIELDS[kind] if record[name] not in (None, [], {})}


def _stored(db: Database, kind: Kind) -> Iterator[Record]:
    if kind == "events":
        deleted = items.deleted_ids(db)
        for event in chain.from_iterable(events.scan(db)):
            is_deleted = event.item in deleted or None
            yield event._asdict() | {"time": from_micros(event.time or 0), "item_deleted": is_deleted}
        return
    with db.snapshot() as connection:
        for batch in batched(_paged(kind, lambda: nullcontext(connection)), MOST_RECORDS):
            if kind == "users":
                aliases = users.aliases_by_user(connection, [user["id"] for user in batch])
                batch = tuple(user | {"merged_ids": aliases.get(user["id"])} for user in batch)
            yield from batch


def user_ids(db: Database) -> Iterator[str]:
    """Each page is a read of its own, so that a slow reader holds no transaction open."""
    return (user["id"] for user in _paged("users", db.read))


def _paged(kind: Kind, connect: Callable[[], AbstractContextManager[Connection]]) -> Iterator[Record]:
    paging = Paging(limit=MOST_RECORDS)
    while True:
        with connect() as connection:
            page = items.page(connection, paging) if kind == "items" else users.page(connection, paging)
        yield from map(dict, getattr(page, kind))
        if page.cursor is None:
            return
        paging.cursor = page.cursor


def is_table(path: Path) -> bool:
    """Whether the format has no room for records within a record."""
    return _WRITERS.get(sources.ending(path)) not in (_write_json, write_json_lines)


def to_file(rows: Iterable[Record], fields: Sequence[str], path: Path) -> None:
    """In the format of the name's ending. A file that is already there is replaced only by a whole one."""
    writer = _WRITERS.get(sources.ending(path))
    if writer is None:
        raise Invalid(f"The name must end in {', '.join(_WRITERS)}, perhaps followed by .gz.")
    if not path.parent.is_dir():
        raise Invalid(f"There is no folder {path.parent}.")
    with TemporaryDirectory(dir=path.parent, prefix=".penchant-") as folder:
        part = Path(folder, path.name)
        with gzip.open(part, "wb", 6) if sources.is_gzipped(path) else part.open("wb") as file:
            writer(rows, file, fields)  # type: ignore[arg-type]
        part.replace(path)


def write_json_lines(rows: Iterable[Record], file: IO[bytes], fields: Sequence[str] = ()) -> None:
    for batch in batched(rows, 1_000):
        file.write(msgspec.json.Encoder().encode_lines(batch))


def _write_json(rows: Iterable[Record], file: IO[bytes], fields: Sequence[str]) -> None:
    file.write(b"[")
    for n, row in enumerate(rows):
        file.write((b",\n" if n else b"\n") + msgspec.json.encode(row))
        if file.tell() > sources.MOST_WHOLE_BYTES - 3:
            raise Invalid("That is more than `import` reads from a .json file. Export to .jsonl instead.")
    file.write(b"\n]\n")


def _flat(value: Any) -> Any:
    if isinstance(value, datetime):
        return msgspec.to_builtins(value)
    return msgspec.json.encode(value).decode() if isinstance(value, list | dict) else value


def _write_delimited(delimiter: str, rows: Iterable[Record], file: IO[bytes], fields: Sequence[str]) -> None:
    # Without a byte-order mark, Excel does not take the file for UTF-8.
    with io.TextIOWrapper(file, "utf-8-sig", newline="") as text:
        writer = csv.writer(text, delimiter=delimiter)
        writer.writerow(fields)
        for row in rows:
            values = map(row.get, fields)
            writer.writerow(
                [cells.guard(v) if isinstance(v, str) else readers.as_text(_flat(v)) for v in values]
            )


def _write_parquet(rows: Iterable[Record], file: IO[bytes], fields: Sequence[str]) -> None:
    schema = {name: _PARQUET_TYPES.get(name, pl.String()) for name in fields}
    with TemporaryDirectory(prefix="penchant-") as folder:
        pl.DataFrame(schema=schema).write_ipc(parts := Path(folder, f"{0:09}"))
        for n, batch in enumerate(batched(rows, BATCH), 1):
            flat = [row | {"attributes": _flat(row.get("attributes"))} for row in batch]
            pl.DataFrame(flat, schema).write_ipc(parts.with_name(f"{n:09}"), compression="lz4")
        whole = Path(folder, "whole")
        pl.scan_ipc(sorted(Path(folder).iterdir())).sink_parquet(whole)
        with whole.open("rb") as source:
            shutil.copyfileobj(source, file)


def _write_workbook(rows: Iterable[Record], file: IO[bytes], fields: Sequence[str]) -> None:
    with TemporaryFile() as whole:  # a zip file is written out of order, which gzip cannot take
        _fill_workbook(rows, whole, fields)
        whole.seek(0)
        shutil.copyfileobj(whole, file)


def _fill_workbook(rows: Iterable[Record], file: IO[bytes], fields: Sequence[str]) -> None:
    from xlsxwriter import Workbook

    with Workbook(file, {"constant_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, fields)
        for n, row in enumerate(rows, 1):
            for place, value in enumerate(_flat(row.get(name)) for name in fields):
                is_text = isinstance(value, str)
                value = cells.guard_in_sheet(value) if is_text else value
                if n >= _MOST_SHEET_ROWS or (is_text and len(value) > _MOST_CELL_CHARACTERS):
                    raise Invalid(
                        f"A sheet holds {_MOST_SHEET_ROWS:,} rows, and a cell {_MOST_CELL_CHARACTERS:,} "
                        "characters. Export to .csv or .parquet instead."
                    )
                # Plain `write` would turn some text into formulas and links.
                (sheet.write_string if is_text else sheet.write)(n, place, value)


_WRITERS: dict[str, Callable[[Iterable[Record], IO[bytes], Sequence[str]], None]] = {
    ".csv": partial(_write_delimited, ","),
    ".tsv": partial(_write_delimited, "\t"),
    ".json": _write_json,
    ".jsonl": write_json_lines,
    ".ndjson": write_json_lines,
    ".parquet": _write_parquet,
    ".xlsx": _write_workbook,
}
