"""Puts questions to members that never saw their answers, through the calls that serve lists."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from penchant_models.auto.member import Search
from penchant_models.auto.panel import Panel, is_large
from penchant_models.auto.questions import Question
from penchant_models.data import NO_KEYS, Arrays, Flags, Floats, Keys, Kind
from penchant_models.evaluation.past import Past
from penchant_models.index.scope import Scope
from penchant_models.index.top import best
from penchant_models.world import World

PLACES = 96
_OUT = -1e4
_SAMPLED = 2_000  # cases
# Rivals are drawn by their rough rank: up to 36 all of them, from there to 150 twenty-four, and so on.
_EDGES, _LEADING, _SIZES = [36, 150], 600, [36, 24, 16, 20]
_THIN = 500  # items that one rival stands for
_BARRING_SHARE = 0.25  # of the questions, where users come back to items


class Cases(NamedTuple):
    """For each question some items, of which the first are its answers."""

    features: Floats  # question × item × feature, in half precision
    log_counts: Floats  # of how many items each stands for, so that the softmax is the whole catalogue's
    wanted: Floats
    user: Keys
    is_next: Flags
    is_listed: Flags

    def sample(self) -> Floats:
        """The features of some of the items, one item a row."""
        some = self.take(slice(None, None, 1 + len(self.user) // _SAMPLED))
        return some.features[some.log_counts >= 0].astype(np.float32)

    def take(self, rows: slice | Keys | Flags) -> "Cases":
        return Cases._make(column[rows] for column in self)


class Replay:
    """Brings the live counts forward as it goes, so ask in order."""

    def __init__(self, past: Past, cut: int, panel: Panel, world: World, room: int, seed: int) -> None:
        self._past, self._panel, self._world, self._counted = past, panel, world, cut
        self._fresh, self._dice = np.arange(len(past.events)) >= cut, np.random.default_rng(seed)
        table, flags = np.zeros((room, PLACES), np.float32), np.zeros(room, bool)
        features = np.zeros((room, PLACES, len(panel.features)), np.float16)
        self._cases = Cases(features, table + _OUT, table, np.zeros(room, int), flags, flags.copy())
        self._filled = 0

    @property
    def cases(self) -> Cases:
        return self._cases.take(slice(self._filled))

    def ask(self, question: Question, retrieval: Floats) -> None:
        past, world, row = self._past, self._world, question.row
        if row > self._counted:
            world.trend.add(past.events[self._counted : row])
            self._counted = row
        own, at = past.rows_of(question.user), float(past.events.time[row])
        user, history = past.user(
            question.user, NO_KEYS if question.as_stranger else own[own < row], self._fresh
        )
        eligible = world.shelf.open_at(at).copy()
        if "own" in self._panel.columns and self._dice.random() > _BARRING_SHARE:
            history = history[history.kind == Kind.DISLIKE]
        eligible[history.item] = False
        possible = eligible[question.answers] | bool(len(question.shown))
        if not possible.any():
            return
        answers, places = np.unique(question.answers[possible], return_inverse=True)
        eligible[answers] = True
        state = self._panel.prepare(self._panel.encode(user, world), at, world)
        if len(question.shown):
            groups, sizes = [np.append(question.shown, answers)], [PLACES]
        else:
            leading = self._leading(state, Scope(eligible), at, retrieval)
            eligible[leading] = False
            groups, sizes = [*np.split(leading, _EDGES), eligible.nonzero()[0]], _SIZES
        items, counts = self._drawn(answers, groups, sizes)
        cases, n = self._cases, self._filled
        cases.features[n, : len(items)] = self._panel.describe([state], at, [items], world).T
        cases.log_counts[n, : len(items)] = np.log(counts)
        cases.wanted[n, : len(answers)] = np.bincount(places, question.weights[possible])
        cases.user[n], cases.is_listed[n] = question.user, len(question.shown)
        cases.is_next[n] = question.is_next and len(answers) == 1
        self._filled += 1

    def _leading(self, state: Arrays, scope: Scope, at: float, retrieval: Floats) -> Keys:
        """The likeliest items by their rough scores, in order."""
        panel, world = self._panel, self._world
        if is_large(world):
            (keys,) = panel.nominate(Search([state], [scope], at), retrieval, 1, world)
            return best(keys, retrieval @ panel.describe([state], at, [keys], world), _LEADING)[0]
        row = panel.scan([state], at, retrieval, world)[0]
        keys = scope.shortlist(row, _LEADING)
        return best(keys, row[keys], _LEADING)[0]

    def _drawn(self, answers: Keys, groups: Sequence[Keys], sizes: Sequence[int]) -> tuple[Keys, Floats]:
        """The answers and then rivals, up to so many of each group, and how many each stands for.

        An answer stands for itself, unless its group is drawn very thinly. There the network would learn
        to favour whatever is seldom drawn, so it stands for as many as a rival does (counter-matching).
        """
        items, counts = [answers], [np.ones(len(answers))]
        for group, size in zip(groups, sizes, strict=True):
            drawn = group[self._dice.choice(len(group), min(size, len(group)), replace=False)]
            drawn = drawn[(drawn[:, None] != answers).all(axis=1)]
            own = np.array([answer in group for answer in answers])
            items.append(drawn := drawn[: size - own.sum()])
            counts.append(np.full(len(drawn), each := (len(group) - own.sum()) / max(1, len(drawn))))
            if each > _THIN:
                counts[0][own] = each
        return np.concatenate(items), np.concatenate(counts)
