"""Writes go to one replica and questions to the other."""

import json

import pytest

from tests.support import hobbies
from tests.support.hobbies import GEAR, SOON, START, gear, hobbies_in


@pytest.fixture
def writer(shop):
    return shop.replicas[0]


@pytest.fixture
def reader(shop):
    return shop.replicas[1]


def test_a_trained_user_gets_a_personal_list(reader):
    answer = reader.get("/v1/recommendations", user="sailing:fan1", k=7)
    assert (answer["model"], len(answer["items"])) == ("auto", 7)
    assert hobbies_in(entry["id"] for entry in answer["items"]) == {"sailing"}
    assert {entry["source"] for entry in answer["items"]} == {"personal"}


def test_each_click_changes_the_very_next_list(writer, reader):
    user, had = "baking:fan2", set()
    for _ in range(12):
        before = reader.answer(user=user)["items"]
        assert not had & {entry["id"] for entry in before}
        had.add(before[0]["id"])
        writer.click(user, before[0]["id"])
        assert reader.scores(user, before[1]["id"])[0]["score"] != before[1]["score"]


def test_a_stranger_goes_from_trending_to_attributes_to_personal(writer, reader):
    assert reader.sources(user="visitor") == reader.sources() == {"trending"}
    writer.post("users", {"id": "visitor", "attributes": {"club": "baking"}})
    assert (reader.sources(user="visitor"), hobbies_in(reader.ids(user="visitor"))) == (
        {"attributes"},
        {"baking"},
    )
    writer.call("PATCH", "/v1/users/visitor", {"attributes": {"club": "sailing"}})
    assert hobbies_in(reader.ids(user="visitor")) == {"sailing"}
    writer.click("visitor", "baking:1", "baking:2")
    assert (reader.sources(user="visitor"), hobbies_in(reader.ids(user="visitor"))) == (
        {"personal"},
        {"baking"},
    )


def test_history_and_attributes_count_for_one_call_alone(reader):
    history = ["sailing:1", "sailing:2", "unheard of"]
    ids = reader.ids(user="passer-by", history=history, k=GEAR - 2)
    assert hobbies_in(ids) == {"sailing"}
    assert not set(ids) & set(history)
    entries = reader.get("/v1/recommendations", attributes=json.dumps({"club": "baking"}))["items"]
    assert hobbies_in(entry["id"] for entry in entries) == {"baking"}
    assert reader.sources(user="passer-by") == {"trending"}
    plain, swayed = (reader.answer(user="baking:fan3", category="sailing", history=h) for h in ([], history))
    assert swayed["items"][0]["score"] > plain["items"][0]["score"]


def test_an_item_described_after_the_click_on_it_shapes_the_list(writer, reader):
    writer.click("early bird", "mystery")
    assert reader.sources(user="early bird", model="als") == {"trending"}
    writer.post("items", {"id": "mystery", "category": "sailing"})
    assert hobbies_in(reader.ids(user="early bird")) == {"sailing"}
    assert hobbies_in(reader.ids(user="early bird", model="als")) == {"sailing"}
    writer.call("DELETE", "/v1/items/mystery")


def test_a_new_item_is_placed_at_once_and_a_bare_one_comes_last(writer, reader):
    new = ["baking:new", "sailing:new", "bare"]
    writer.post("items", gear("baking", "new"), gear("sailing", "new"), {"id": "bare"})
    entries = reader.answer(user="baking:fan4", candidates=new[::-1], model="als")["items"]
    assert [entry["id"] for entry in entries] == new
    assert [entry["source"] for entry in entries] == ["attributes", "attributes", "newest"]
    for id_ in new:
        writer.call("DELETE", f"/v1/items/{id_}")


def test_hidden_expired_and_unpublished_items_stay_out(writer, reader):
    user = "sailing:fan5"
    best = reader.ids(user=user)[:3]
    changes = [{"hidden": True}, {"expires_at": SOON}, {"published_at": SOON}]
    writer.call("PATCH", "/v1/items", {"items": [{"id": i} | c for i, c in zip(best, changes, strict=True)]})
    assert reader.ids(user=user, candidates=best) == [best[1]]
    assert reader.ids(user=user, candidates=best, at=SOON) == [best[2]]
    assert len(reader.ids(user=user)) == 10
    assert {score["source"] for score in reader.scores(user, *best)} == {"personal"}
    restored = {"hidden": False, "expires_at": None, "published_at": START}
    writer.call("PATCH", "/v1/items", {"items": [{"id": id_} | restored for id_ in best]})
    assert reader.ids(user=user)[:3] == best


@pytest.mark.parametrize(
    ("repeats", "allowed"),
    [
        (False, {"impression"}),
        (True, {"impression", "view", "purchase"}),
        (["VIEW", "dislike"], {"impression", "view"}),
        ("view", {"impression", "view"}),
    ],
)
def test_repeats_says_which_events_bar_an_item(writer, reader, repeats, allowed):
    types = {f"baking:{n}": name for n, name in enumerate(["impression", "view", "purchase", "dislike"])}
    writer.post("events", *({"user": "regular", "item": item, "type": name} for item, name in types.items()))
    request = {"user": "regular", "repeats": repeats, "candidates": list(types)}
    assert {types[id_] for id_ in reader.ids(**request)} == allowed
    assert {types[entry["id"]] for entry in reader.get("/v1/recommendations", **request)["items"]} == allowed


