"""Filters, order, pages and reasons over HTTP."""

import json
import time

import pytest
import redis

from tests.support.hobbies import GEAR, SOON, START, gear, hobbies_in

MODELS = ["auto", "als", "mf", "trending"]
FAN = {"user": "baking:fan1", "at": SOON}


def similar(api, **request):
    return api.call("POST", "/v1/similar", {"item": "baking:1"} | request)


def why(api, item, **request):
    return api.get("/v1/admin/why", item=item, **request)


@pytest.mark.parametrize("model", MODELS)
def test_controls_work_on_both_routes_and_leave_scores_alone(one, model):
    controls = {
        "model": model,
        "repeats": True,
        "filter": {"category": "sailing", "price": {"$lt": 8}},
        "boost": [{"filter": {"id": "sailing:6"}, "factor": 100}],
        "pin": ["baking:2", "nothing", "sailing:7", "sailing:7"],
        "include": ["item"],
    }
    for answer in (one.answer(**FAN, **controls), similar(one, **controls)):
        entries = answer["items"]
        assert sorted(entry["item"]["attributes"]["price"] for entry in entries) == [*range(8)]
        assert [(e["id"], e["source"] == "pinned") for e in entries[:2]] == [
            ("sailing:7", True),
            ("sailing:6", False),
        ]
        assert answer["cursor"] is None
    entries = one.answer(**FAN, **controls, diversity=0.7, explore=0.5)["items"]
    scores = one.scores(FAN["user"], *(entry["id"] for entry in entries), model=model, at=SOON)
    assert [entry["score"] for entry in entries] == [score["score"] for score in scores]


def test_a_query_string_says_the_same_as_a_body(one):
    controls = {"filter": {"price": {"$gte": 5}}, "boost": [{"filter": {"price": 9}, "factor": 50}]}
    plain = FAN | {"pin": ["sailing:8", "sailing:20"], "diversity": 0.5, "explain": True, "include": "item"}
    by_query = one.get(
        "/v1/recommendations", **plain, **{name: json.dumps(v) for name, v in controls.items()}
    )
    assert by_query["items"] == one.answer(**plain, **controls)["items"]


def test_filters_and_fields_follow_an_edit_at_once(one, other):
    ask = {"filter": {"sale": True}, "include": "item"}
    assert '"sale"' in other.problem("POST", "/v1/recommendations", 422, json=ask)["detail"]
    for title in ("Sale", "Last days"):
        stored = one.call("PATCH", "/v1/items/baking:3", {"title": title, "attributes": {"sale": True}})
        assert [entry["item"] for entry in other.answer(**ask)["items"]] == [stored]


def test_max_age_counts_back_from_at(one):
    one.post("items", gear("fresh", 1, published_at=SOON - 7_000), gear("fresh", 2, published_at=SOON - 100))
    ages = (60, "1h", "PT2H", "0.5d")
    assert [len(one.ids(at=SOON, max_age=age)) for age in ages] == [0, 1, 2, 2]


def test_nothing_brings_back_a_hidden_expired_or_unpublished_item(one):
    closed = [
        gear("closed", 0, hidden=True),
        gear("closed", 1, expires_at=START),
        gear("closed", 2, published_at=SOON),
    ]
    one.post("items", *closed)
    ids = [item["id"] for item in closed]
    lift = [{"filter": {"category": "closed"}, "factor": 1_000}]
    assert "closed" not in hobbies_in(one.ids(k=500, pin=ids, boost=lift, explore=1, diversity=1))
    assert [why(one, id_)["rule"] for id_ in ids] == ["hidden", "expired", "unpublished"]


