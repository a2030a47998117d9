from dataclasses import replace

import numpy as np
import pytest
import scipy
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime

from penchant_models.data import Item, User
from penchant_models.neural.cclfm_head import Cases, Head
from penchant_models.neural.convolution import convolve, feature_count, spectra
from penchant_models.run import TrainingError
from tests.support import news
from tests.support.arrays import Hobbies, add, fit, snapshot_of, top, world_of
from tests.support.hobbies import GEAR
from tests.support.ratings import Tastes, error

vectors = st.lists(st.floats(-3, 3), min_size=1, max_size=40).map(np.array)
known = Hobbies()


def direct(x, y, count):
    z = np.zeros(count)
    for s in range(1 - len(y), len(x)):
        z[s] = sum(y[b] * x[s + b] for b in range(len(y)) if 0 <= s + b < len(x))
    return z


@pytest.mark.parametrize("library", [scipy, torch], ids=["scipy", "torch"])
@given(vectors, vectors)
def test_the_convolution_is_the_direct_sum_for_any_two_lengths(library, x, y):
    count = feature_count(len(x), len(y))
    array = torch.tensor if library is torch else np.array
    found = convolve(library, *(spectra(library, array(v), count) for v in (x, y)), count)
    assert count >= len(x) + len(y) - 1
    np.testing.assert_allclose(found.tolist(), direct(x, y, count), atol=1e-9)


def test_a_served_score_is_the_papers_formula_on_vectors_of_unequal_length():
    model = fit("cclfm", known.data, epochs=3, item_attributes=False)
    world = world_of(model, known.data)
    taste = model.encode_user(known.user(3), world)
    x, y, h = taste.arrays["signal"], model.arrays["item.vector"][7], model.arrays["head"]
    assert len(x) != len(y)
    np.testing.assert_array_equal(x[:32], model.arrays["users.ids"][3])
    expected = direct(x, y, len(h)).clip(-1, 1) @ h + model.arrays["bias"]
    assert model.score([taste], 0, [np.array([7])], world)[0] == pytest.approx([expected], abs=1e-5)


@pytest.mark.parametrize("logistic", [False, True])
def test_a_newcomers_vector_ends_where_the_loss_is_flat(logistic):
    dice = np.random.default_rng(0)
    head, precision = Head(dice.normal(size=12), 0.1, logistic), 20 * np.eye(4)
    cases = Cases(dice.normal(0, 0.4, (30, 5)), dice.integers(2, size=30), np.ones(30))
    user = np.array([0, 0, 0, 0, 0.3, -0.2])

    def loss(own):
        scores = head.scores(np.append(own, user[4:]), cases.items)
        each = (
            np.logaddexp(0, scores) - cases.wanted * scores if logistic else (scores - cases.wanted) ** 2 / 2
        )
        return each.sum() + own @ precision @ own / 2

    moved = head.adjust(user, precision, Cases(*(column[:0] for column in cases)), cases)
    assert moved[4:].tolist() == user[4:].tolist()
    assert np.abs(approx_fprime(moved[:4], loss)).max() < 0.01 * np.abs(approx_fprime(user[:4], loss)).max()


def test_the_target_follows_the_data_unless_it_is_given():
    clicks = news.reading()
    models = [
        fit("cclfm", data, epochs=1, **given)
        for data, given in ((known.data, {}), (clicks, {}), (known.data, {"target": "clicks"}))
    ]
    assert [(model.params.target, model.predicts_ratings) for model in models] == [
        ("ratings", True),
        ("clicks", False),
        ("clicks", False),
    ]
    with pytest.raises(TrainingError, match="needs ratings"):
        fit("cclfm", clicks, target="ratings")


def test_on_clicks_it_serves_trained_users_newcomers_and_attributes():
    model = fit("cclfm", known.data, target="clicks")
    newcomer = known.user(rates=[(GEAR + n, 5) for n in range(4)])
    for user in (known.user(200), newcomer, known.user(attributes={"club": "sailing"})):
        assert min(entry.item for entry in top(model, world_of(model, known.data), user)) >= GEAR


def test_it_predicts_ratings_better_than_the_averages():
    tastes = Tastes()
    assert error(fit("cclfm", tastes.training), tastes) < 0.9 * error(fit("average", tastes.training), tastes)


def test_attributes_that_are_switched_off_place_nobody():
    model = fit("cclfm", known.data, epochs=1, user_attributes=False, item_attributes=False)
    assert model.encode_user(known.user(attributes={"club": "sailing"}), world_of(model, known.data)) is None
    assert model.encode_items([Item(999, "sailing gear")])["basis"].tolist() == [0]


def test_a_large_catalogue_is_scored_only_in_part_and_gives_the_exact_top(monkeypatch):
    dice = np.random.default_rng(0)
    tags = [str(tag) for tag in range(40)]
    data = snapshot_of(
        [(user, int(item)) for user in range(200) for item in dice.normal(2 * user, 9, 20) % 400]
    )
    data = replace(data, items=[Item(key, tags=[tags[key // 10]]) for key in range(400)])
    model = fit("cclfm", data, epochs=6)
    new = [Item(400 + n, tags=dice.choice(tags, 3).tolist()) for n in range(8_000)]
    world, scored, score = add(model, world_of(model, data), *new), [], model.score
    monkeypatch.setattr(model, "score", lambda *args: scored.append(len(args[2][0])) or score(*args))
    for key in range(0, 200, 40):
        history = data.events[data.events.user == key]
        user = User(key, history, np.zeros(len(history), bool), {})
        (exact,) = score([model.encode_user(user, world)], [0], [np.arange(8_400)], world)
        exact[history.item] = -np.inf
        assert [entry.score for entry in top(model, world, user, k=10)] == np.sort(exact)[:-11:-1].tolist()
    assert max(scored) < 1_100
