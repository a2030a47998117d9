"""A request on its way: who may make it, and what its scenario adds."""

from bisect import bisect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from itertools import accumulate
from typing import Any, NamedTuple

from penchant import access
from penchant.access import Token
from penchant.errors import Problem
from penchant.records.requests import ListRequest, Request, ScoreRequest
from penchant.records.scenarios import StoredRequest, StoredScenario, Variant
from penchant.scalars import now, to_micros
from penchant.serving.replica import Replica
from penchant.store import endings, seats
from penchant.store.database import Connection
from penchant.store.revisions import UserMark
from penchant.store.scenarios import no_such_scenario
from penchant.store.seats import Place, Seat
from penchant_models.registry import DEFAULT


@dataclass(slots=True)
class Call:
    """The engine fills in all after `token`, and puts the scenario's names into `request`."""

    given: Request
    token: Token | None = None
    request: Request = None  # type: ignore[assignment]
    refusal: Problem | None = None
    scenario: StoredScenario | None = None
    variant: str | None = None
    seat: Seat | None = None  # set if the list counts for a user
    is_first: bool = False  # whether that seat is not stored yet

    @property
    def users(self) -> set[str]:
        given = self.given
        named = {pair.user for pair in given.pairs} if isinstance(given, ScoreRequest) else {given.user}
        return {user for user in named if user is not None}

    @property
    def model(self) -> str:
        return self.request.model or DEFAULT

    @property
    def is_held_out(self) -> bool:
        return self._variant is not None and self._variant.holdout

    @property
    def filters(self) -> list[dict[str, Any]]:
        both = (getattr(self.given, "filter", None), self._variant and self._variant.request.filter)
        return [one for one in both if one]

    @property
    def _variant(self) -> Variant | None:
        return self.scenario.variants[self.variant] if self.scenario and self.variant else None


class Standing(NamedTuple):
    """What the database says of a batch's callers."""

    marks: Mapping[str, UserMark]
    ended: frozenset[Token] = frozenset()
    variants: Mapping[Place, str] = {}

    @staticmethod
    def is_needed(calls: Sequence[Call]) -> bool:
        return any(call.token or getattr(call.given, "scenario", None) for call in calls)

    def completed(self, calls: Sequence[Call], connection: Connection) -> Standing:
        ended = endings.ended(connection, {call.token for call in calls if call.token})
        tried = {
            self.own_id(user)
            for call in calls
            if getattr(call.given, "scenario", None)
            for user in call.users
        }
        return Standing(self.marks, frozenset(ended), seats.taken(connection, tried) if tried else {})

    def own_id(self, user: str) -> str:
        return self.marks[user].id if user in self.marks else user


def admit(call: Call, standing: Standing | None, replica: Replica) -> None:
    """`standing` is None while the database is down."""
    given = call.request = call.given
    call.refusal = None
    try:
        if standing and call.token in standing.ended:
            raise access.ended()
        if isinstance(given, ListRequest):
            if given.filter or given.boost:
                replica.sieve.check(given.rules(), suggest=call.token is None)
            if given.scenario is not None:
                _seat(call, given, standing, replica)
    except Problem as problem:
        call.refusal = problem


def drawn(scenario: StoredScenario, user: str | None) -> str:
    """Without a user, the largest variant that is no holdout."""
    variants = scenario.variants
    if user is None:
        return max(variants, key=lambda name: (not variants[name].holdout, variants[name].share))
    lot = int.from_bytes(blake2b(user.encode(), key=scenario.run.encode(), digest_size=6).digest()) / 2**48
    names = sorted(variants)
    edges = list(accumulate(variants[name].share or 0 for name in names))
    return names[bisect(edges, lot * edges[-1])]


def _seat(call: Call, given: ListRequest, standing: Standing | None, replica: Replica) -> None:
    if (scenario := replica.scenarios.get(given.scenario or "")) is None:
        raise no_such_scenario(given.scenario or "")
    if standing is None or given.user is None:
        variant = drawn(scenario, given.user)
    else:
        user = standing.own_id(given.user)
        stored = standing.variants.get((user, scenario.run))
        variant, call.is_first = stored or drawn(scenario, user), stored is None
        call.seat = Seat(user, scenario.run, variant, replica.revision.head, to_micros(now()))
    call.scenario, call.variant = scenario, variant
    call.request = call.given.model_copy(update=_added(scenario.variants[variant].request, given))


def _added(stored: StoredRequest, given: ListRequest) -> dict[str, object]:
    """The call's own names win, but exclusions and boosts add up. `Call.filters` has both filters."""
    own = {name for name in given.model_fields_set if getattr(given, name) is not None}
    names = (stored.model_fields_set & type(given).model_fields.keys()) - own - {"filter"}
    added = {name: getattr(stored, name) for name in names}
    for name in ("exclude", "boost"):
        if getattr(stored, name) and name in own:
            added[name] = getattr(stored, name) + getattr(given, name)
    return added