def test_pages_never_repeat_across_events_replicas_retraining_and_a_flush(shop, one):
    seen, request = (
        [],
        {"user": "pager", "model": "als", "k": 7, "category": ["baking", "sailing"], "repeats": True},
    )
    request |= {"pin": ["sailing:4"], "explore": 0.2}
    for page in range(9):
        answer = shop.replicas[page % 2].answer(**request)
        seen += [entry["id"] for entry in answer["items"]]
        request["cursor"] = answer["cursor"]
        one.click("pager", f"{('baking', 'sailing')[page % 2]}:{page}")
        if page == 3:
            shop.train("als", factors=5)
        if page == 5 and "redis_url" in shop.values:
            redis.from_url(shop.values["redis_url"]).flushall()
    assert (len(seen), len(set(seen)), request["cursor"]) == (2 * GEAR, 2 * GEAR, None)


def test_pages_end_at_a_thousand_and_a_changed_cursor_is_refused(api):
    api.post("items", *({"id": n} for n in range(1_200)))
    pages = [api.answer(k=450)]
    while cursor := pages[-1]["cursor"]:
        pages.append(api.get("/v1/recommendations", k=450, cursor=cursor))
    assert [len(page["items"]) for page in pages] == [450, 450, 100]
    for cursor in (pages[0]["cursor"][:-4], pages[0]["cursor"].swapcase(), "é", "A"):
        assert "cursor" in api.problem("POST", "/v1/recommendations", 422, json={"cursor": cursor})["detail"]


def test_reasons_name_own_items_by_id_and_title_but_never_a_deleted_or_unpublished_one(one):
    one.call("PATCH", "/v1/items/sailing:9", {"title": "<b>Rope</b>"})
    one.click("curious", "sailing:9")
    pinned, first = one.answer(user="curious", explain=True, pin="baking:1", k=2)["items"]
    assert pinned["reason"] == {"items": [], "text": "Featured."}
    assert first["reason"] == {"items": ["sailing:9"], "text": "Because of your interest in “<b>Rope</b>”."}
    assert one.answer(explain=True)["items"][0]["reason"]["items"] == []
    for entry in similar(
        one, item=["baking:1", "sailing:1"], explain=True, k=40, category=["baking", "sailing"]
    )["items"]:
        assert hobbies_in(entry["reason"]["items"]) == hobbies_in([entry["id"]])
    one.post("items", gear("sailing", "gone"))
    one.click("curious", "sailing:gone")
    one.call("DELETE", "/v1/items/sailing:gone")
    assert "gone" not in str(one.answer(user="curious", explain=True))
    assert why(one, "sailing:gone")["rule"] == "deleted"
    one.post("items", gear("sailing", "secret", published_at=SOON))
    assert "secret" not in str(
        [
            similar(one, item="sailing:secret", explain=True),
            one.answer(history="sailing:secret", explain=True),
        ]
    )


@pytest.mark.parametrize("model", MODELS)
def test_why_gives_the_rank_and_score_that_the_list_has(one, model):
    request = FAN | {
        "model": model,
        "diversity": 0.5,
        "boost": json.dumps([{"filter": {"price": 4}, "factor": 3}]),
    }
    entries = one.get("/v1/recommendations", **request, k=500)["items"]
    for rank in (1, 12, len(entries)):
        found = why(one, entries[rank - 1]["id"], **request)
        assert (found["rank"], found["eligible"], found["score"]) == (
            rank,
            len(entries),
            entries[rank - 1]["score"],
        )
        assert sum(found["parts"].values()) == pytest.approx(found["score"], abs=1e-4)
    assert why(one, "sailing:4", **request)["boost"] == 3


def test_why_names_the_rule_that_left_an_item_out(one):
    one.click("picky", "baking:5")
    one.click("picky", "baking:6", type="dislike")
    cursor = one.answer(k=1, pin="baking:7")["cursor"]
    rules = {
        "exclude": "baking:7",
        "cursor": cursor,
        "candidates": "x",
        "category": "x",
        "filter": '{"price": 0}',
    }
    for name, value in (rules | {"max_age": time.time() - START - 60}).items():
        found = why(one, "baking:7", user="picky", **{name: value})
        assert (found["rule"], found["rank"]) == (name, None)
    assert [why(one, f"baking:{n}", user="picky")["rule"] for n in (5, 6, 7)] == ["repeats", "dislike", None]
    one.problem("GET", "/v1/admin/why?item=nothing", 404)
