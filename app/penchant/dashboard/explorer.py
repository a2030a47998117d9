"""The pages that find a user or an item, and show what they get."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from fastapi import APIRouter, Request, Response

from penchant.dashboard.pages import Running, Slow, page
from penchant.errors import NotFound
from penchant.records.base import ModelName
from penchant.records.requests import RecommendationRequest, SimilarRequest, WhyRequest
from penchant.scalars import Id, Label, now
from penchant.serving.calls import Call
from penchant.serving.service import Service
from penchant.store import events, items, search, users, versions
from penchant_models.registry import DEFAULT

_MOST_EVENTS = 30

router = APIRouter(prefix="/explorer")


@router.get("")
def show_search(request: Request, service: Running, slow: Slow, q: Label = "") -> Response:
    db, q = service.deployment.db, q.strip()

    def find() -> dict[str, Any]:
        with db.read() as connection:
            return {"users": search.users_like(connection, q), "items": search.items_like(connection, q)}

    if q:
        return page(request, "search", q=q, found=slow.latest(("search", q), find, keep=False))
    return page(request, "search", q=q, **_history(service, None))


@router.get("/user")
def show_user(
    request: Request,
    service: Running,
    slow: Slow,
    id: Id,
    a: ModelName = DEFAULT,
    b: ModelName | None = None,
    why: Label = "",
) -> Response:
    user = None
    with suppress(NotFound):
        user = users.get(service.deployment.db, id)
    choices = _choices(service, a, b)
    asked = [
        RecommendationRequest(user=id, model=model, explain=True, include=["item"])
        for model in choices["models"]
    ]
    probes = [WhyRequest.of(user=id, model=model, item=why) for model in choices["models"] if why]

    def answer() -> dict[str, Any]:
        answers = service.engine.answer([Call(one) for one in (*asked, *probes)])
        return _compared(answers[: len(asked)]) | {"accounts": answers[len(asked) :]}

    # A very long history that is not cached takes a second to read.
    lists = slow.latest(request.url.query, answer, keep=False)
    history = _history(service, user.id if user else id)
    return page(request, "user", id=id, user=user, why=why, lists=lists, **choices, **history)


@router.get("/item")
def show_item(
    request: Request, service: Running, id: Id, a: ModelName = DEFAULT, b: ModelName | None = None
) -> Response:
    item, choices = items.get(service.deployment.db, id), _choices(service, a, b)
    asked = [SimilarRequest(item=[id], model=model, include=["item"]) for model in choices["models"]]
    *alike, together = service.engine.answer(
        [Call(one) for one in (*asked, SimilarRequest(item=[id], relation="together", include=["item"]))]
    )
    return page(
        request, "item", id=id, item=item, now=now(), together=together, **choices, **_compared(alike)
    )


def _choices(service: Service, first: str, second: str | None) -> dict[str, Any]:
    with service.deployment.db.read() as connection:
        names = list(dict.fromkeys([DEFAULT, *sorted(versions.live(connection)), "trending"]))
    return {"names": names, "models": [first, second or next(name for name in names if name != first)]}


def _compared(answers: Sequence[Any]) -> dict[str, Any]:
    listed = [
        {entry["id"] for entry in answer["items"]} if isinstance(answer, dict) else set()
        for answer in answers
    ]
    return {"answers": answers, "in_both": set.intersection(*listed)}


def _history(service: Service, user: str | None) -> dict[str, Any]:
    with service.deployment.db.read() as connection:
        latest = events.latest(connection, _MOST_EVENTS, user)
        rows = items.named(connection, {event.item for event in latest})
    return {"events": latest, "titles": {id_: row.title for id_, row in rows.items() if not row.deleted}}
