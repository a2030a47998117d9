"""Lists for many users in turn, in memory that does not grow with their number."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from itertools import batched
from typing import Any, NamedTuple

from penchant import cluster
from penchant.bundles import Lost
from penchant.cache import Cache
from penchant.deployment import Deployment, open_deployment
from penchant.errors import Conflict, Unavailable
from penchant.records.requests import RecommendationRequest
from penchant.serving.calls import Call
from penchant.serving.engine import Engine
from penchant.settings import Settings
from penchant.store import seats, versions
from penchant.store.seats import Seat

COLUMNS = ("user", "rank", "item", "title", "score", "source", "recommendation_id", "variant")
_TOGETHER = 256


class _Shard(NamedTuple):
    """Its seats are recorded by whoever writes it out, as a shard on a lost node is made again."""

    answers: list[dict[str, Any]]
    seats: list[Seat]


class _Lister:
    def __init__(self, deployment: Deployment) -> None:
        # Every user is asked for once, and in Redis they would only push out those who are active.
        self._cache = Cache(deployment.settings.model_copy(update={"redis_url": None}), "")
        self.engine = Engine(replace(deployment, cache=self._cache))

    def shard(self, request: RecommendationRequest, ids: Sequence[str]) -> _Shard:
        calls = [Call(request.model_copy(update={"user": id_})) for id_ in ids]
        answers = _answers(self.engine, calls)
        self._cache.clear_own()
        for answer in answers:
            del answer["cursor"]
            for entry in answer["items"]:
                entry["title"] = entry.pop("item")["title"]
        return _Shard(
            [{"user": user, **answer} for user, answer in zip(ids, answers, strict=True)],
            [call.seat for call in calls if call.seat],
        )


def lists(
    deployment: Deployment, request: RecommendationRequest, ids: Iterable[str]
) -> Iterator[dict[str, Any]]:
    """The API's answers, each with its `user`, and with each entry's `title`. They count in a scenario."""
    request, settings = request.model_copy(update={"include": ["item"]}), deployment.settings
    if not deployment.db.is_postgres:  # no other machine can read SQLite
        settings = settings.model_copy(update={"ray_address": None})
    with cluster.joined(settings) as nodes, closing((lister := _Lister(deployment)).engine) as engine:
        _answers(engine, [Call(request)])  # a wrong request is refused even if there is no user
        groups = batched(ids, _TOGETHER)
        if nodes:
            shards = nodes.in_order(partial(_on_node, settings, set(engine.unloadable), request), groups)
        else:
            shards = map(partial(lister.shard, request), groups)
        for shard in shards:
            if shard.seats:
                seats.record(deployment.db, shard.seats)
            yield from shard.answers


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


# A node's process serves one export and ends with it, so it loads the catalogue and the versions once.
_opened = ExitStack()
_listers: list[_Lister] = []


def _on_node(
    settings: Settings, unloadable: set[str], request: RecommendationRequest, ids: Sequence[str]
) -> _Shard:
    """`unloadable` names the models that the exporting process does without as well."""
    if not _listers:
        own = {"data_dir": Settings.load().data_dir, "model_store": settings.store}
        deployment = _opened.enter_context(open_deployment(settings.model_copy(update=own)))
        with deployment.db.read() as connection:
            live = versions.live(connection)
        # An engine would take a bundle that is out of this node's reach for lost, and list trending items.
        for model in live.keys() - unloadable:
            try:
                deployment.bundles.load(live[model])
            except Lost:
                raise Conflict(
                    f"A node of the cluster cannot find the live {model}. Every node must reach "
                    "PENCHANT_MODEL_STORE."
                ) from None
        lister = _Lister(deployment)
        if faults := [why for model, why in lister.engine.unloadable.items() if model not in unloadable]:
            raise Conflict(f"On a node of the cluster: {faults[0]}")
        _listers.append(lister)
    return _listers[0].shard(request, ids)
