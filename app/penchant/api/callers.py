"""Holds a request to what its caller may ask. A browser is not trusted."""

from collections.abc import Collection, Sequence
from hashlib import blake2b

from starlette.types import Scope

from penchant.access import Token
from penchant.errors import Forbidden, Invalid, shown
from penchant.records import filters
from penchant.records.data import Event
from penchant.records.requests import ListRequest, Pair, Request, ScoreRequest

MOST_BROWSER_RECORDS = 200
_MOST_BROWSER_TESTS = 20
_EXPLAIN_COST = 3  # further calls
_IMPRESSION_COST = 0.1
_FROM_BACK_END = "Send it from your back end, with the API key."
# A later time would show items that are not published yet.
_NO_TIME = f"at: a token cannot choose the time. {_FROM_BACK_END}"


def check_request(scope: Scope, request: Request) -> Token | None:
    token: Token | None = scope["state"]["token"]
    if isinstance(request, ScoreRequest):
        _name_users("pairs", request.pairs, token)
        if token and any(pair.at for pair in request.pairs):
            raise Forbidden(_NO_TIME)
    elif token:
        _check_list(request, token, scope["state"]["service"].deployment.settings.public_attributes)
        if request.explain:
            scope["state"]["calls"].charge(token.user, _EXPLAIN_COST)
    return token


def check_events(scope: Scope, events: Sequence[Event]) -> Token | None:
    token: Token | None = scope["state"]["token"]
    _name_users("events", events, token)
    if token is None:
        return None
    for n, event in enumerate(events):
        for name in ("value", "revenue", "time"):
            if getattr(event, name) is not None:
                raise Forbidden(f"events[{n}].{name}: a token cannot set this. {_FROM_BACK_END}")
        if event.type == "purchase":
            raise Forbidden(f"events[{n}].type: a token cannot record a purchase. {_FROM_BACK_END}")
        if event.id is not None:
            # Else a browser could take the id of an order to come, which would then pass for a duplicate.
            event.id = "browser-" + blake2b(f"{token.user}\0{event.id}".encode(), digest_size=16).hexdigest()
    cost = sum(_IMPRESSION_COST if event.type == "impression" else 1 for event in events)
    scope["state"]["calls"].charge(token.user, max(0, cost - 1))
    return token


def own_user(given: str | None, token: Token, where: str = "user") -> str:
    if given not in (None, token.user):
        raise Forbidden(f"{where}: a token acts only for its own user. Leave this out.")
    return token.user


def _name_users(field: str, records: Sequence[Event | Pair], token: Token | None) -> None:
    if token and len(records) > MOST_BROWSER_RECORDS:
        raise Invalid(f"{field}: a token sends at most {MOST_BROWSER_RECORDS} in a call.")
    for n, record in enumerate(records):
        if token:
            record.user = own_user(record.user, token, f"{field}[{n}].user")
        elif record.user is None:
            raise Invalid(f"{field}[{n}].user: this is required.")


def _check_list(request: ListRequest, token: Token, public: Collection[str]) -> None:
    request.user = own_user(request.user, token)
    if request.at is not None:
        raise Forbidden(_NO_TIME)
    for name in ("item", "history"):
        if len(getattr(request, name, None) or ()) > MOST_BROWSER_RECORDS:
            raise Invalid(f"{name}: a token sends at most {MOST_BROWSER_RECORDS} in a call.")
    rules = request.rules()
    if sum(map(filters.size, rules)) > _MOST_BROWSER_TESTS:
        raise Invalid(
            f"filter: a token sends at most {_MOST_BROWSER_TESTS} conditions. A scenario can hold more."
        )
    for test in (test for rule in rules for test in filters.tests(rule)):
        if (
            test.name not in filters.FIELDS
            and (name := test.name.removeprefix(filters.ATTRIBUTE)) not in public
        ):
            raise Forbidden(
                f'filter: "{shown(name)}" is not public. Add it to PENCHANT_PUBLIC_ATTRIBUTES, '
                "or put the filter in a scenario."
            )
