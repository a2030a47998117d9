from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from penchant_models.auto import panel
from penchant_models.data import Item, User, in_order
from penchant_models.factorization import base
from penchant_models.factorization.als import Als, AlsParams
from penchant_models.index.scope import Scope
from penchant_models.model import Taste
from penchant_models.neighbours.contents import Contents
from penchant_models.ranking import Query, Ranker
from penchant_models.ranking.shaping import Shape, shaped, whole_order
from penchant_models.shelf import Listing, Shelf
from penchant_models.trend import Trend
from tests.support.arrays import add, events_of, fit, snapshot_of, world_of

ITEMS, TOPICS, WIDTH = 24_000, 60, 16


@cache
def indexed(*, clustered=True):
    """An `als` made of given vectors, with its data and some users' vectors."""
    dice = np.random.default_rng(0)
    centres = 3 * clustered * dice.standard_normal((TOPICS, WIDTH))
    items = centres[np.arange(ITEMS) % TOPICS] + dice.standard_normal((ITEMS, WIDTH))
    items *= dice.lognormal(0, 0.5 * clustered, (ITEMS, 1))
    users = (centres[dice.integers(TOPICS, size=200)] + dice.standard_normal((200, WIDTH))).astype(np.float32)
    data = snapshot_of([(199, ITEMS - 1)])
    data = replace(data, items=[Item(key, category=f"topic {key % TOPICS}") for key in range(ITEMS)])
    model = Als.assemble(data, AlsParams(), (np.arange(150), users[:150]), (np.arange(ITEMS), items))
    return model, data, users[150:]


def recall(ranker, queries):
    """Against scoring every eligible item."""
    shares = []
    for query, entries in zip(queries, ranker.top(queries), strict=True):
        eligible, found = ranker.eligible(query).nonzero()[0], [entry.item for entry in entries]
        taste = ranker.model.prepare(query.taste, query.at, ranker.world)
        scores = ranker.model.score([taste], query.at, [eligible], ranker.world)[0]
        assert len(set(found)) == len(found) == min(query.k, len(eligible))
        assert set(found) <= set(eligible.tolist())
        shares.append(np.isin(eligible[np.argsort(-scores)[: query.k]], found).mean())
    return np.mean(shares)


@pytest.mark.parametrize("clustered", [True, False])
@pytest.mark.parametrize("k", [10, 100])
def test_an_index_finds_the_exact_top_for_other_users_than_it_was_set_up_for(clustered, k):
    model, data, users = indexed(clustered=clustered)
    ranker = Ranker(model, world := world_of(model, data))
    assert recall(ranker, [Query(Taste("personal", {"vector": user}), k, 0) for user in users]) > 0.97
    assert recall(ranker, [Query(model.encode_similar(np.array([n]), world), k, 0) for n in range(50)]) > 0.97


def test_a_search_reads_a_small_part_of_the_catalogue(monkeypatch):
    model, data, users = indexed()
    ranker = Ranker(model, world := world_of(model, data))
    monkeypatch.setattr(world.items, "dot", None)
    assert len(ranker.top([Query(Taste("personal", {"vector": users[0]}), 10, 0)])[0]) == 10


@pytest.mark.parametrize("share", [0.0002, 0.03, 0.5])
def test_filters_and_a_long_history_leave_a_list_full_and_right(share):
    (model, data, users), dice = indexed(), np.random.default_rng(1)
    ranker, allowed = Ranker(model, world_of(model, data)), dice.random(ITEMS) < share
    had = [np.argsort(-model.arrays["item.vector"] @ user)[:500] for user in users]
    tastes = [Taste("personal", {"vector": user}) for user in users]
    assert recall(ranker, [Query(taste, 10, 0, allowed=[allowed]) for taste in tastes]) > 0.97
    assert (
        recall(ranker, [Query(taste, 10, 0, [keys]) for taste, keys in zip(tastes, had, strict=True)]) > 0.9
    )


def test_new_changed_and_hidden_items_count_at_once():
    model, data, users = indexed()
    world, query = world_of(model, data), Query(Taste("personal", {"vector": users[0]}), 3, 0)
    first, second, third = (entry.item for entry in Ranker(model, world).top([query])[0])
    world = add(model, world, Item(ITEMS, category="topic 1"), data.items[third]._replace(title="renamed"))
    assert world.items.added.tolist() == [ITEMS]
    rows = {
        name: world.items.take(name, np.array([first, first])) for name in ("vector", "basis", "shortness")
    }
    world.items.put(np.array([ITEMS, second]), rows | {"vector": rows["vector"] * np.float32([[2], [-1]])})
    world.shelf.put([Listing(first, listed=False)])
    assert [entry.item for entry in Ranker(model, world).top([query])[0]][:2] == [ITEMS, third]


