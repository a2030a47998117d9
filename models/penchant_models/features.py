"""Turns titles, tags and attributes into sparse rows of features."""

import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
import regex
import scipy.sparse as sp
from xxhash import xxh3_64_intdigest

from penchant_models.data import Array, Arrays, Attributes, Flags, Floats, Item, Keys

Sparse = sp.csr_array[np.float32, tuple[int, int]]

# The control character keeps an item's own fields apart from any attribute.
TOPICS = ("\0category", "\0subcategory")
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_RUNS = regex.compile(rf"([{_UNSPACED}]+)|([\w--[{_UNSPACED}]]+)", regex.V1)
_MOST_CHARACTERS = 2_000  # of one text
_MOST_FEATURES = 100_000
_OCTILES = np.arange(1, 8) / 8


class Description(NamedTuple):
    texts: Sequence[str]
    labels: Attributes
    meaning: Floats | None = None

    @classmethod
    def of_user(cls, attributes: Attributes) -> Self:
        return cls((), attributes)

    @classmethod
    def of_item(cls, item: Item) -> Self:
        own = {TOPICS[0]: item.category, TOPICS[1]: item.subcategory, "\0tags": item.tags}
        labels = {**(item.attributes or {}), **{name: value for name, value in own.items() if value}}
        return cls([text for text in (item.title, item.text) if text], labels, item.meaning)


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def words(text: str) -> Iterator[str]:
    """Words in any language. Scripts written without spaces give their characters and pairs of them."""
    for unspaced, word in _RUNS.findall(_folded(text[:_MOST_CHARACTERS])):
        if word:
            yield word
        else:
            yield from unspaced
            yield from (unspaced[n : n + 2] for n in range(len(unspaced) - 1))


def hashed(token: str) -> int:
    return xxh3_64_intdigest(token.encode())


def places(known: Array, hashes: Array) -> tuple[Keys, Flags]:
    """Where each hash stands among the known ones, which are sorted, and whether it is there."""
    columns = np.searchsorted(known, hashes)
    found = columns < len(known)
    found[found] = known[columns[found]] == hashes[found]
    return columns, found


@lru_cache(4_096)
def _ranges(name: str, octile: int) -> tuple[str, ...]:
    return tuple(f"{name}/{n}={octile // n}" for n in (1, 2, 4))


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


class Vocabulary:
    """The features seen in training, kept as hashes so that a bundle holds nobody's text."""

    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays
        self._edges = dict(zip(arrays["numeric"].tolist(), arrays["edges"].tolist(), strict=True))

    def __len__(self) -> int:
        return len(self.arrays["hashes"])

    @classmethod
    def open(cls, described: Sequence[Description]) -> Self:
        """One that knows only how numbers are spread, and so can give `tokens` but no `rows`."""
        numbers = defaultdict(list)
        for description in described:
            for name, value in description.labels.items():
                if _is_number(value):
                    numbers[hashed(name)].append(value)
        edges = [
            np.quantile(np.array(values, float), _OCTILES, method="lower") for values in numbers.values()
        ]
        arrays = {
            "numeric": np.array(list(numbers), np.uint64),
            "edges": np.reshape(edges, (-1, len(_OCTILES))),
        }
        return cls(arrays)

    @classmethod
    def fit(cls, described: Sequence[Description], least: int) -> tuple[Self, Sparse]:
        """Keeps the features that at least `least` rows have, and gives those rows too."""
        vocabulary = cls.open(described)
        tokens = vocabulary.tokens(described)
        hashes, counts = np.unique(tokens[1], return_counts=True)
        kept = np.argsort(-counts, kind="stable")[:_MOST_FEATURES]
        kept = np.sort(kept[counts[kept] >= least])
        vocabulary.arrays = {**vocabulary.arrays, "hashes": hashes[kept]}
        return vocabulary, vocabulary._matrix(len(described), *tokens)

    def rows(self, described: Sequence[Description]) -> Sparse:
        return self._matrix(len(described), *self.tokens(described))

    def _fields(self, description: Description) -> Iterator[set[str]]:
        for text in description.texts:
            yield set(words(text))
        for name, value in description.labels.items():
            if isinstance(value, (str, bool)):  # a tuple is quicker than a union
                yield {f"{name}={_folded(str(value))}"}
            elif isinstance(value, (int, float)):
                # The value itself, as it may be a code, and its half, quarter and eighth of the range.
                octile = bisect_left(self._edges.get(hashed(name), ()), float(value))
                yield {f"{name}={value:.15g}", *_ranges(name, octile)}
            else:
                yield {f"{name}={_folded(label)}" for label in value}

    def tokens(self, described: Sequence[Description]) -> tuple[Array, Array, Array]:
        """Row, hash and weight of every token. Each field weighs the same, however many tokens it has."""
        rows, sizes, hashes = [], [], list[int]()
        for row, description in enumerate(described):
            for tokens in filter(None, self._fields(description)):
                rows.append(row)
                sizes.append(len(tokens))
                hashes.extend(map(xxh3_64_intdigest, map(str.encode, tokens)))
        counts = np.array(sizes, int)
        weights = np.repeat(counts.astype(np.float32) ** -0.5, counts)
        return np.repeat(np.array(rows, np.int32), counts), np.array(hashes, np.uint64), weights

    def _matrix(self, height: int, rows: Array, hashes: Array, weights: Array) -> Sparse:
        known = self.arrays["hashes"]
        columns, found = places(known, hashes)
        matrix: Sparse = sp.csr_array((weights[found], (rows[found], columns[found])), (height, len(known)))
        return matrix
