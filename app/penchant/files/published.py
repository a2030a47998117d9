"""Finds and splits the files of published data sets, which have no header and no quoting."""

from collections.abc import Sequence
from itertools import batched
from pathlib import Path

import polars as pl

from penchant.files import sources
from penchant.files.table import BATCH, Table


def find(folder: Path, name: str) -> Path | None:
    return next((path for path in (folder / name, folder / f"{name}.gz") if path.is_file()), None)


def split(path: Path, separator: str, header: Sequence[str], encoding: str = "latin-1") -> Table:
    table = Table(path.name, list(header))
    numbered = enumerate(sources.lines(path, encoding), 1)
    for batch in batched(((n, line) for n, line in numbered if not line.isspace()), BATCH):
        lines, text = zip(*batch, strict=True)
        cells = pl.Series(text).str.strip_chars_end("\r\n").str.split(separator)
        table.add(lines, (cells.list.get(n, null_on_oob=True).replace("", None) for n in range(len(header))))
    return table
