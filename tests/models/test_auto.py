from dataclasses import replace
from functools import cache
from itertools import count

import numpy as np
import pytest

from penchant_models.auto import budget, rehearsal
from penchant_models.auto.blend import Blend
from penchant_models.auto.questions import questions
from penchant_models.auto.replay import Replay
from penchant_models.clicks import Clicks
from penchant_models.data import UNKNOWN, Item, Snapshot, User
from penchant_models.evaluation.exam import Exam
from penchant_models.evaluation.past import Past
from penchant_models.evaluation.splits import Plan
from penchant_models.ranking import Query, Ranker
from penchant_models.run import Run
from penchant_models.shelf import Listing
from tests.support import news
from tests.support.arrays import Hobbies, add, events_of, fit, snapshot_of, top, world_of
from tests.support.hobbies import GEAR, SOON
from tests.support.visits import DAY, START, WIDTH, visits

REPLAY = Plan("replay", 0.1, most_lists=300)
NOW = START + 24 * DAY
known = Hobbies()


@cache
def walked(repeats=False):
    data = visits(1_600, repeats=repeats)
    return data, fit("auto", REPLAY.training_part(data), seconds=45, network=False)


@cache
def _of_hobbies():
    return fit("auto", known.data)


def hobbies():
    return _of_hobbies(), world_of(_of_hobbies(), known.data)


def ndcg(model, data, plan=REPLAY):
    return Exam(data, plan).give(model, lambda _: None)["ndcg"]


def doing(*events, at=SOON, passed=()):
    history = events_of([(0, item, kind, None, at) for item, kind in events])
    return User(UNKNOWN, history, np.ones(len(events), bool), {}, np.array(passed, np.int32))


def scores(model, world, user, items, at=SOON):
    judged = Ranker(model, world).judge(model.encode_user(user, world), at, np.array(items), stranger=False)
    return np.array([one.score for one in judged])


@pytest.mark.parametrize("split", ["replay", "time"])
@pytest.mark.slow
def test_it_is_no_worse_than_any_member_for_the_next_click_or_for_all_later_ones(split):
    (data, model), plan = walked(), replace(REPLAY, split=split, most_lists=600)
    others = [
        ndcg(fit(name, plan.training_part(data)), data, plan)
        for name in ("trending", "als", "ease", "follows")
    ]
    assert ndcg(model, data, plan) > 0.92 * max(others)


def test_it_reports_what_each_member_adds_and_drops_those_that_add_nothing():
    data, model = walked()
    gains = {name[5:]: gain for name, gain in model.findings.items() if name.startswith("adds.")}
    dropped = {name for name, gain in gains.items() if not gain}
    assert max(gains, key=gains.get) in ("follows", "trail")
    assert dropped
    assert not any(
        name.startswith(("member.", "ease.", "follows."))
        and name.removeprefix("member.").split(".")[0] in dropped
        for name in model.arrays
    )
    assert model.findings["ndcg"] > 0.8 * ndcg(model, data)


def test_a_visit_goes_on_from_its_last_click_and_a_later_one_does_not():
    data, model = walked()
    world, user = world_of(model, data), doing((30, "click"), (7, "click"), at=NOW)
    soon, later = (scores(model, world, user, range(WIDTH), at) for at in (NOW + 60, NOW + 3 * DAY))
    assert soon.argmax() == 8
    assert later[8] - np.median(later) < (soon[8] - np.median(soon)) / 2


@pytest.mark.slow
def test_a_returning_user_gets_their_favourite_with_repeats_and_their_shelf_without():
    data, model = walked(repeats=True)
    world, history = world_of(model, data), data.events[data.events.user == 6]
    taste = model.encode_user(User(6, history, np.zeros(len(history), bool), {}), world)
    again, fresh = Ranker(model, world).top(
        [Query(taste, 10, NOW + DAY, barred) for barred in ([], [history.item])]
    )
    assert again[0].item == history.item[0]
    assert {entry.item for entry in fresh} <= set(range(WIDTH)) - set(history.item.tolist())


def test_the_network_gives_the_same_score_in_any_list_and_alone():
    data, model = walked()
    world, user = world_of(model, data), doing((30, "click"), (7, "click"), at=NOW)
    entries = top(model, world, user, k=200)
    assert model.arrays["blend.first"].size
    assert top(model, world, user, k=3) == entries[:3]
    assert [scores(model, world, user, [entry.item])[0] for entry in entries] == [
        entry.score for entry in entries
    ]


