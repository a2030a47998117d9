"""The layouts in which GroupLens publishes MovieLens: 100k, 1M, 10M and the later CSV ones."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from penchant.errors import Invalid
from penchant.files import importer, readers
from penchant.files.importer import Checked
from penchant.files.options import Kind, Options, Progress
from penchant.files.table import Spool, Table, batches

_RATINGS = ["user", "item", "rating", "timestamp"]
_LAYOUTS = ("u.data", "ratings.dat", "ratings.csv")


def check(path: Path, scratch: Path, progress: Progress) -> list[Checked]:
    """`path` is the folder, or a ratings file in it."""
    folder, ratings = (path, _ratings_in(path)) if path.is_dir() else (path.parent, path)
    if readers.ending(ratings) == ".csv":
        files: dict[Kind, Path | None] = {"items": _find(folder, "movies.csv"), "events": ratings}
        return [
            importer.check_file(file, kind, Options(), scratch, progress)
            for kind, file in files.items()
            if file
        ]
    tables = _colon_layout if readers.ending(ratings) == ".dat" else _first_layout
    checked = []
    for kind, table in tables(folder, ratings, scratch):
        progress(f"Reading {table.name}", table.spool.rows, None)
        checked.append(importer.check(table, kind, Options()))
    return checked


def _find(folder: Path, name: str) -> Path | None:
    return next((path for path in (folder / name, folder / f"{name}.gz") if path.is_file()), None)


def _ratings_in(folder: Path) -> Path:
    for name in _LAYOUTS:
        if found := _find(folder, name):
            return found
    others = ", ".join(sorted(path.name for path in folder.glob("ratings*")))
    hint = (
        f"Name the ratings file instead of its folder: {others}." if others else "Name the unpacked folder."
    )
    raise Invalid(f"{folder} has no {' or '.join(_LAYOUTS)}. {hint}")


def _split(
    path: Path, separator: str, header: Sequence[str], scratch: Path, encoding: str = "latin-1"
) -> Table:
    table = Table(path.name, Spool(scratch), list(header))
    with readers.opened(path, encoding) as file:
        for batch in batches((n, line) for n, line in enumerate(file, 1) if not line.isspace()):
            lines, text = zip(*batch, strict=True)
            cells = pl.Series(text).str.strip_chars_end("\r\n").str.split(separator)
            table.add(
                lines, (cells.list.get(n, null_on_oob=True).replace("", None) for n in range(len(header)))
            )
    return table


def _first_layout(folder: Path, ratings: Path, scratch: Path) -> Iterator[tuple[Kind, Table]]:
    if people := _find(folder, "u.user"):
        table = _split(people, "|", ["id", "age", "gender", "occupation"], scratch)
        yield "users", table
    if movies := _find(folder, "u.item"):
        listed = _find(folder, "u.genre")
        genres = pl.concat(_split(listed, "|", ["name"], scratch).spool)["0"].to_list() if listed else []
        wide = _split(movies, "|", ["id", "title", "released", "video", "url", *genres], scratch)
        marked = [pl.when(pl.col(str(5 + n)) == "1").then(pl.lit(genre)) for n, genre in enumerate(genres)]
        tags = pl.concat_str(marked or [pl.lit("")], separator="|", ignore_nulls=True)
        table = Table(wide.name, Spool(scratch), ["id", "title", "genres"])
        for frame in wide.spool:
            table.add(frame["line"].to_list(), frame.select("0", "1", tags=tags))
        yield "items", table
    yield "events", _split(ratings, "\t", _RATINGS, scratch)


def _colon_layout(folder: Path, ratings: Path, scratch: Path) -> Iterator[tuple[Kind, Table]]:
    if people := _find(folder, "users.dat"):
        table = _split(people, "::", ["id", "gender", "age", "occupation"], scratch)
        table.exact.add(table.header.index("occupation"))  # a code, not a quantity
        yield "users", table
    if movies := _find(folder, "movies.dat"):
        # 10M is the one without users, and it is in UTF-8.
        yield (
            "items",
            _split(movies, "::", ["id", "title", "genres"], scratch, "latin-1" if people else "utf-8"),
        )
    yield "events", _split(ratings, "::", _RATINGS, scratch)
