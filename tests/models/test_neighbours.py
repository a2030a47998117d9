import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

from penchant_models.data import Item, Snapshot, unnest
from penchant_models.factorization.liked import Liked, noise
from penchant_models.neighbours import runs
from penchant_models.neighbours.ease import Ease, EaseParams
from penchant_models.neighbours.links import Links
from penchant_models.run import Run, TrainingError
from tests.support import news
from tests.support.arrays import Hobbies, add, events_of, fit, snapshot_of, top, world_of
from tests.support.news import reader


def matrix(links, size):
    starts = np.pad(links.starts, (0, size + 1 - len(links.starts)), "edge")
    return sp.csr_array((links.strengths, links.targets, starts), (size, size)).toarray()


def test_ease_is_each_items_ridge_regression_on_the_others(monkeypatch):
    monkeypatch.setattr("penchant_models.neighbours.ease._ROWS_AT_ONCE", 16)
    data = Hobbies().data
    found = matrix(Links.of(unnest("ties", fit("ease", data).arrays)), 60)
    liked = Liked.of(data.events).matrix
    for item in (0, 17, 59):
        others, target = np.delete(liked.toarray(), item, 1), liked.toarray()[:, item]
        weights = np.linalg.solve(others.T @ others + noise(liked) ** 2 * np.eye(59), others.T @ target)
        np.testing.assert_allclose(found[:, item], np.insert(weights, item, 0), atol=1e-5)


def test_ease_and_follows_take_memory_by_their_links_and_not_by_the_square_of_the_catalogue():
    dice, size = np.random.default_rng(0), 1_000_000
    events = events_of([(0, 0)] * 50_000)
    items = np.append((dice.random(len(events) - 1) ** 4 * size).astype(np.int32), size - 1)
    data = Snapshot(replace(events, user=dice.integers(2_000, size=len(events)), item=items), [], [])
    runs.following(data.events[:9], 10, 100)
    tracemalloc.start()
    ease = Links.of(Ease.fit_ties(data, EaseParams(items=500, links=20), Run()))
    follows = runs.following(data.events, 10, 100)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6
    assert (len(ease.targets), np.diff(follows.starts).max()) == (500 * 20, 100)


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 5)), min_size=1, max_size=40), st.integers(1, 4))
def test_follows_counts_one_over_the_steps(rows, reach):
    expected, clicks = np.zeros((6, 6)), np.zeros((6, 1))
    for user in range(3):
        run = [item for who, item in rows if who == user]
        run = [item for n, item in enumerate(run) if run[n - 1 : n] != [item] or not n]
        for n, item in enumerate(run):
            clicks[item] += 1
            for step, later in enumerate(run[n + 1 : n + 1 + reach], 1):
                expected[item, later] += (later != item) / step
    np.testing.assert_allclose(
        matrix(runs.following(events_of(rows), reach, 9), 6), expected / (clicks + 5), atol=1e-6
    )


def test_together_means_one_user_within_an_hour_and_counts_them_once():
    moments = [(0, 0, 0), (1, 3, 10), (0, 1, 60), (0, 0, 70), (0, 1, 80), (0, 2, 4_000)]
    links = matrix(runs.together(events_of([(u, i, "click", None, t) for u, i, t in moments])), 4)
    assert np.argwhere(links).tolist() == [[0, 1], [1, 0]]
    assert links[0, 1] == pytest.approx(1 / 7)


def test_follows_goes_by_the_latest_click():
    data = snapshot_of([(user, (user + n) % 30) for user in range(90) for n in range(3)])
    model = fit("follows", data)
    world = world_of(model, data)
    assert [top(model, world, reader(*run), k=1)[0].item for run in ((20, 4), (4, 20))] == [5, 21]


@pytest.mark.parametrize("language", news.WORDS)
def test_content_matches_new_items_by_words_that_training_never_saw(language):
    data, (first, second) = news.reading(), news.WORDS[language]
    model = fit("content", data)
    new = [Item(60 + n, f"zebra{n} {word}") for n, word in enumerate([first[0], second[0], first[0]])]
    world = add(model, world_of(model, data), *new)
    assert top(model, world, reader(60), k=2, candidates=np.array([61, 62]))[0].item == 62


def test_content_follows_an_edit_in_lists_as_in_scores():
    data = replace(news.reading(), items=[Item(key, f"thing{key}") for key in range(2_000)])
    model = fit("content", data)
    world = add(model, world_of(model, data), Item(1_500, "thing3"), Item(3, "other"), Item(2_000, "thing3"))
    (entry,) = top(model, world, reader(2_000), k=1)
    assert (entry.item, entry.score) == (1_500, pytest.approx(1, abs=0.01))


def test_content_without_fields_says_what_to_send():
    with pytest.raises(TrainingError, match="needs items with a title"):
        fit("content", snapshot_of([(0, 0), (0, 1)]))