@pytest.mark.parametrize("order", [1, -1])
def test_a_purchase_outweighs_a_view(order):
    found = scores(*hobbies(), doing(*[(0, "purchase"), (GEAR, "view")][::order]), range(2 * GEAR))
    assert found[1:GEAR].mean() > found[GEAR + 1 :].mean()


@pytest.mark.parametrize("clicks", [(), ((0, "click"), (GEAR, "click"))])
def test_a_dislike_pushes_similar_items_down(clicks):
    liking = doing(*clicks, (1, "dislike"))
    found = scores(*hobbies(), liking, range(2 * GEAR))
    assert found[2:GEAR].mean() < found[GEAR + 1 :].mean() - 0.5
    assert {entry.source for entry in top(*hobbies(), liking)} == {"personal" if clicks else "trending"}


def test_further_dislikes_never_lift_an_item():
    one, two = (
        scores(*hobbies(), doing((0, "click"), *[(n, "dislike") for n in items]), range(2 * GEAR))
        for items in ([1], [1, GEAR, GEAR + 1])
    )
    assert (two <= one + 1e-5).all()


def test_impressions_without_a_click_count_against_an_item_for_that_user_and_for_all():
    (model, world), user = hobbies(), doing((0, "click"))
    best, second = (entry.item for entry in top(model, world, user, k=2))
    assert top(model, world, doing((0, "click"), passed=[best] * 9), k=1)[0].item == second
    world.trend.add(events_of([(n, best, "impression", None, SOON) for n in range(2_000)]))
    assert top(model, world, user, k=1)[0].item == second


def test_a_bare_item_posted_after_training_rises_with_its_first_clicks():
    (model, world), user, new = hobbies(), doing((0, "click")), 2 * GEAR
    world = add(model, world, Item(new))
    world.shelf.put([Listing(new, published_at=SOON - 60)])
    assert new not in [entry.item for entry in top(model, world, user)]
    world.trend.add(events_of([(n, item, "click", None, SOON) for n in range(500, 800) for item in (0, new)]))
    assert (new, "trending") in [(entry.item, entry.source) for entry in top(model, world, user)]


