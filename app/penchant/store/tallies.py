"""Running counts by hour and by day, so that no summary has to read the log.

Events are tallied in whole blocks, in the commit that fills one. Readers count the rest themselves.
"""

import time
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    Select,
    case,
    delete,
    func,
    literal,
    select,
    union_all,
)
from sqlalchemy.dialects import postgresql, sqlite

from penchant.store import revisions
from penchant.store.database import Database
from penchant.store.tables import events, tallies

HOUR, DAY = 3_600, 86_400
BLOCK = 5_000
_HOURS_KEPT = 3 * DAY

# An event is `listed` if it has a recommendation's id. A `latency` is named by its bucket's upper bound.
Kind = Literal["event", "listed", "list", "latency"]


class Tally(NamedTuple):
    start: int  # below 0 for events whose time is unknown
    kind: Kind
    name: str
    amount: int


def count_events(connection: Connection, after: int, head: int) -> None:
    """For a commit that has moved the log's head on from `after`."""
    if _tallied(head) > after:
        _count(connection, events.c.seq.between(_tallied(after) + 1, _tallied(head)), 1)


def discount_user(connection: Connection, key: int, head: int) -> None:
    """Before their events are deleted."""
    _count(connection, (events.c.user_key == key) & (events.c.seq <= _tallied(head)), -1)


def count_job(connection: Connection, model: str, status: str) -> None:
    connection.execute(_adding(connection).values((0, 0, f"job {status}", model, 1)))


def count_now(db: Database, counts: Mapping[tuple[Kind, str], int]) -> None:
    now = int(time.time())
    rows = [(span, now // span * span, *key, n) for span in (HOUR, DAY) for key, n in counts.items()]
    with db.write() as connection:
        connection.execute(_adding(connection).values(rows))


def since(db: Database, span: int, start: float) -> list[Tally]:
    """Those of this span that begin at `start` or later. Hours go back three days."""
    with db.snapshot() as connection:
        rest = _grouped(span, events.c.seq > _tallied(revisions.latest(connection).head), 1)
        rows = union_all(
            select(tallies).where(tallies.c.span == span, tallies.c["count"] != 0), rest
        ).subquery()
        return [Tally(*row[1:]) for row in connection.execute(select(rows).where(rows.c.start >= int(start)))]


def jobs(connection: Connection) -> dict[tuple[str, str], int]:
    """How many have ever ended, by model and status."""
    rows = connection.execute(select(tallies).where(tallies.c.span == 0))
    return {(model, kind.removeprefix("job ")): count for _, _, kind, model, count in rows}


def forget_old(db: Database) -> None:
    old = (tallies.c.span == HOUR) & (tallies.c.start < int(time.time()) - _HOURS_KEPT)
    with db.write() as connection:
        connection.execute(delete(tallies).where(old))


def _tallied(head: int) -> int:
    return head // BLOCK * BLOCK


def _count(connection: Connection, which: ColumnElement[bool], sign: int) -> None:
    recent = events.c.time >= (int(time.time()) - _HOURS_KEPT) * 10**6
    for span, among in ((DAY, which), (HOUR, which & recent)):
        connection.execute(_adding(connection).from_select(list(tallies.c), _grouped(span, among, sign)))


def _grouped(span: int, which: ColumnElement[bool], sign: int) -> Select[Any, Any, Any, Any, Any]:
    start = case((events.c.time < 0, -span), else_=events.c.time // literal(span * 10**6, BigInteger) * span)
    kind = case((events.c.recommendation_id.is_(None), "event"), else_="listed")
    each = select(start.label("start"), kind.label("kind"), events.c.type).where(which).subquery()
    return select(literal(span), each.c.start, each.c.kind, each.c.type, func.count() * sign).group_by(
        *each.c
    )


def _adding(connection: Connection) -> postgresql.Insert | sqlite.Insert:
    insert = (postgresql.insert if connection.dialect.name == "postgresql" else sqlite.insert)(tallies)
    more = {"count": tallies.c["count"] + insert.excluded["count"]}
    return insert.on_conflict_do_update(index_elements=list(tallies.primary_key), set_=more)
