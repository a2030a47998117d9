"""One model's lists and scores, with the fallback that keeps a list full."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from penchant_models.data import NO_KEYS, UNKNOWN, Flags, Floats, Keys
from penchant_models.model import Model, Source, Taste
from penchant_models.ranking.top import best, shortlist
from penchant_models.world import Basis, World

_MOST_SCORES_AT_ONCE = 8_000_000
_EXACTLY_ORDERED = 500
_SCAN_SPEED = 64  # items that a scan covers in the time it takes to score one
_NEW_ITEMS: dict[int, Source] = {Basis.FIELDS: "attributes", Basis.COUNTS: "trending"}


class Query(NamedTuple):
    taste: Taste | None
    k: int
    at: float
    barred: Sequence[Keys] = ()
    candidates: Keys | None = None
    allowed: Sequence[Flags] = ()  # an item has to pass each

    @property
    def narrows(self) -> bool:
        return self.candidates is not None or bool(self.allowed)


class Entry(NamedTuple):
    item: int
    score: float
    source: Source


class Judgement(NamedTuple):
    score: float
    rating: float | None
    source: Source


class Ranker:
    """Ranks what the model can place, then trending items, then the newest.

    It keeps work that queries share, so make a new one whenever the world has changed.
    """

    def __init__(self, model: Model[Any], world: World) -> None:
        self.model, self.world = model, world
        self._masked: tuple[Flags | None, Keys] = (None, NO_KEYS)
        self._trend: tuple[float | None, Floats] = (None, np.zeros(0))

    def top(self, queries: Sequence[Query]) -> list[list[Entry]]:
        """For each query its k best eligible items, or all of them if there are fewer."""
        personal = {
            n: (self.model.prepare(query.taste, query.at, self.world), query)
            for n, query in enumerate(queries)
            if query.taste is not None
        }
        lists: list[list[Entry]] = [[] for _ in queries]
        if personal:
            tastes, asked = zip(*personal.values(), strict=True)
            pools = self._pools(tastes, asked)
            scores = self.model.score(tastes, [query.at for query in asked], pools, self.world)
            for (n, (taste, query)), pool, row in zip(personal.items(), pools, scores, strict=True):
                items, highest = best(pool, row, query.k)
                lists[n] = list(map(Entry, items.tolist(), highest.tolist(), self._sources(taste, items)))
        for query, entries in zip(queries, lists, strict=True):
            if len(entries) < query.k:
                left = self.eligible(query)
                left[[entry.item for entry in entries]] = False
                entries += self.entries(
                    None, query.at, self._fallback(left, query.at, query.k - len(entries))
                )
        return lists

    def order(self, query: Query) -> Keys:
        """Every eligible item. It starts as `top` does, and goes on in the order of the model's scan."""
        left, runs = self.eligible(query), []
        if query.taste is not None:
            taste = self.model.prepare(query.taste, query.at, self.world)
            pool = placed = self._placed(left)
            left[placed] = False
            if not self._is_few(placed):
                row = self.model.scan([taste], [query.at], self.world)[0]
                pool = self._shortlist(
                    query._replace(k=_EXACTLY_ORDERED), placed if query.narrows else None, row
                )
                rest = placed[np.isin(placed, pool, invert=True, kind="table")]
                runs.append(best(rest, row[rest], len(rest))[0])
            runs.insert(
                0, best(pool, self.model.score([taste], [query.at], [pool], self.world)[0], len(pool))[0]
            )
        return np.concatenate([*runs, self._fallback(left, query.at, int(left.sum()))])

    def entries(self, taste: Taste | None, at: float, items: Keys) -> list[Entry]:
        """These stored items as `top` would give them, eligible or not."""
        placed = self.world.items.placed(items) & (taste is not None)
        scores = np.zeros(len(items), np.float32)
        if not placed.all():
            scores[~placed] = self.world.trend.counts[items[~placed]] @ self.model.trend_mix(at, self.world)
        sources = np.where(scores > 0, "trending", "newest").astype(object)
        if taste is not None and placed.any():
            prepared = self.model.prepare(taste, at, self.world)
            scores[placed] = self.model.score([prepared], [at], [items[placed]], self.world)[0]
            sources[placed] = self._sources(taste, items[placed])
        return list(map(Entry, items.tolist(), scores.tolist(), sources.tolist()))

    def judge(self, taste: Taste | None, at: float, items: Keys, *, stranger: bool) -> list[Judgement]:
        """Scores and ratings, eligible or not. Items may be `UNKNOWN`."""
        known = iter(self.entries(taste, at, items[items != UNKNOWN]))
        entries = (Entry(key, 0.0, "baseline") if key == UNKNOWN else next(known) for key in items.tolist())
        ratings = [None] * len(items)
        if self.model.predicts_ratings:
            ratings = self.model.rate(taste, at, items, self.world).tolist()
        return [
            Judgement(score, rating, "baseline" if stranger else source)
            for (_, score, source), rating in zip(entries, ratings, strict=True)
        ]

    def eligible(self, query: Query) -> Flags:
        shown = self.world.shelf.open_at(query.at)
        if query.candidates is None:
            eligible = shown.copy()
        else:
            eligible = np.zeros(len(shown), bool)
            eligible[query.candidates] = shown[query.candidates]
        for allowed in query.allowed:
            eligible &= allowed
        for keys in query.barred:
            eligible[keys] = False
        return eligible

    def _pools(self, tastes: Sequence[Taste], queries: Sequence[Query]) -> list[Keys]:
        """For each query, sorted items that include its k best and are all eligible and placed."""
        pools = {n: self._placed(self.eligible(query)) for n, query in enumerate(queries) if query.narrows}
        wide = [n for n in range(len(queries)) if n not in pools or not self._is_few(pools[n])]
        step = max(1, _MOST_SCORES_AT_ONCE // max(1, len(self.world.shelf)))
        for start in range(0, len(wide), step):
            part = wide[start : start + step]
            rows = self.model.scan([tastes[n] for n in part], [queries[n].at for n in part], self.world)
            for n, row in zip(part, rows, strict=True):
                pools[n] = self._shortlist(queries[n], pools.get(n), row)
        return [pools[n] for n in range(len(queries))]

    def _shortlist(self, query: Query, among: Keys | None, row: Floats) -> Keys:
        depth = max(query.k, self.model.traits.rough_scan)
        if among is not None:
            return among[shortlist(row[among], depth)]
        for keys in (self._unscorable(query.at), *query.barred):
            row[keys] = -np.inf
        return shortlist(row, depth)

    def _placed(self, eligible: Flags) -> Keys:
        keys = eligible.nonzero()[0]
        placed: Keys = keys[self.world.items.basis[keys] != Basis.NOTHING]
        return placed

    def _is_few(self, items: Keys) -> bool:
        """Whether they are quicker to score one by one than in a scan."""
        return len(items) <= max(_EXACTLY_ORDERED, len(self.world.shelf) // _SCAN_SPEED)

    def _unscorable(self, at: float) -> Keys:
        shown = self.world.shelf.open_at(at)
        if self._masked[0] is not shown:
            self._masked = (shown, (~shown | (self.world.items.basis == Basis.NOTHING)).nonzero()[0])
        return self._masked[1]

    def _fallback(self, left: Flags, at: float, wanted: int) -> Keys:
        """Trending items, then the newest."""
        if not wanted:
            return NO_KEYS
        if self._trend[0] != at:
            mix = self.model.trend_mix(at, self.world)
            self._trend = (at, (self.world.trend.counts @ mix).astype(np.float32))
        shares = self._trend[1]
        pool = shortlist(np.where(left & (shares > 0), shares, -np.inf), wanted)
        keys, _ = best(pool, shares[pool], wanted)
        if len(keys) == wanted:
            return keys
        pool = (left & ~(shares > 0)).nonzero()[0][::-1]
        return np.append(keys, best(pool, self.world.shelf.published[pool], wanted - len(keys))[0])

    def _sources(self, taste: Taste, items: Keys) -> list[Source]:
        return [_NEW_ITEMS.get(basis, taste.source) for basis in self.world.items.basis[items].tolist()]
