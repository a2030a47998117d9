"""One model's lists and scores, with the fallback that keeps a list full."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from penchant_models.data import NO_KEYS, UNKNOWN, Flags, Floats, Keys
from penchant_models.index.scope import Scope
from penchant_models.index.top import best, shortlist
from penchant_models.model import Model, Source, Taste
from penchant_models.world import Basis, World

_EXACTLY_ORDERED = 500
_FEW = 500  # items, which are quicker to score than to retrieve from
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

    It keeps work that queries share, so make a new one whenever an item has changed.
    """

    def __init__(self, model: Model[Any], world: World) -> None:
        self.model, self.world = model, world
        self._shown: Flags | None = None
        self._masks: tuple[Flags, Keys] = (np.zeros(0, bool), NO_KEYS)
        self._trending: tuple[float, int, Keys] = (0.0, -1, NO_KEYS)

    def top(self, queries: Sequence[Query]) -> list[list[Entry]]:
        """For each query its k best eligible items, or all of them if there are fewer."""
        groups = defaultdict[tuple[bool, int, float], dict[int, Taste]](dict)
        for n, (taste, k, at, *_) in enumerate(queries):
            if taste is not None:
                groups[taste.source == "similar", k, at][n] = self.model.prepare(taste, at, self.world)
        lists: list[list[Entry]] = [[] for _ in queries]
        for (_, k, at), group in groups.items():
            tastes = list(group.values())
            pools = self._pools(tastes, [queries[n] for n in group], k, at)
            scores = self.model.score(tastes, at, pools, self.world)
            for (n, taste), pool, row in zip(group.items(), pools, scores, strict=True):
                items, highest = best(pool, row, k)
                lists[n] = list(map(Entry, items.tolist(), highest.tolist(), self._sources(taste, items)))
        for query, entries in zip(queries, lists, strict=True):
            if len(entries) < query.k:
                left = self.eligible(query)
                left[[entry.item for entry in entries]] = False
                entries += self.entries(
                    None, query.at, self._fallback(left, query.at, query.k - len(entries))
                )
        return lists

    def order(self, query: Query, sample: Keys | None = None) -> Keys:
        """Every eligible item. It starts as `top` does, and goes on in the order of the model's scan.

        Given a `sample` of the catalogue, it leaves out all others but the first few hundred.
        """
        left, runs = self.eligible(query), []
        if query.taste is not None:
            taste = self.model.prepare(query.taste, query.at, self.world)
            # A deeper search may find items that the list itself misses.
            for depth in (query.k, _EXACTLY_ORDERED):
                (pool,) = self._pools([taste], [query], depth, query.at)
                pool = pool[left[pool]]
                runs.append(best(pool, self.model.score([taste], query.at, [pool], self.world)[0], depth)[0])
                left[runs[-1]] = False
            placed = left & self._scorable(query.at)[0]
            if len(rest := placed.nonzero()[0] if sample is None else sample[placed[sample]]):
                if sample is None:
                    scores = self.model.scan([taste], query.at, self.world)[0][rest]
                else:
                    scores = self.model.score([taste], query.at, [rest], self.world)[0]
                runs.append(best(rest, scores, len(rest))[0])
            left &= ~placed
        if sample is not None:
            runs.append(self._fallback(left, query.at, max(0, _EXACTLY_ORDERED - sum(map(len, runs)))))
            left[runs[-1]] = False
            left = _narrowed(left, Query(None, 0, 0, candidates=sample))
        return np.concatenate([*runs, self._fallback(left, query.at, int(np.count_nonzero(left)))])

    def entries(self, taste: Taste | None, at: float, items: Keys) -> list[Entry]:
        """These stored items as `top` would give them, eligible or not."""
        placed = self.world.items.placed(items) & (taste is not None)
        scores = np.zeros(len(items), np.float32)
        if not placed.all():
            scores[~placed] = self._shares(items[~placed], at)
        sources = np.where(scores > 0, "trending", "newest").astype(object)
        if taste is not None and placed.any():
            prepared = self.model.prepare(taste, at, self.world)
            scores[placed] = self.model.score([prepared], at, [items[placed]], self.world)[0]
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
        return Scope(_narrowed(self.world.shelf.open_at(query.at), query), query.barred).flags()

    def _pools(self, tastes: Sequence[Taste], queries: Sequence[Query], k: int, at: float) -> list[Keys]:
        """For each query, sorted items that include its k best and are all eligible and placed."""
        pools, scopes, (scorable, others) = dict[int, Keys](), {}, self._scorable(at)
        few = max(k, self.model.traits.rough_scan, _FEW)
        for n, query in enumerate(queries):
            if not query.narrows:
                scopes[n] = Scope(scorable, query.barred, others)
            elif np.count_nonzero((scope := Scope(_narrowed(scorable, query), query.barred)).open) > few:
                scopes[n] = scope
            else:
                pools[n] = scope.flags().nonzero()[0]
        if scopes:
            found = self.model.retrieve([tastes[n] for n in scopes], at, [*scopes.values()], k, self.world)
            for (n, scope), pool in zip(scopes.items(), found, strict=True):
                if len(pool) < min(k, len(scope.open) - len(others)):
                    pool = scope.shortlist(self.model.scan([tastes[n]], at, self.world)[0], few)
                pools[n] = pool
        return [pools[n] for n in range(len(queries))]

    def _scorable(self, at: float) -> tuple[Flags, Keys]:
        """Which items are open and placed, and the keys of all others."""
        shown = self.world.shelf.open_at(at)
        if self._shown is not shown:
            flags = shown & (self.world.items.basis != Basis.NOTHING)
            self._shown, self._masks = shown, (flags, (~flags).nonzero()[0])
        return self._masks

    def _fallback(self, left: Flags, at: float, wanted: int) -> Keys:
        """Trending items, then the newest."""
        if not wanted:
            return NO_KEYS
        leaders = self._leaders(at)
        if len(keys := leaders[left[leaders]][:wanted]) == wanted:
            return keys
        pool = left.nonzero()[0]
        shares = self._shares(pool, at)
        places = shortlist(np.where(shares > 0, shares, -np.inf), wanted)
        keys, _ = best(pool[places], shares[places], wanted)
        if len(keys) == wanted:
            return keys
        pool = pool[~(shares > 0)][::-1]
        return np.append(keys, best(pool, self.world.shelf.published[pool], wanted - len(keys))[0])

    def _leaders(self, at: float) -> Keys:
        """The start of the trending order."""
        if self._trending[:2] != (at, self.world.trend.edition):
            keys, bars = self.world.trend.leaders()
            shares = self._shares(keys, at)
            sure = shares > np.float32(bars @ self.model.trend_mix(at, self.world))
            self._trending = (at, self.world.trend.edition, best(keys[sure], shares[sure], len(keys))[0])
        return self._trending[2]

    def _shares(self, items: Keys, at: float) -> Floats:
        shares: Floats = self.world.trend.counts.take(items, axis=0) @ self.model.trend_mix(at, self.world)
        return shares.astype(np.float32)

    def _sources(self, taste: Taste, items: Keys) -> list[Source]:
        return [_NEW_ITEMS.get(basis, taste.source) for basis in self.world.items.basis[items].tolist()]


def _narrowed(flags: Flags, query: Query) -> Flags:
    if query.candidates is not None:
        wide, flags = flags, np.zeros(len(flags), bool)
        flags[query.candidates] = wide[query.candidates]
    for allowed in query.allowed:
        flags = flags & allowed
    return flags
