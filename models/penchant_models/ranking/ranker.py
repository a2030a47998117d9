"""One model's lists and scores, with the fallback that keeps a list full."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from penchant_models.data import NO_KEYS, UNKNOWN, Flags, Floats, Keys
from penchant_models.model import Model, Source, Taste
from penchant_models.ranking.top import best, shortlist
from penchant_models.world import Basis, World

_MOST_SCORES_AT_ONCE = 8_000_000
_FEW = 512  # eligible items that are quicker to score one by one than in a scan
_NEW_ITEMS: dict[int, Source] = {Basis.FIELDS: "attributes", Basis.COUNTS: "trending"}


@dataclass(frozen=True, slots=True)
class Query:
    taste: Taste | None
    k: int
    at: float
    barred: Sequence[Keys] = ()
    candidates: Keys | None = None
    categories: Collection[str] | None = None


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
                lists[n] = self._entries(taste, *best(pool, row, query.k))
        for query, entries in zip(queries, lists, strict=True):
            if len(entries) < query.k:
                entries += self._fallback(query, [entry.item for entry in entries])
        return lists

    def judge(self, taste: Taste | None, at: float, items: Keys, *, stranger: bool) -> list[Judgement]:
        """The scores that `top` would give, eligible or not. Items may be `UNKNOWN`."""
        known = items != UNKNOWN
        placed = self.world.items.placed(items) & (taste is not None)
        scores = np.zeros(len(items), np.float32)
        if (rest := known & ~placed).any():
            scores[rest] = self.world.trend.counts[items[rest]] @ self.model.trend_mix(at, self.world)
        sources = np.where(known & (not stranger), np.where(scores > 0, "trending", "newest"), "baseline")
        sources = sources.astype(object)
        if taste is not None and placed.any():
            prepared = self.model.prepare(taste, at, self.world)
            scores[placed] = self.model.score([prepared], [at], [items[placed]], self.world)[0]
            sources[placed] = self._sources(taste, items[placed])
        ratings = [None] * len(items)
        if self.model.predicts_ratings:
            ratings = self.model.rate(taste, at, items, self.world).tolist()
        return list(map(Judgement, scores.tolist(), ratings, sources.tolist()))

    def _pools(self, tastes: Sequence[Taste], queries: Sequence[Query]) -> list[Keys]:
        """For each query, sorted items that include its k best and are all eligible and placed."""
        pools: list[Keys] = [NO_KEYS] * len(queries)
        wide = []
        for n, query in enumerate(queries):
            if query.candidates is not None or query.categories is not None:
                pools[n] = (self._eligible(query) & (self.world.items.basis != Basis.NOTHING)).nonzero()[0]
                if len(pools[n]) <= _FEW:
                    continue
            wide.append(n)
        step = max(1, _MOST_SCORES_AT_ONCE // max(1, len(self.world.shelf)))
        for start in range(0, len(wide), step):
            part = wide[start : start + step]
            rows = self.model.scan([tastes[n] for n in part], [queries[n].at for n in part], self.world)
            for n, row in zip(part, rows, strict=True):
                query = queries[n]
                depth = max(query.k, self.model.traits.rough_scan)
                if len(pools[n]):
                    pools[n] = pools[n][shortlist(row[pools[n]], depth)]
                    continue
                for keys in (self._unscorable(query.at), *query.barred):
                    row[keys] = -np.inf
                pools[n] = shortlist(row, depth)
        return pools

    def _unscorable(self, at: float) -> Keys:
        shown = self.world.shelf.open_at(at)
        if self._masked[0] is not shown:
            self._masked = (shown, (~shown | (self.world.items.basis == Basis.NOTHING)).nonzero()[0])
        return self._masked[1]

    def _eligible(self, query: Query) -> Flags:
        shown = self.world.shelf.open_at(query.at)
        if query.candidates is None:
            eligible = shown.copy()
        else:
            eligible = np.zeros(len(shown), bool)
            eligible[query.candidates] = shown[query.candidates]
        if query.categories is not None:
            eligible &= self.world.shelf.in_categories(query.categories)
        for keys in query.barred:
            eligible[keys] = False
        return eligible

    def _fallback(self, query: Query, taken: list[int]) -> list[Entry]:
        left = self._eligible(query)
        left[taken] = False
        if self._trend[0] != query.at:
            mix = self.model.trend_mix(query.at, self.world)
            self._trend = (query.at, (self.world.trend.counts @ mix).astype(np.float32))
        shares, wanted = self._trend[1], query.k - len(taken)
        pool = shortlist(np.where(left & (shares > 0), shares, -np.inf), wanted)
        keys, scores = best(pool, shares[pool], wanted)
        entries = [
            Entry(key, score, "trending") for key, score in zip(keys.tolist(), scores.tolist(), strict=True)
        ]
        if len(entries) < wanted:
            left[keys] = False
            pool = left.nonzero()[0][::-1]
            keys, _ = best(pool, self.world.shelf.published[pool], wanted - len(entries))
            entries += [Entry(key, 0.0, "newest") for key in keys.tolist()]
        return entries

    def _sources(self, taste: Taste, items: Keys) -> list[Source]:
        return [_NEW_ITEMS.get(basis, taste.source) for basis in self.world.items.basis[items].tolist()]

    def _entries(self, taste: Taste, items: Keys, scores: Floats) -> list[Entry]:
        return list(map(Entry, items.tolist(), scores.tolist(), self._sources(taste, items)))
