"""The layouts in which GroupLens publishes MovieLens: 100k, 1M, 10M and the later CSV ones."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import polars as pl

from penchant.errors import Invalid
from penchant.files import importer, sources
from penchant.files.importer import Checked
from penchant.files.options import Kind, Options, Progress
from penchant.files.published import find, split
from penchant.files.table import Table

_RATINGS = ["user", "item", "rating", "timestamp"]
_LAYOUTS = ("u.data", "ratings.dat", "ratings.csv")


def check(path: Path, progress: Progress, encoding: str = "utf-8-sig") -> list[Checked]:
    """`path` is the folder, or a ratings file in it."""
    folder, ratings = (path, _ratings_in(path)) if path.is_dir() else (path.parent, path)
    if sources.ending(ratings) == ".csv":
        files: dict[Kind, Path | None] = {"items": find(folder, "movies.csv"), "events": ratings}
        return [
            importer.check_file(file, kind, Options(encoding=encoding), progress)
            for kind, file in files.items()
            if file
        ]
    tables = partial(_colon_layout, encoding=encoding) if sources.ending(ratings) == ".dat" else _first_layout
    checked = []
    for kind, table in tables(folder, ratings):
        progress(f"Reading {table.name}", table.spool.rows, None)
        checked.append(importer.check(table, kind, Options()))
    return checked


def _ratings_in(folder: Path) -> Path:
    for name in _LAYOUTS:
        if found := find(folder, name):
            return found
    others = ", ".join(sorted(path.name for path in folder.glob("ratings*")))
    hint = (
        f"Name the ratings file instead of its folder: {others}." if others else "Name the unpacked folder."
    )
    raise Invalid(f"{folder} has no {' or '.join(_LAYOUTS)}. {hint}")


def _first_layout(folder: Path, ratings: Path) -> Iterator[tuple[Kind, Table]]:
    if people := find(folder, "u.user"):
        table = split(people, "|", ["id", "age", "gender", "occupation"])
        yield "users", table
    if movies := find(folder, "u.item"):
        listed = find(folder, "u.genre")
        genres = pl.concat(split(listed, "|", ["name"]).spool)["0"].to_list() if listed else []
        wide = split(movies, "|", ["id", "title", "released", "video", "url", *genres])
        marked = [pl.when(pl.col(str(5 + n)) == "1").then(pl.lit(genre)) for n, genre in enumerate(genres)]
        tags = pl.concat_str(marked or [pl.lit("")], separator="|", ignore_nulls=True)
        table = Table(wide.name, ["id", "title", "genres"])
        for frame in wide.spool:
            table.add(frame["line"].to_list(), frame.select("0", "1", tags=tags))
        yield "items", table
    yield "events", split(ratings, "\t", _RATINGS)


def _colon_layout(folder: Path, ratings: Path, encoding: str) -> Iterator[tuple[Kind, Table]]:
    if people := find(folder, "users.dat"):
        table = split(people, "::", ["id", "gender", "age", "occupation"])
        table.exact.add(table.header.index("occupation"))  # a code, not a quantity
        yield "users", table
    if movies := find(folder, "movies.dat"):
        # 10M is the one without users, and it is in UTF-8.
        yield (
            "items",
            split(movies, "::", ["id", "title", "genres"], "latin-1" if people else encoding),
        )
    yield "events", split(ratings, "::", _RATINGS)
