"""Lists for many users in turn, in memory that does not grow with their number."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from typing import Any

from penchant.cache import Cache
from penchant.deployment import Deployment
from penchant.errors import Unavailable
from penchant.files.table import batches
from penchant.records.base import MOST_RECORDS
from penchant.records.data import Paging
from penchant.records.requests import RecommendationRequest
from penchant.serving.calls import Call
from penchant.serving.engine import Engine
from penchant.store import seats, users
from penchant.store.database import Database

COLUMNS = ("user", "rank", "item", "title", "score", "source", "recommendation_id", "variant")
_TOGETHER = 256


def everyone(db: Database) -> Iterator[str]:
    paging = Paging(limit=MOST_RECORDS)
    while True:
        with db.read() as connection:
            page = users.page(connection, paging)
        yield from (user.id for user in page.users)
        if page.cursor is None:
            return
        paging.cursor = page.cursor


def lists(
    deployment: Deployment, request: RecommendationRequest, ids: Iterable[str]
) -> Iterator[dict[str, Any]]:
    """The API's answers, each with its `user`, and with each entry's `title`. They count in a scenario."""
    request = request.model_copy(update={"include": ["item"]})
    # Every user is asked for once, and in Redis they would only push out those who are active.
    apart = Cache(deployment.settings.model_copy(update={"redis_url": None}), "")
    with closing(Engine(replace(deployment, cache=apart))) as engine:
        _answers(engine, [Call(request)])  # a wrong request is refused even if there is no user
        for some in batches(ids, _TOGETHER):
            answers = _answers(
                engine, calls := [Call(request.model_copy(update={"user": id_})) for id_ in some]
            )
            apart.clear_own()
            if taken := [call.seat for call in calls if call.seat]:
                seats.record(deployment.db, taken)
            for user, answer in zip(some, answers, strict=True):
                del answer["cursor"]
                for entry in answer["items"]:
                    entry["title"] = entry.pop("item")["title"]
                yield {"user": user, **answer}


def as_rows(answers: Iterable[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """One for each entry, with `COLUMNS`."""
    for answer in answers:
        for rank, entry in enumerate(answer["items"], 1):
            fields = answer | entry | {"rank": rank, "item": entry["id"]}
            yield {name: fields.get(name) for name in COLUMNS}


def _answers(engine: Engine, calls: list[Call]) -> list[Any]:
    outcomes = engine.answer(calls)
    for outcome in outcomes:
        if isinstance(outcome, Exception):
            raise outcome
        if outcome.get("degraded"):
            raise Unavailable(
                "The database stopped answering, so the lists would not be personal. Try again."
            )
    return outcomes
