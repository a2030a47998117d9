from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from penchant_models.factorization.als import Als, AlsParams
from penchant_models.model import Taste
from penchant_models.ranking import Query, Ranker
from penchant_models.ranking.shaping import Shape, shaped
from penchant_models.shelf import Listing, Shelf
from penchant_models.trend import Trend
from penchant_models.world import ItemTable, World
from tests.support.arrays import events_of

SIZE = 3_000


def lists(offset=0.0, categories=True):
    """Item n ranks n + 1. The catalogue has three blocks, each of one category and one direction."""
    keys = np.arange(SIZE)
    vectors = np.column_stack([100 * np.eye(3)[keys // 1_000], offset - keys / SIZE]).astype(np.float32)
    shelf, trend = Shelf(), Trend()
    shelf.put([Listing(key, category=str(key // 1_000) if categories else None) for key in range(SIZE)])
    trend.add(events_of([(0, key, "impression", None, 0) for key in range(SIZE - 20) for _ in range(100)]))
    ranker = Ranker(
        Als(AlsParams(), {}), World(ItemTable({"vector": vectors, "basis": np.full(SIZE, 2)}), shelf, trend)
    )
    taste, dice = Taste("personal", {"vector": np.float32([0, 0, 0, 1])}), np.random.default_rng(0)
    return lambda k=10, barred=(), **shape: shaped(ranker, Query(taste, k, 1, barred), Shape(**shape), dice)


ask = lists()


def keys(entries):
    return [entry.item for entry in entries]


def factors(given):
    made = np.ones(SIZE, np.float32)
    made[list(given)] = list(given.values())
    return made


@pytest.mark.parametrize("offset", [-5, 0, 5])
def test_a_boost_divides_the_rank_whatever_the_sign_and_leaves_the_score(offset):
    entries = lists(offset)(k=6, factors=factors({0: 0.3, 5: 3, 2_499: 2_000}))
    assert keys(entries) == [2_499, 5, 1, 2, 0, 3]
    assert [entry.score for entry in entries] == pytest.approx([offset - key / SIZE for key in keys(entries)])


def test_diversity_reaches_categories_far_down_the_ranking_by_degrees():
    blocks = [Counter(key // 1_000 for key in keys(ask(k=30, diversity=d))) for d in (0.01, 0.6, 1)]
    assert blocks[0] == {0: 30}
    assert 10 < blocks[1][0] < 30
    assert max(blocks[2].values()) <= 16
    assert len(blocks[2]) == 3


def test_without_categories_diversity_goes_by_likeness():
    barred = [np.arange(100, 1_000)]
    assert keys(lists(categories=False)(k=2, barred=barred, diversity=1)) == [0, 1_000]


def test_exploration_gives_its_share_to_little_shown_items():
    drawn = [[e.item for e in ask(k=3, explore=0.1) if e.source == "explore"] for _ in range(300)]
    explored = [key for some in drawn for key in some]
    assert len(explored) == pytest.approx(90, abs=25)
    assert np.mean(np.array(explored) >= SIZE - 20) > 0.9
    assert len(set(explored)) > 15


@given(
    st.integers(1, 60),
    st.floats(0, 1),
    st.sampled_from([0, 0.5, 1]),
    st.lists(st.integers(0, 20), unique=True),
)
def test_a_shaped_list_is_full_and_eligible_with_pins_first_and_a_short_one_starts_a_long_one(
    k, diversity, explore, pins
):
    shape = {
        "barred": [np.arange(5)],
        "pins": np.array(pins, int),
        "diversity": diversity,
        "factors": factors({70: 9}),
    }
    entries, pinned = ask(2 * k, explore=explore, **shape), [key for key in pins if key >= 5][: 2 * k]
    assert len(set(keys(entries)) - set(range(5))) == 2 * k
    assert (
        [entry.item for entry in entries if entry.source == "pinned"]
        == keys(entries)[: len(pinned)]
        == pinned
    )
    assert keys(ask(k, **shape)) == keys(ask(2 * k, **shape))[:k]
