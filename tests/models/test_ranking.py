from unittest.mock import patch

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from penchant_models.factorization.als import Als, AlsParams
from penchant_models.model import Taste
from penchant_models.ranking import Query, Ranker
from penchant_models.shelf import Listing, Shelf
from penchant_models.trend import Trend
from penchant_models.world import ItemTable, World
from tests.support.arrays import events_of


@given(st.integers(0, 10**6), st.sampled_from([1, 9, 700, 6_000]), st.integers(1, 500), st.data())
def test_a_list_is_what_sorting_every_eligible_item_gives(seed, size, k, data):
    dice = np.random.default_rng(seed)
    # Few distinct vectors make many ties.
    vectors, basis = (
        dice.integers(-2, 3, (size, 3)).astype(np.float32),
        dice.integers(0, 3, size).astype(np.int8),
    )
    listings = [
        Listing(key, dice.random() < 0.9, dice.integers(12), dice.integers(9, 30), "ab"[dice.integers(2)])
        for key in range(size)
    ]
    trained = dice.integers(1, size + 1)
    table, shelf, trend = ItemTable({"vector": vectors[:trained], "basis": basis[:trained]}), Shelf(), Trend()
    table.put(np.arange(trained, size), {"vector": vectors[trained:], "basis": basis[trained:]})
    shelf.put(listings)
    clicked = dice.integers(size, size=size // 2)
    trend.add(events_of([(0, key, "click", None, 0) for key in clicked]))
    taste = data.draw(st.sampled_from([None, Taste("personal", {"vector": np.float32([1, -2, 0.5])})]))
    candidates = data.draw(st.sampled_from([None, dice.integers(size, size=size // 2), np.arange(0)]))
    categories = data.draw(st.sampled_from([None, ["a"], ["unheard of"]]))
    barred, counts = dice.integers(size, size=size // 10), np.bincount(clicked, minlength=size)

    def place(item):
        if taste and basis[item.key]:
            return 0, -(vectors[item.key] @ taste.arrays["vector"]), item.key
        return (1, -counts[item.key], item.key) if counts[item.key] else (2, -item.published_at, -item.key)

    allowed = set(range(size) if candidates is None else candidates.tolist()) - set(barred.tolist())
    eligible = [
        item
        for item in listings
        if item.key in allowed
        and item.listed
        and item.published_at <= 10 < item.expires_at
        and (categories is None or item.category in categories)
    ]
    masks = [np.array([item.category in categories for item in listings])] if categories else []
    ranker = Ranker(Als(AlsParams(), {}), World(table, shelf, trend))
    (entries,) = ranker.top([query := Query(taste, k, 10, [barred], candidates, masks)])
    expected = [item.key for item in sorted(eligible, key=place)]
    assert [entry.item for entry in entries] == expected[:k]
    assert ranker.order(query).tolist() == expected


_MOMENTS = st.integers(0, 12)
_LISTINGS = st.builds(Listing, st.integers(0, 9), st.booleans(), _MOMENTS, _MOMENTS | st.just(np.inf))


@given(st.lists(_MOMENTS | _LISTINGS, max_size=60))
def test_the_shelf_is_right_through_any_series_of_times_and_changes(steps):
    shelf, held = Shelf(), {}
    with patch("penchant_models.shelf._WATCHED", 2):
        for step in steps:
            if isinstance(step, Listing):
                shelf.put([step])
                held[step.key] = step
                continue
            expected = [key for key, one in sorted(held.items()) if one.listed and one[2] <= step < one[3]]
            assert shelf.open_at(step).nonzero()[0].tolist() == sorted(shelf.newest(step)) == expected
