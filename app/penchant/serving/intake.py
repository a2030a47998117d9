"""Stores the events of calls that came together in one commit."""

from collections.abc import Callable, Iterable, Sequence
from itertools import compress, islice
from typing import NamedTuple

from penchant import access
from penchant.access import Token
from penchant.errors import Forbidden, Problem, shown
from penchant.records.data import EventReceipt
from penchant.store import endings, events, items, revisions
from penchant.store.database import Connection, Database
from penchant.store.events import NewEvent


class Posting(NamedTuple):
    events: Sequence[NewEvent]
    token: Token | None


def store(
    db: Database, note: Callable[[Iterable[str]], None], postings: Sequence[Posting]
) -> list[EventReceipt | Exception]:
    with revisions.change(db) as write:
        # Checked within the commit, so that a late click cannot bring an erased user back.
        refusals = _refusals(write.connection, postings)
        accepted = [e for n, posting in enumerate(postings) if n not in refusals for e in posting.events]
        added = events.add(write, list(zip(*accepted, strict=True)))
    note(event.type for event in compress(accepted, added))
    is_new = iter(added)

    def receipt(size: int) -> EventReceipt:
        stored = sum(islice(is_new, size))
        return EventReceipt(stored=stored, duplicates=size - stored)

    return [refusals.get(n) or receipt(len(posting.events)) for n, posting in enumerate(postings)]


def _refusals(connection: Connection, postings: Sequence[Posting]) -> dict[int, Problem]:
    if not (browsers := [(n, token, batch) for n, (batch, token) in enumerate(postings) if token]):
        return {}
    ended = endings.ended(connection, {token for _, token, _ in browsers})
    seen = items.seen(connection, {event.item for _, _, batch in browsers for event in batch})
    refusals: dict[int, Problem] = {}
    for n, token, batch in browsers:
        if token in ended:
            refusals[n] = access.ended()
        elif unknown := [(place, event.item) for place, event in enumerate(batch) if event.item not in seen]:
            place, item = unknown[0]
            refusals[n] = Forbidden(
                f'events[{place}].item: there is no item "{shown(item)}", and a token cannot create one.'
            )
    return refusals