def test_filters_apply_before_the_top_k(reader):
    plain = reader.ids(user="baking:fan6", k=12)
    assert reader.ids(user="baking:fan6", exclude=[*plain[:2], "unheard of"]) == plain[2:]
    others = reader.ids(user="baking:fan6", category=["sailing", "unheard of"])
    assert (len(others), hobbies_in(others)) == (10, {"sailing"})
    assert reader.ids(user="baking:fan6", candidates=[]) == []


@pytest.mark.parametrize("model", ["auto", "als", "mf", "trending"])
def test_scores_agree_with_lists(reader, model):
    entries = reader.answer(user="baking:fan7", model=model, at=SOON)["items"]
    scores = reader.scores("baking:fan7", *(entry["id"] for entry in entries), model=model, at=SOON)
    assert [(s["score"], s["source"]) for s in scores] == [(e["score"], e["source"]) for e in entries]
    assert {score["rating"] is None for score in scores} == {model not in ("auto", "mf")}


def test_an_unknown_user_or_item_scores_as_a_baseline(reader):
    for user, item in (("nobody", "baking:1"), ("baking:fan7", "nothing"), ("nobody", "nothing")):
        (score,) = reader.scores(user, item, model="mf")
        assert score["source"] == "baseline"
        assert 2.5 < score["rating"] < 4.5


def test_similar_takes_one_item_or_a_cart(reader):
    for cart in (["sailing:1"], ["sailing:1", "sailing:2"]):
        entries = reader.get("/v1/similar", item=cart, k=GEAR - len(cart))["items"]
        assert {entry["id"] for entry in entries} == {f"sailing:{n}" for n in range(GEAR)} - set(cart)
        assert reader.call("POST", "/v1/similar", {"item": cart, "k": 3})["items"] == entries[:3]
    assert "nothing" in reader.problem("GET", "/v1/similar?item=sailing:1&item=nothing", 404)["detail"]


def test_an_erased_user_is_a_stranger_and_returns_as_a_new_one(writer, reader):
    user = "baking:fan8"
    assert reader.sources(user=user) == {"personal"}
    writer.call("DELETE", f"/v1/users/{user}")
    assert reader.sources(user=user) == {"trending"}
    assert reader.get("/v1/events", user=user)["events"] == []
    writer.click(user, "sailing:1", "sailing:2", type="rating", value=5)
    assert hobbies_in(reader.ids(user=user)) == hobbies_in(reader.ids(user=user, model="mf")) == {"sailing"}


def test_a_model_that_was_never_trained_says_how_to_train_it(reader):
    problem = reader.problem("GET", "/v1/recommendations?model=bpr", 409)
    assert (problem["code"], "penchant train bpr" in problem["detail"]) == ("not_trained", True)


def test_before_any_training_lists_are_trending_and_then_newest(api):
    assert api.ids() == []
    api.post("items", {"id": "old", "published_at": START}, {"id": "new"})
    api.click("u", "liked", "loved", "loved", "liked", "loved", time=START)
    api.click("u", "loathed", type="dislike", time=START - 1)
    answer = api.answer(user="v")
    assert (answer["model"], answer["version"]) == ("auto", None)
    assert [entry["id"] for entry in answer["items"]] == ["loved", "liked", "new", "old", "loathed"]
    assert [entry["source"] for entry in answer["items"]] == ["trending"] * 2 + ["newest"] * 3
    api.call("DELETE", "/v1/users/u")
    assert api.sources(user="v") == {"newest"}


def test_a_rating_scale_that_shows_late_is_applied_to_earlier_ratings(api):
    api.click("u", "poor", type="rating", value=2)
    assert api.sources() == {"trending"}
    api.click("u", "good", type="rating", value=10)
    assert [(e["id"], e["source"]) for e in api.answer()["items"]] == [
        ("good", "trending"),
        ("poor", "newest"),
    ]


def test_scores_for_many_users_take_turns_and_all_come_from_one_version(site, api, monkeypatch):
    hobbies.populate(api)
    site.train("als")
    users = [user["id"] for user in hobbies.users()]
    pairs = [{"user": user, "item": item} for item in ("baking:1", "sailing:1") for user in users]
    answer, turns = api.service._reads._work, []

    def retrain_after_the_first(calls):
        turns.append(outcomes := answer(calls))
        if len(turns) == 1:
            site.train("als", factors=4)
            api.service.engine.tend()
        return outcomes

    with monkeypatch.context() as patch:
        patch.setattr("penchant.serving.service._USERS_A_TURN", 7)
        patch.setattr(api.service._reads, "_work", retrain_after_the_first)
        in_turns = api.call("POST", "/v1/scores", {"pairs": pairs, "model": "als"})
    monkeypatch.setattr("penchant.serving.service._USERS_A_TURN", len(users))
    assert len(turns) == 2 + -(-len(users) // 7)
    assert in_turns == api.call("POST", "/v1/scores", {"pairs": pairs, "model": "als"})
