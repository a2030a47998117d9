"""The members that need no training: they read the user's own events and the live counts."""

from collections.abc import Iterable, Sequence

import numpy as np

import penchant_models.chains  # noqa: F401  (compiled with the model, and not within its first request)
from penchant_models.auto.likeness import ALIKE, Likeness
from penchant_models.auto.member import Asked, Feature, Member, Search, TalliedMember, signed, softened
from penchant_models.auto.parts import Parts
from penchant_models.auto.recent import LAST, LONG, Recent, revisits
from penchant_models.data import Arrays, Floats, Keys, Kind, User, distinct
from penchant_models.index.top import best
from penchant_models.tallies import Tally
from penchant_models.trail import SPANS
from penchant_models.world import Basis, World

_EVIDENCES = np.array([3e1, 3e2, 3e3, 3e4, 1e15])  # from the last moments to all time
_RETRIEVING_EVIDENCES = [1, 3]
_LEAST_SHARE = 0.1  # of an even one, which an item without events is credited with
_NOVELTY = np.array([[basis != Basis.EVENTS, basis == Basis.COUNTS] for basis in Basis], np.float32).T
_MOMENT, _LONGEST = 300, 1e9  # seconds
_TRAIL_CLICKS = np.array([150, 60, 40, 30, 20], np.int32)  # that are read, for each of the latest items
_USUAL_CLICK_RATE, _CLICKS_IN_DOUBT = 0.1, 2
_EXPOSURES = [2, 5]  # half-lives
_MOST_DISLIKES = 20


def _lapse(seconds: Floats) -> Floats:
    return softened(np.minimum(np.maximum(seconds, 0), _LONGEST).astype(np.float32) / _MOMENT)


def _shares(parts: Parts, counts: Floats, at: float, evidences: Floats, world: World) -> Floats:
    """Logarithms, which are 0 for an item without events."""
    scale = len(parts.als.arrays["item.basis"]) / _LEAST_SHARE
    return softened(((scale * world.trend.mix(at, evidences)) @ counts.T).astype(np.float32))


class Trending(Member):
    """An item's share of the latest events, and its age."""

    name, required = "trending", True
    quota = 40
    features = (
        Feature("share of the last moments"),
        Feature("share of late", 0.45, retrieves=True),
        Feature("share for a while"),
        Feature("share for long", 0.25, retrieves=True),
        Feature("share of all time"),
        Feature("age", -0.1, retrieves=True),
        Feature("new since training", retrieves=True),
        Feature("new and undescribed", 2, retrieves=True),
        Feature("clicks since its last"),
        *(Feature(f"heat over {span:.0f} clicks") for span in SPANS),
    )

    def lift(self, rows: Floats, states: Sequence[Arrays], at: float, weights: Floats, world: World) -> None:
        rows += self._lifts(slice(None), at, weights, world)

    def nominate(self, search: Search, weights: Floats, count: int, world: World) -> Iterable[Keys]:
        keys = distinct(
            np.concatenate([world.trend.leaders()[0], world.shelf.newest(search.at)], dtype=np.int32)
        )
        lifts = self._lifts(keys, search.at, weights, world)
        keys, lifts = best(keys, lifts, len(keys))
        for scope in search.scopes:
            if len(found := scope.foremost(keys, lifts, count)) < count:
                # Few of the leaders pass a narrow filter.
                own = scope.open.nonzero()[0].astype(np.int32)
                found = scope.foremost(own, self._lifts(own, search.at, weights, world), count)
            yield found

    def _lifts(self, items: Keys | slice, at: float, weights: Floats, world: World) -> Floats:
        shares = _shares(self.parts, world.trend.counts[items], at, _EVIDENCES[_RETRIEVING_EVIDENCES], world)
        lifts: Floats = weights[_RETRIEVING_EVIDENCES] @ shares
        lifts += weights[5] * _lapse(at - world.shelf.published[items])
        lifts += (weights[6:8] @ _NOVELTY)[world.items.basis[items]]
        return lifts

    def describe(self, asked: Asked, world: World, out: Floats) -> None:
        items, at = asked.items, asked.at
        out[:5] = _shares(self.parts, world.trend.counts.take(items, axis=0), at, _EVIDENCES, world)
        out[5] = _lapse(at - world.shelf.published.take(items))
        out[6:8] = _NOVELTY.take(world.items.basis.take(items), axis=1)
        heat, out[8] = world.trend.trail.heat(items)
        out[9:] = heat.T
        softened(out[8:])