def test_on_news_it_learns_that_age_is_what_counts():
    dice, times = np.random.default_rng(0), np.arange(6_000)
    articles = np.maximum(times // 20 - dice.geometric(0.25, len(times)) + 1, 0)
    data = snapshot_of([(n % 997, item, "click", None, 30 * n) for n, item in enumerate(articles.tolist())])
    auto, trending = (ndcg(fit(name, REPLAY.training_part(data)), data) for name in ("auto", "trending"))
    assert auto > 1.05 * trending


def test_it_predicts_ratings_only_if_the_log_has_some():
    model, world = hobbies()
    ratings = model.rate(model.encode_user(known.user(3), world), SOON, np.arange(2 * GEAR), world)
    assert ratings[:GEAR].mean() > 4 > 3 > ratings[GEAR:].mean()
    assert not walked()[1].predicts_ratings
    hurried = fit("auto", replace(known.data, events=known.data.events[np.arange(12_000) // 4]), seconds=1)
    assert ("mf.scale" in hurried.arrays, "bayesian.scale" in model.arrays) == (True, True)


def test_together_is_not_alike():
    pairs = [
        (user, item, "click", None, DAY * user) for user in range(60) for item in (user % 3, 3 + user % 3)
    ]
    data = replace(snapshot_of(pairs), items=[Item(key, "camera" if key < 3 else "lens") for key in range(6)])
    data = replace(data, items=[*data.items, Item(6, "camera")])
    model = fit("auto", data)
    world, cart = world_of(model, data), np.array([0, 1])
    queries = [
        Query(encode(cart, world), 5, SOON, [cart])
        for encode in (model.encode_similar, model.encode_together)
    ]
    alike, together = ([entry.item for entry in entries] for entries in Ranker(model, world).top(queries))
    assert set(together[:2]) == {3, 4}
    assert alike.index(2) < alike.index(5)


def test_members_never_see_the_events_that_the_blend_learns_from(monkeypatch):
    fitted, asked, fit_parts = [], [], rehearsal.fit_parts
    monkeypatch.setattr(
        rehearsal, "fit_parts", lambda data, *rest: fitted.append(data) or fit_parts(data, *rest)
    )
    monkeypatch.setattr(rehearsal, "questions", lambda *given: asked.extend(questions(*given)) or asked)
    fit("auto", known.data)
    assert 0 < len(fitted[0].events) <= min(question.row for question in asked)


def test_a_click_from_a_list_is_asked_before_the_list_and_held_against_it():
    data = Snapshot(
        news.shown([(0, [1, 2], [1]), (0, [3, 4, 5], [4])]), [{}], [Item(key) for key in range(6)]
    )
    asked = questions(Past(data), 3, 9, np.random.default_rng(0))
    assert [(one.row, one.answers.tolist(), one.shown.tolist()) for one in asked] == [
        (3, [4], [3, 5]),
        (3, [4], []),
    ]


def test_when_time_runs_out_the_replay_is_halved(monkeypatch):
    ticks, sizes, choose = count(0, 100), [], rehearsal.choose
    monkeypatch.setattr(
        rehearsal, "choose", lambda cases, *rest: sizes.append(len(cases.user)) or choose(cases, *rest)
    )
    for run in (Run(), Run(clock=lambda: next(ticks))):
        fit("auto", known.data, run)
    assert sizes[1] == pytest.approx(sizes[0] / 2, rel=0.1)


@pytest.mark.slow
def test_retraining_keeps_the_blend_and_the_networks_weights_until_the_log_has_outgrown_them(monkeypatch):
    monkeypatch.setattr(budget, "_LEAST_NETWORK_CLICKS", 100)
    monkeypatch.setattr("penchant_models.auto.model._LEAST_EVENTS_TO_RESUME", 100)
    data = visits(200)
    early, later = (
        replace(data, events=data.events[: int(share * len(data.events))]) for share in (0.75, 0.9)
    )
    first = fit("auto", early)
    second, third = (fit("auto", one, Run(earlier=first)) for one in (later, data))
    assert ("resumed" in second.findings, "resumed" in third.findings) == (True, False)
    np.testing.assert_equal(second.arrays["blend.learned"], first.arrays["blend.learned"])
    moved = np.abs(second.arrays["lstur.item.vector"] - first.arrays["lstur.item.vector"]).mean()
    assert 0 < moved < 0.3 * np.abs(first.arrays["lstur.item.vector"]).mean()
    titled = replace(later, items=[Item(item.key, f"shelf{item.key // WIDTH}") for item in data.items])
    assert "adds.content" in fit("auto", titled, Run(earlier=first)).findings
    monkeypatch.setattr(budget, "_NETWORK_CLICK", 1e6)
    assert ndcg(fit("auto", later, Run(earlier=first)), data) > 0.8 * ndcg(second, data)


def test_a_resumed_network_finds_the_new_clicks_in_a_moving_window_without_times():
    data = visits(60)
    events = replace(data.events, time=np.zeros(len(data.events)))
    first, later = (replace(data, events=events[start : start + 500]) for start in (0, 100))
    assert fit("lstur", first, epochs=1)._first_unseen(Clicks.of(later.events), later) == 400


@pytest.mark.parametrize(("first", "second"), [(0, 0), (32, 8)])
def test_the_compiled_blend_is_the_formula_that_torch_trains_wherever_an_item_stands(first, second):
    dice, count = np.random.default_rng(0), 23
    shapes = [count] * 4 + [(count, first), first, (first, second), second, second]
    blend = Blend(*(dice.standard_normal(shape, np.float32) for shape in shapes))
    blend, table = blend._replace(high=blend.low + 2), dice.standard_normal((count, 150), np.float32)
    expected = table.T @ blend.fixed + blend.within(table.T.clip(blend.low, blend.high))
    assert blend(table) == pytest.approx(expected, abs=1e-3)
    assert [blend(table[:, [n]].copy())[0] for n in range(150)] == blend(table).tolist()


def test_an_answer_stands_for_itself_unless_its_group_is_drawn_thinly():
    replay = Replay.__new__(Replay)
    replay._dice, groups = np.random.default_rng(0), [np.arange(100), np.arange(100, 90_101)]
    items, counts = replay._drawn(np.array([7, 500]), groups, [10, 10])
    assert len(set(items.tolist())) == 20
    assert counts.tolist() == [1, 10_000] + [11] * 9 + [10_000] * 9
