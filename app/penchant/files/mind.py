"""The layout in which Microsoft publishes MIND: news.tsv and behaviors.tsv."""

from pathlib import Path

import polars as pl

from penchant.errors import Invalid
from penchant.files import importer, spellings
from penchant.files.importer import Checked
from penchant.files.options import Options, Progress
from penchant.files.published import find, split
from penchant.files.table import BATCH, LINE, Spool, Table

_FILES = {
    "news.tsv": ["id", "category", "subcategory", "title", "text"],
    "behaviors.tsv": ["impression", "user", "time", "history", "shown"],
}
_NEEDED = {"news.tsv": ["id", "category"], "behaviors.tsv": ["impression", "user", "time", "shown"]}
_EVENT = ["user", "item", "time", "type", "recommendation_id"]
_UNDATED = "1969-12-31"  # before all else, and never trending
_LISTS_AT_ONCE = 2_000
_REQUOTED = r'^"[^"]*(?:""[^"]*)+"$'
_MARK = r"^([^-]+)(?:-([01]))?$"  # the test sets do not say what was clicked


def check(folder: Path, progress: Progress, encoding: str = "utf-8-sig") -> list[Checked]:
    news, lists = (_read(folder, name, encoding) for name in _FILES)
    events, users = Table(lists.name, _EVENT), set[str]()
    for batch in lists.select({name: place for place, name in enumerate(lists.header)}):
        for rows in batch.iter_slices(_LISTS_AT_ONCE):
            # Each of a user's rows repeats their history.
            firsts = rows.drop_nulls("history").unique("user", keep="first", maintain_order=True)
            firsts = firsts.filter(
                pl.Series([user not in users for user in firsts["user"]], dtype=pl.Boolean)
            )
            users.update(firsts["user"])
            for part in pl.concat([_earlier(firsts), _shown(rows, lists)]).iter_slices(BATCH):
                events.add(part[LINE].to_list(), part.select(_EVENT))
            progress(f"Reading {lists.name}", events.spool.rows, None)
    _require_overlap(news, events)
    return [importer.check(news, "items", Options()), importer.check(events, "events", Options(dates="mdy"))]


def _read(folder: Path, name: str, encoding: str) -> Table:
    """Also as a spreadsheet or pandas saves it again: with a header, and with quotes around quotes."""
    if not (path := find(folder, name)):
        raise Invalid(f"{folder} has no {name}. Name one unpacked folder, such as MINDsmall_train.")
    table = split(path, "\t", _FILES[name], encoding)
    cell, tidy = pl.exclude(LINE), Spool()
    unquoted = cell.str.slice(1).str.strip_suffix('"').str.replace_all('""', '"', literal=True)
    all_quoted = pl.col("0").str.starts_with('"')
    is_quoted = cell.str.contains(_REQUOTED) | (all_quoted & cell.str.contains('^".*"$'))
    for frame in table.spool:
        is_header = (pl.col(LINE) == 1) & ~pl.any_horizontal(cell.str.contains("[0-9]").fill_null(False))
        rows = frame.filter(~is_header).with_columns(
            pl.when(is_quoted).then(unquoted.replace("", None)).otherwise(cell)
        )
        for place in map(table.header.index, _NEEDED[name]):
            for line in rows.filter(pl.col(str(place)).is_null())[LINE].head(1):
                raise table.fault(line, "this is missing. MIND's columns are separated by tabs", place)
        tidy.append(rows)
    table.spool = tidy
    return table


def _require_overlap(news: Table, events: Table) -> None:
    ids = {id_ for cells in news.column(0) for id_ in cells["text"]}
    if events.spool.rows and all(ids.isdisjoint(cells["text"]) for cells in events.column(1)):
        raise Invalid(
            f"No article of {events.name} is in the first column of {news.name}. Nothing was stored."
        )


def _each(rows: pl.DataFrame, column: str) -> pl.DataFrame:
    """A row for each word of this column, as `item`."""
    words = pl.col(column).str.extract_all(r"\S+")
    return rows.select(LINE, "user", "time", "impression", item=words).explode("item").drop_nulls("item")


def _earlier(rows: pl.DataFrame) -> pl.DataFrame:
    return _each(rows, "history").select(
        LINE,
        "user",
        "item",
        time=pl.lit(_UNDATED),
        type=pl.lit("click"),
        recommendation_id=pl.lit(None, pl.String),
    )


def _shown(rows: pl.DataFrame, lists: Table) -> pl.DataFrame:
    """An impression for each article of a list, and then its clicks."""
    for line, time in (
        rows.filter(spellings.times(rows["time"], "mdy").is_null())[LINE, "time"].head(1).rows()
    ):
        raise lists.fault(line, "a time is like 11/15/2019 8:55:22 AM", lists.header.index("time"), time)
    marks = _each(rows, "shown")
    for line, mark in marks.filter(~pl.col("item").str.contains(_MARK))[LINE, "item"].head(1).rows():
        raise lists.fault(line, "a shown article is like N123-0 or N123-1", lists.header.index("shown"), mark)
    item, clicked = (pl.col("item").str.extract(_MARK, group) for group in (1, 2))
    events = [
        part.select(LINE, "user", item, "time", type=pl.lit(type_), recommendation_id="impression")
        for type_, part in (("impression", marks), ("click", marks.filter(clicked == "1")))
    ]
    return pl.concat(events).sort(LINE, maintain_order=True)