class Occasion(Member):
    """Where the user stands, which tells the network how far to trust each other member."""

    name, required = "occasion", True
    features = tuple(
        map(
            Feature,
            (
                "clicks",
                "clicks in this visit",
                "visits",
                "time between the last two",
                "time since the last",
                "fame of the last",
                "fame of the last few",
                "fame of all",
                "published after the last one",
            ),
        )
    )

    def encode(self, user: User, recent: Recent, world: World) -> Arrays:
        if not len(recent.items):
            return {}
        pause = recent.ages[1:2].min(initial=_LONGEST) / _MOMENT
        counts = [len(recent.clicks), np.count_nonzero(recent.visits == 0), recent.visits[-1], pause]
        return {"occasion": softened(np.array(counts, np.float32))}

    def describe(self, asked: Asked, world: World, out: Floats) -> None:
        if not (known := list(asked.having("occasion"))):
            return
        had = [state["items"] for state, _ in known]
        counts = world.trend.counts.take(np.concatenate(had), axis=0)
        fames = _shares(self.parts, counts, asked.at, _EVIDENCES[-1:], world)[0]
        lapses = _lapse(asked.at - np.concatenate([state["newest"] for state, _ in known]))
        published = world.shelf.published
        gaps, start = np.zeros(len(asked.items)), 0
        for (state, span), lapse, items in zip(known, lapses, had, strict=True):
            out[:4, span], out[4, span] = state["occasion"][:, None], lapse
            out[5:8, span] = (fames[start : start + len(items)] @ state["weights"])[:, None]
            gaps[span], start = max(published[items[0]], -_LONGEST), start + len(items)
            out[8, span] = 1
        gaps = np.maximum(published.take(asked.items), -_LONGEST) - gaps
        out[8] *= signed(gaps.astype(np.float32) / _MOMENT)


class Own(TalliedMember):
    """The items that the user had before."""

    name, quota = "own", 25
    features = tuple(
        Feature(name, retrieves=True)
        for name in (
            "had",
            "times had",
            "steps since",
            "had in this visit",
            "followed the last",
            "time since",
        )
    )

    def tally(self, state: Arrays, at: float, world: World) -> Tally:
        keys, counts, table = revisits(state["clicks"], state["visits"])
        values = np.ones((len(keys), len(self.features)), np.float32)
        values[:, -1] = _lapse(at - state["newest"] + state["ages"][counts[:, 1].astype(int)])
        values[:, 1:-1] = softened(counts)
        return Tally(keys, values, table)


class Trail(TalliedMember):
    """What others have just been choosing around the user's latest items."""

    name, quota = "trail", 25
    features = (
        Feature("after the last", 0.3, retrieves=True),
        Feature("after the last few", 0.1, retrieves=True),
        Feature("before the last", retrieves=True),
        Feature("before the last few", 0.1, retrieves=True),
    )

    def tally(self, state: Arrays, at: float, world: World) -> Tally:
        latest = slice(len(_TRAIL_CLICKS))
        weights = 200 * state["weights"][latest, LAST:LONG]
        found = world.trend.trail.around(state["items"][latest], weights, _TRAIL_CLICKS)
        softened(found.values)
        return found


class Aversion(Member):
    """What speaks against an item. No replay can turn any of it into a reason for one."""

    name, required = "aversion", True
    features = (
        Feature("passed over of late", 0.5, floor=0.25),
        Feature("passed over for long", 0.5, floor=0.25),
        Feature("passed over by the user", 0.5, floor=0.25),
        Feature("like a disliked item", 4, floor=3),
    )

    def encode(self, user: User, recent: Recent, world: World) -> Arrays:
        disliked = user.history.item[user.history.kind == Kind.DISLIKE]
        found = {"aversion.disliked": disliked[-_MOST_DISLIKES:], "aversion.passed": user.passed}
        return {
            name: items[~np.isin(items, recent.clicks)].astype(np.int32)
            for name, items in found.items()
            if len(items)
        }

    def describe(self, asked: Asked, world: World, out: Floats) -> None:
        if exposure := world.trend.exposure(asked.items, asked.at):
            clicks, shown = (counts.T[_EXPOSURES] for counts in exposure)
            out[:2] = -softened(_USUAL_CLICK_RATE * shown / (clicks + _CLICKS_IN_DOUBT))
        for state, span in asked.having("aversion.passed"):
            passed = state["aversion.passed"]
            times = Tally.of(passed, np.ones((len(passed), 1), np.float32)).pick(asked.items[span])
            out[2, span] = -softened(times[:, 0])
        for state, span in asked.having("aversion.disliked"):
            likeness, disliked = Likeness(self.parts), state["aversion.disliked"]
            anchors = likeness.prepare(disliked, np.eye(len(disliked)), ALIKE, world)
            out[3, span] = -(likeness.score(anchors, asked.items[span], world).max(axis=1, initial=0) ** 2)
