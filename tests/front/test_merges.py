"""Logins, aliases and erasure."""

from datetime import timedelta

import pytest

from penchant.cache import user_key
from penchant.files import importer
from penchant.files.options import Options
from penchant.scalars import now
from tests.support.hobbies import SOON, hobbies_in


def merge(api, source, into):
    return api.call("POST", "/v1/merges", {"from": source, "into": into})


def had(api, user):
    return [(event["user"], event["item"]) for event in api.get("/v1/events", user=user)["events"]]


def test_a_merge_reaches_a_cached_member_and_the_alias_goes_on_working(one, other):
    one.post("users", {"id": "v", "attributes": {"a": 1, "b": 1}}, {"id": "m", "attributes": {"b": 2}})
    one.click("v", "sailing:1", "sailing:2")
    one.click("m", "sailing:3")
    assert "sailing:1" in other.ids(user="m", k=60)
    other.ids(user="v")
    assert [merge(one, "v", "m")["moved"] for _ in range(2)] == [2, 0]
    assert not {"sailing:1", "sailing:2", "sailing:3"} & set(other.ids(user="m", k=60))
    one.click("v", "sailing:4")
    assert had(other, "v") == had(other, "m") == [("m", f"sailing:{n}") for n in (1, 2, 3, 4)]
    pairs = [{"user": user, "item": "sailing:9", "at": SOON} for user in ("v", "m")]
    first, second = other.call("POST", "/v1/scores", {"pairs": pairs})["scores"]
    assert first == second
    assert other.get("/v1/users/v") == {"id": "m", "attributes": {"a": 1, "b": 2}}
    one.post("users", {"id": "v", "attributes": {"c": 3}})
    assert one.call("PATCH", "/v1/users/v", {"attributes": {"d": 4}}) == {
        "id": "m",
        "attributes": {"c": 3, "d": 4},
    }
    assert "v" not in {user["id"] for user in one.get("/v1/users", limit=1_000)["users"]}


def test_a_trained_members_factors_take_in_a_trained_visitors_ratings(one):
    def sailing():
        scores = one.scores("baking:fan2", *(f"sailing:{n}" for n in range(30)), model="mf")
        return sum(score["rating"] for score in scores) / 30

    before = sailing()
    for n in range(3):
        merge(one, f"sailing:fan{n}", "baking:fan2")
    assert sailing() > before + 1


def test_aliases_follow_their_user_and_two_members_never_become_one(one):
    one.click("a", "baking:1")
    for source, into in (("a", "b"), ("b", "c"), ("c", "a"), ("c", "c"), ("d", "a")):
        assert merge(one, source, into)["user"] == ("b" if source == "a" else "c")
    assert had(one, "a") == had(one, "d") == [("c", "baking:1")]
    one.problem("POST", "/v1/merges", 409, json={"from": "a", "into": "someone else"})


def test_only_an_anonymous_visitors_own_token_proves_a_merge(one):
    visitor = one.browser()
    visitor.post("events", *({"item": f"sailing:{n}"} for n in range(3)))
    for token in (one.browser("baking:fan3").key, "made up"):
        one.problem("POST", "/v1/merges", 422, json={"from_token": token, "into": "joiner"})
    one.call("POST", "/v1/merges", {"from_token": visitor.key, "into": "joiner"})
    assert hobbies_in(one.browser("joiner").ids()) == {"sailing"}


def test_a_merged_visitors_token_sends_late_events_and_then_ends(one, monkeypatch):
    visitor, earlier = one.browser(), one.browser("returner")
    merge(one, visitor.user, "account")
    visitor.post("events", {"item": "baking:1"})
    assert had(one, "account") == [("account", "baking:1")]
    visitor.problem("POST", "/v1/tokens", 401)
    one.call("DELETE", "/v1/users/returner")
    merge(one, "returner", "account")
    earlier.problem("GET", "/v1/recommendations", 401)
    monkeypatch.setattr("penchant.store.endings.now", lambda: now() + timedelta(minutes=11))
    visitor.problem("GET", "/v1/recommendations", 401)


@pytest.mark.parametrize("by_alias", [False, True])
def test_erasure_ends_tokens_and_aliases(shop, one, other, by_alias):
    visitor, member, idle = one.browser(), one.browser("leaver"), one.browser()
    visitor.post("events", {"item": "baking:1"})
    merge(one, visitor.user, "leaver")
    assert visitor.sources() == {"personal"}
    for user in (visitor.user if by_alias else "leaver", idle.user):
        one.call("DELETE", f"/v1/users/{user}")
    assert one.service.deployment.cache.get([user_key(visitor.user)]) == [None]
    one.click("leaver", "sailing:1")
    for browser in (visitor, member, idle):
        for route, body in (
            ("recommendations", {}),
            ("tokens", {}),
            ("events", {"events": [{"item": "baking:2"}]}),
        ):
            other.using(browser.key).problem("POST", f"/v1/{route}", 401, json=body)
    assert (had(other, visitor.user), had(other, "leaver")) == ([], [("leaver", "sailing:1")])
    assert other.browser("leaver").sources() == {"personal"}


def test_a_file_adds_nothing_twice_after_its_users_were_merged(shop, one, tmp_path):
    (path := tmp_path / "log.csv").write_text("user,item,time\nguest,baking:1,2024-01-31\n")
    for _ in range(2):
        importer.check_file(path, "events", Options(), print).store(shop.db, print)
        merge(one, "guest", "host")
    assert had(one, "host") == [("host", "baking:1")]
