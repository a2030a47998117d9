"""Stored requests, variants and their results."""

import time
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest

from penchant.records.requests import RecommendationRequest
from penchant.serving import mailing
from penchant.serving.results import lift
from tests.support.hobbies import hobbies_in

HALVES = {"a": {"request": {"k": 1}}, "b": {"request": {"k": 2}}}


def put(api, variants, name="home"):
    return api.call("PUT", f"/v1/admin/scenarios/{name}", {"variants": variants})


def variant(api, user, name="home"):
    return api.answer(user=user, scenario=name)["variant"]


def results(api, name="home"):
    return api.get(f"/v1/admin/scenarios/{name}/results")


def test_a_scenario_is_stored_as_given_and_a_call_adds_to_it(one, other):
    request = {
        "k": 3,
        "model": "als",
        "filter": {"cost": {"$lt": 3}},
        "exclude": ["baking:0"],
        "relation": "alike",
    }
    put(one, {"only": {"request": request}}, "cheap")
    assert other.get("/v1/admin/scenarios/cheap")["variants"] == {
        "only": {"share": 1, "request": request, "holdout": False}
    }
    answer = other.browser().answer(scenario="cheap")
    assert (answer["variant"], answer["model"], len(answer["items"])) == ("only", "als", 3)
    own = {"k": 50, "filter": {"category": "baking"}, "exclude": "baking:1"}
    assert sorted(other.ids(scenario="cheap", **own)) == [f"baking:{n}" for n in (2, 3, 4, 5)]
    assert hobbies_in(
        e["id"] for e in other.get("/v1/similar", item="sailing:9", scenario="cheap")["items"]
    ) == {"sailing"}
    assert other.get("/v1/admin/why", item="baking:9", scenario="cheap")["rule"] == "filter"
    stored = one.get("/v1/admin/scenarios/cheap")
    assert one.call("PUT", "/v1/admin/scenarios/cheap", stored) == stored
    one.problem(
        "PUT", "/v1/admin/scenarios/cheap", 409, json={"variants": {"a": {"request": {"model": "bpr"}}}}
    )
    hopeless = {"variants": {"a": {"request": {"model": "als", "relation": "together"}}}}
    one.problem("PUT", "/v1/admin/scenarios/cheap", 422, json=hopeless)
    one.call("DELETE", "/v1/admin/scenarios/cheap")
    other.problem("GET", "/v1/recommendations?scenario=cheap", 404)


@pytest.mark.parametrize(
    ("variants", "named"),
    [
        ({}, "variants"),
        ({"a": {"share": 0.5}, "b": {"share": 0.3}}, "80%"),
        ({"a": {"share": 1}, "b": {}}, "no users"),
        ({"a": {"request": {"user": "u"}}}, "user"),
        ({"a": {"request": {"filter": {"colour": "red"}}}}, "colour"),
    ],
)
def test_a_wrong_scenario_is_refused(one, variants, named):
    assert named in one.problem("PUT", "/v1/admin/scenarios/x", 422, json={"variants": variants})["detail"]


def test_a_variant_is_kept_across_replicas_and_logins(one, other):
    put(one, HALVES, "login")
    unswitched = 0
    for n in range(12):
        one.click(f"member{n}", "baking:1")
        first, second = (one.answer(user=f"{device}{n}", scenario="login") for device in ("phone", "laptop"))
        one.click(f"laptop{n}", "baking:2", recommendation_id=second["recommendation_id"])
        first, unswitched = first["variant"], unswitched + (n > 0 and first["variant"] == second["variant"])
        for device in ("phone", "laptop"):
            other.call("POST", "/v1/merges", {"from": f"{device}{n}", "into": f"member{n}"})
        assert {variant(other, f"{name}{n}", "login") for name in ("member", "phone", "laptop")} == {first}
    one.call("DELETE", "/v1/users/member0")
    arms = results(one, "login")["variants"].values()
    assert (sum(arm["users"] for arm in arms), sum(arm["attributed"]["clicks"] for arm in arms)) == (
        11,
        unswitched,
    )


