"""Word vectors that are learned from the log itself, in any language."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from penchant_models.data import Arrays, Floats, Keys
from penchant_models.features import Description, Sparse, hashed, places, words

_WIDTH = 48
_MOST_WORDS = 100_000
_TITLE_WORDS = 32
_LEAST_HOLDERS = 2
_MOST_CLICKS = 2_000_000
_ROUNDS = 4


class Titles(NamedTuple):
    """Some titles, end to end. Title n runs from `starts[n]` to `starts[n + 1]`."""

    words: Keys
    starts: Keys
    gists: Floats  # the direction of each title's words together; zero if it has none


class Lexicon:
    """Words lie close together if the same users click titles that have them.

    Their vectors are the leading singular vectors of users × words, weighed by TF-IDF. A network that
    learns them itself uses them to tell old articles apart, which says nothing about new ones.
    """

    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays

    @property
    def vectors(self) -> Floats:
        return self.arrays["vectors"]

    @classmethod
    def fit(cls, described: Sequence[Description], user: Keys, item: Keys, seed: int) -> Self:
        """From clicks, sorted by user, whose items index `described`."""
        titles = list(map(_hashes, described))
        holders = Counter(word for title in titles for word in dict.fromkeys(title))
        kept = {word: n for word, n in sorted(holders.most_common(_MOST_WORDS)) if n >= _LEAST_HOLDERS}
        known = np.array(list(kept), np.uint64)
        rarity = 1 + np.log(len(titles) / np.array(list(kept.values()), np.float32))
        rows = _weighed(*_numbered(titles, known), rarity)
        sample = user % (1 + len(user) // _MOST_CLICKS) == 0
        clicks = np.ones(sample.sum(), np.float32), (user[sample], item[sample])
        readers = _unit_rows(sp.csr_array(clicks, (int(user.max()) + 1, len(titles))) @ rows)
        vectors = np.random.default_rng(seed).standard_normal((len(known), _WIDTH), np.float32)
        for _ in range(_ROUNDS):
            vectors = np.linalg.qr(readers.T @ (readers @ vectors)).Q
        mean = (rows @ vectors).sum(axis=0) / max(1, int(np.count_nonzero(np.diff(rows.indptr))))
        return cls({"hashes": known, "rarity": rarity, "vectors": vectors, "mean": mean.astype(np.float32)})

    def read(self, described: Sequence[Description]) -> Titles:
        """The first words of each title, without those that training never saw."""
        numbers, starts = _numbered(list(map(_hashes, described)), self.arrays["hashes"])
        gists = _weighed(numbers, starts, self.arrays["rarity"]) @ self.vectors - self.arrays["mean"]
        gists *= (np.diff(starts) > 0)[:, None] / (np.linalg.norm(gists, axis=1, keepdims=True) + 1e-4)
        return Titles(numbers, starts, gists)


def _hashes(described: Description) -> list[int]:
    return [hashed(word) for text in described.texts[:1] for word in list(words(text))[:_TITLE_WORDS]]


def _numbered(titles: Sequence[list[int]], known: Keys) -> tuple[Keys, Keys]:
    numbers, found = places(known, np.array([word for title in titles for word in title], np.uint64))
    return numbers[found], np.append(0, np.cumsum(found))[np.cumsum([0, *map(len, titles)])]


def _weighed(numbers: Keys, starts: Keys, rarity: Floats) -> Sparse:
    return _unit_rows(
        sp.csr_array((rarity[numbers], numbers, starts), (len(starts) - 1, len(rarity)), copy=True)
    )


def _unit_rows(rows: Sparse) -> Sparse:
    rows.sum_duplicates()
    rows.data /= np.repeat(np.sqrt(rows.power(2).sum(axis=1)), np.diff(rows.indptr))
    return rows
