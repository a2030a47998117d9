"""Which variant each user was given, how many lists they got, and what they have done since."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import ColumnElement, Connection, bindparam, case, delete, func, select, update

from penchant.records.scenarios import StoredScenario
from penchant.store import tables, users
from penchant.store.database import Database
from penchant.store.dialects import Among, Gathered, insert_rows
from penchant.store.tables import events, scenarios, seats
from penchant_models.data import Floats

MEASURES = ("impressions", "clicks", "purchases", "revenue")
_CLOCK_SLACK = 60_000_000  # microseconds by which a caller's clock may be behind

_TAKEN = select(seats.c.user_id, seats.c.run, seats.c.variant).where(Among(seats.c.user_id, "ids"))
_COUNT = (
    update(seats)
    .where(seats.c.user_id == bindparam("who"), seats.c.run == bindparam("which"))
    .values(lists=seats.c.lists + bindparam("more"))
)

Place = tuple[str, str]  # a user and a run


class Seat(NamedTuple):
    user: str
    run: str
    variant: str
    head: int
    time: int


class Outcomes(NamedTuple):
    """Of one variant. The arrays have a row for each of `MEASURES`."""

    lists: int
    by_user: Floats
    attributed: Floats


def taken(connection: Connection, ids: Collection[str]) -> dict[Place, str]:
    """These users' variants."""
    return {(user, run): variant for user, run, variant in connection.execute(_TAKEN, {"ids": list(ids)})}


def record(db: Database, new: Iterable[Seat] = (), lists: Mapping[Place, int] | None = None) -> None:
    """Seats users at their first list, and counts later lists of those who are seated."""
    new, lists = list(new), lists or {}
    with db.write() as connection:
        own = users.aliases(connection, {seat.user for seat in new} | {user for user, _ in lists})
        more = Counter[Place]()
        for (user, run), count in lists.items():
            more[own.get(user, user), run] += count
        if new:
            new = [seat._replace(user=own.get(seat.user, seat.user)) for seat in new]
            known, runs = (
                taken(connection, {s.user for s in new}),
                set(connection.scalars(select(scenarios.c.run))),
            )
            more.update(seat[:2] for seat in new)
            first = {seat[:2]: seat for seat in reversed(new) if seat[:2] not in known and seat.run in runs}
            insert_rows(connection, seats, [(*seat, more.pop(place)) for place, seat in first.items()])
        if more:
            connection.execute(_COUNT, [{"who": u, "which": run, "more": n} for (u, run), n in more.items()])


def hand_over(connection: Connection, source: str, into: str) -> None:
    """In a run in which both have a seat, `into` keeps their variant."""
    rows = connection.execute(delete(seats).where(seats.c.user_id.in_([source, into])).returning(seats)).all()
    kept = {row.run: row._asdict() for row in rows if row.user_id == into}
    for row in rows:
        if row.user_id == source:
            own = kept.setdefault(row.run, row._asdict() | {"user_id": into, "lists": 0})
            if own["variant"] == row.variant:
                own.update(
                    head=min(own["head"], row.head),
                    time=min(own["time"], row.time),
                    lists=own["lists"] + row.lists,
                )
    insert_rows(connection, seats, [tuple(row.values()) for row in kept.values()])


def outcomes(connection: Connection, scenario: StoredScenario, variant: str) -> Outcomes:
    """Events count if they both happened and arrived after their user's first list."""
    seated, people = (seats.c.run == scenario.run) & (seats.c.variant == variant), tables.users
    size, lists = connection.execute(select(func.count(), func.sum(seats.c.lists)).where(seated)).one()
    amounts: list[ColumnElement[Any]] = [
        *(case((events.c.type == name, 1), else_=0) for name in ("impression", "click", "purchase")),
        func.coalesce(events.c.revenue, 0),
    ]
    is_attributed = events.c.recommendation_id.startswith(scenario.mark(variant))
    sums = [*amounts, *(case((is_attributed, amount), else_=0) for amount in amounts)]
    since = (events.c.seq > seats.c.head) & (events.c.time >= seats.c.time - _CLOCK_SLACK)
    each = (
        select(*(func.sum(amount).label(f"sum{n}") for n, amount in enumerate(sums)))
        .join_from(seats, people, people.c.id == seats.c.user_id)
        .join(events, (events.c.user_key == people.c.key) & since)
        .where(seated)
        .group_by(people.c.key)
        .subquery()
    )
    columns = np.array(
        [column or [] for column in connection.execute(select(*map(Gathered, each.c))).one()], float
    )
    by_user = np.pad(columns[: len(MEASURES)], ((0, 0), (0, size - columns.shape[1])))
    return Outcomes(int(lists or 0), by_user, columns[len(MEASURES) :].sum(axis=1))