def test_results_count_events_since_the_first_list_and_start_afresh_on_an_edit(api):
    variants = {"on": {"share": 1}, "off": {"share": 0, "holdout": True}}
    put(api, variants)
    api.click("u", "before")
    shown, _, _ = (api.answer(user="u", scenario="home")["recommendation_id"] for _ in range(3))
    api.answer(scenario="home")
    api.get("/v1/admin/why", user="admin", item="before", scenario="home")
    api.click("u", "backfilled", time=time.time() - 3_600)
    api.click("u", "i", "j", type="impression", recommendation_id=shown)
    api.click("u", "k", recommendation_id=shown)
    api.click("u", "k", type="purchase", revenue=9.5)
    api.click("u", "elsewhere", recommendation_id="other")
    api.click("stranger", "k")
    put(api, variants)
    found = results(api)
    assert found["control"] == "off"
    assert found["variants"]["on"] | {"lift": None} == {
        "users": 1,
        "lists": 3,
        "impressions": 2,
        "clicks": 2,
        "purchases": 1,
        "revenue": 9.5,
        "lift": None,
        "attributed": {"impressions": 2, "clicks": 1, "purchases": 0, "revenue": 0},
    }
    put(api, {"on": {"share": 0}, "off": {"share": 1, "holdout": True}})
    answer = api.answer(user="u", scenario="home")
    assert (answer["items"], answer["cursor"], answer["holdout"]) == ([], None, True)
    assert [(arm["users"], arm["clicks"]) for arm in results(api)["variants"].values()] == [(0, 0), (1, 0)]


def test_simulated_traffic_keeps_the_shares_and_shows_a_planted_lift(site, api, monkeypatch):
    monkeypatch.setattr("penchant.store.scenarios.secrets", SimpleNamespace(token_hex=lambda _: "seed"))
    put(api, {"old": {"share": 0.4}, "same": {"share": 0.2}, "better": {"share": 0.4}})
    api.post("items", {"id": "i"})
    users = [f"u{n}" for n in range(3_000)]
    answers = list(mailing.lists(site.deployment, RecommendationRequest(scenario="home"), users))
    assert Counter(a["variant"] for a in answers) == pytest.approx(
        {"old": 1_200, "same": 600, "better": 1_200}, abs=130
    )
    dice = np.random.default_rng(0)
    for name, rate in (("old", 1), ("same", 1), ("better", 1.5)):
        own = [answer["user"] for answer in answers if answer["variant"] == name]
        clicks = [dice.poisson(rate * dice.gamma(2, 0.5)) for _ in own]
        api.post(
            "events", *({"user": u, "item": "i"} for u, n in zip(own, clicks, strict=True) for _ in range(n))
        )
    found = results(api)
    same, better = (found["variants"][name]["lift"]["clicks"] for name in ("same", "better"))
    assert (found["confidence"], same["significant"], better["significant"]) == (0.975, False, True)
    assert 0 < better["low"] < 0.5 < better["high"]


def clicks(dice, size, rate=1.0):
    return dice.poisson(rate * dice.gamma(0.5, 4, size)).astype(float)


def revenue(dice, size, rate=1.0):
    return (dice.random(size) < 0.02 * rate) * dice.lognormal(3, 0.7, size)


@pytest.mark.parametrize(("draw", "sizes", "least"), [(clicks, (500, 500), 0.03), (revenue, (1_900, 100), 0)])
def test_identical_variants_are_called_different_about_one_time_in_twenty_at_most(draw, sizes, least):
    dice = np.random.default_rng(1)
    called = [lift(*(draw(dice, size) for size in sizes), 0.95).significant for _ in range(500)]
    assert least <= np.mean(called) <= 0.07


def test_the_interval_holds_the_true_lift_nineteen_times_in_twenty():
    dice = np.random.default_rng(2)
    lifts = [lift(clicks(dice, 800, 1.4), clicks(dice, 800), 0.95) for _ in range(300)]
    assert 0.92 <= np.mean([found.low < 0.4 < found.high for found in lifts]) <= 0.98
    assert all(found.significant == (found.low > 0) == (found.p_value < 0.05) for found in lifts)


@pytest.mark.parametrize(
    ("own", "control"), [([], []), ([3] * 5, [1] * 5), ([0] * 50, [0] * 50), ([1] * 50, [])]
)
def test_too_little_data_gives_no_verdict(own, control):
    found = lift(np.array(own, float), np.array(control, float), 0.95)
    assert (found.significant, found.p_value, found.low) == (False, None, None)