@pytest.mark.parametrize("name", ["auto", "als", "ease", "follows"])
def test_a_model_on_a_large_catalogue_finds_what_scoring_every_item_does(name, monkeypatch):
    monkeypatch.setattr(base, "LARGE", 100)
    monkeypatch.setattr(panel, "LARGE", 100)
    dice, rows = np.random.default_rng(0), []
    for user in range(500):
        rows += [(user, user % 20 + 20 * int(300 * dice.random() ** 3)) for _ in range(20)]
    data = snapshot_of([rows[n] for n in dice.permutation(len(rows))])
    data = replace(data, items=[Item(key, f"topic{key % 20} w{key % 301}") for key, *_ in data.items])
    model = fit(name, data, **({"seconds": 2} if name == "auto" else {}))
    ranker, queries = Ranker(model, world := world_of(model, data)), []
    for user in range(30):
        history = data.events[data.events.user == user]
        taste = model.encode_user(User(user, history, np.zeros(len(history), bool), {}), world)
        queries.append(Query(taste, 10, len(rows), [history.item]))
    narrow = [query._replace(allowed=[np.arange(len(data.items)) % 7 == 0]) for query in queries]
    alike = [Query(model.encode_similar(np.array([n]), world), 10, len(rows)) for n in range(30)]
    assert min(recall(ranker, some) for some in (queries, narrow, alike)) > 0.9
    assert ranker.order(queries[0])[:10].tolist() == [entry.item for entry in ranker.top(queries[:1])[0]]


def test_contents_name_the_holders_of_a_common_label_and_any_item_added_since():
    items = [Item(key, category=f"kind {key % 3}") for key in range(3_600)]
    later = [Item(3_600 + n, "zebra quokka" if n < 2 else f"word{n}") for n in range(1_200)]
    table = (contents := Contents.fit(items)).item_table()
    table.put(np.arange(3_600, 4_800), contents.encode_items(later))

    def named(key, count):
        profile = contents.profile(np.array([key]), np.ones((1, 1), np.float32), table)
        return contents.nominate(profile, Scope(np.ones(4_800, bool), [np.array([key])]), count, table)

    assert (named(1, 10) % 3).tolist() == [1] * 10
    assert named(3_600, 1).tolist() == [3_601]


def test_the_newest_are_found_again_when_they_are_withdrawn():
    (shelf := Shelf()).put([Listing(key, published_at=key) for key in range(5_000)])
    assert sorted(shelf.newest(1e4)) == list(range(4_700, 5_000))
    shelf.put([Listing(key, False, key) for key in range(4_400, 5_000)])
    assert sorted(shelf.newest(1e4)) == list(range(4_100, 4_400))


@given(st.integers(0, 10**6), st.integers(0, 200), st.integers(1, 50))
def test_the_foremost_are_the_eligible_with_the_highest_scores(seed, size, count):
    dice = np.random.default_rng(seed)
    keys, scores = dice.permutation(300)[:size].astype(np.int32), dice.permutation(size).astype(np.float32)
    scope = Scope(dice.random(300) < 0.8, [dice.integers(300, size=40), np.array([31, 63, 299])])
    expected = [key for key in keys[np.argsort(-scores)] if scope.flags()[key]][:count]
    assert sorted(scope.foremost(keys, scores, count)) == sorted(expected)


@settings(max_examples=10)
@given(st.integers(0, 10**6))
def test_no_item_outside_the_leaders_passes_their_bars(seed):
    dice, trend = np.random.default_rng(seed), Trend()
    for step in range(5):
        times = step * dice.choice([600, 10**6]) + dice.integers(1_000, size=3_000)
        trend.add(events_of([(0, int(4_000 * dice.random() ** 2), "click", None, time) for time in times]))
        keys, bars = trend.leaders()
        assert 0 < len(keys) <= 1_600
        assert (np.delete(trend.counts, keys, axis=0) <= bars).all()


@given(st.integers(0, 10**6), st.sampled_from([0, 3, 2_000]), st.sampled_from([2, 2**31]))
def test_keys_are_put_in_order_stably(seed, size, bound):
    keys = np.random.default_rng(seed).integers(bound, size=size, dtype=np.int32)
    assert in_order(keys).tolist() == np.argsort(keys, kind="stable").tolist()


@pytest.mark.parametrize("personal", [True, False])
def test_a_sample_of_a_large_catalogue_serves_diversity_and_exploration(personal):
    (model, data, users), dice = indexed(), np.random.default_rng(0)
    world = world_of(model, data)
    world.shelf.put([Listing(key, category=f"topic {key // 400}") for key in range(ITEMS)])
    ranker, allowed = Ranker(model, world), np.arange(ITEMS) % 2 == 0
    query = Query(Taste("personal", {"vector": users[0]}) if personal else None, 10, 0, allowed=[allowed])
    varied = [entry.item for entry in shaped(ranker, query, Shape(diversity=1), dice)]
    assert (len({key // 400 for key in varied}), varied[0]) == (10, ranker.top([query])[0][0].item)
    order = whole_order(ranker, query, Shape(diversity=1), 50)
    assert (order[:10].tolist(), sorted(order.tolist())) == (varied, list(range(0, ITEMS, 2)))
    found = [entry.item for _ in range(60) for entry in shaped(ranker, query, Shape(explore=1), dice)]
    assert allowed[found].all()
    assert len(set(found) - set(ranker.order(query)[:500].tolist())) > 150
