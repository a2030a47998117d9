"""Imports a table: checks all of it first, then stores it in short commits."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from hashlib import sha256
from itertools import batched
from pathlib import Path

import numpy as np
import polars as pl

from penchant.files import event_rows, readers, record_rows
from penchant.files.columns import Matcher
from penchant.files.options import Kind, Options, Progress, Report
from penchant.files.table import Spool, Table
from penchant.records.data import ExportedUser, Item
from penchant.store import events, items, merges, revisions, users
from penchant.store.database import Database

_RECORDS_A_COMMIT = 5_000


@dataclass
class Checked:
    """A table that holds no bad row."""

    report: Report
    store: Callable[[Database, Progress], None]


def check_file(path: Path, kind: Kind, options: Options, progress: Progress) -> Checked:
    return check(readers.read(path, Matcher(kind, options), options, progress), kind, options)


def check(table: Table, kind: Kind, options: Options) -> Checked:
    matcher, report = Matcher(kind, options), Report(kind)
    if not table.spool.rows:
        return Checked(report, lambda db, progress: None)
    if kind == "events":
        rows = Spool()
        deleted = event_rows.clean(table, matcher, options, report, rows)
        report.stored = rows.rows

        def store(db: Database, progress: Progress) -> None:
            for batch in batched(deleted, _RECORDS_A_COMMIT):
                items.add_deleted(db, batch)
            _store_events(db, rows, report, progress)

        return Checked(report, store)
    if kind == "items":
        return _checked(report, record_rows.clean(table, matcher, options, report, Item), items.put)
    return _checked(report, record_rows.clean(table, matcher, options, report, ExportedUser), _put_users)


def _checked[R](
    report: Report,
    records: Callable[[], Iterator[R]],
    put: Callable[[Database, Sequence[R]], None],
) -> Checked:
    def store(db: Database, progress: Progress) -> None:
        for n, batch in enumerate(batched(records(), _RECORDS_A_COMMIT)):
            put(db, batch)
            progress(f"Storing {report.kind}", n * _RECORDS_A_COMMIT + len(batch), report.stored)

    report.stored = sum(1 for _ in records())
    return Checked(report, store)


def _put_users(db: Database, records: Sequence[ExportedUser]) -> None:
    users.put(db, records)
    merges.add_aliases(db, {alias: user.id for user in records for alias in user.merged_ids})


def _store_events(db: Database, rows: Spool, report: Report, progress: Progress) -> None:
    """An event that is stored n times already stands for the file's first n rows like it.

    So a file that was imported before, cut off, or has since grown adds only what is new.
    """
    report.stored, done, catalogue = 0, 0, items.Known()
    if not rows.rows:
        return
    with db.exclusive("import"):
        untimed = any(frame["time"].has_nulls() for frame in rows)
        time = pl.col("time").fill_null(events.import_time(db, _digest(rows))) if untimed else pl.col("time")
        ends = [end for frame in rows for end in frame.select(time.min(), last=time.max()).row(0)]
        stored = [
            _fingerprints(pl.DataFrame(chunk, event_rows.SCHEMA, orient="row"))
            for chunk in events.scan(db, (min(ends), max(ends)))
        ]
        known, left = np.unique(np.concatenate(stored) if stored else [], return_counts=True)
        for frame in rows:
            new = frame.with_columns(time)
            if len(known):
                with db.read() as connection:
                    own = users.aliases(connection, new["user"].unique().to_list())
                prints = _fingerprints(new.with_columns(pl.col("user").replace(own)))
                place = np.minimum(np.searchsorted(known, prints), len(known) - 1)
                nth = pl.DataFrame({"print": prints}).select(pl.int_range(pl.len()).over("print")).to_series()
                seen = (known[place] == prints) & (nth.to_numpy() < left[place])
                np.subtract.at(left, place[seen], 1)
                new = new.filter(~seen)
            if len(new):
                with revisions.change(db) as write:
                    report.stored += sum(events.add(write, [c.to_list() for c in new], catalogue))
            done += len(frame)
            progress("Storing events", done, rows.rows)
    report.already_stored = rows.rows - report.stored


def _fingerprints(frame: pl.DataFrame) -> np.ndarray:
    return frame.select("user", "item", "time", "type", "value", "id").hash_rows().to_numpy()


def _digest(rows: Spool) -> str:
    """Of what the file says, however it was saved."""
    digest = sha256()
    for frame in rows:
        digest.update(frame.write_csv(include_header=False).encode())
    return digest.hexdigest()
