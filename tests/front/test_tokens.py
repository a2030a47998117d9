"""What a browser may do, and what it may not."""

import time
from datetime import datetime, timedelta

import pytest

from penchant.access import Token
from penchant.errors import Invalid
from penchant.settings import Settings
from penchant.store import identity
from tests.support.client import API_KEY, PUBLIC_KEY, Site, bearer
from tests.support.hobbies import SOON, hobbies_in

CLICK = {"item": "baking:1"}
FORBIDDEN = [
    ("tokens", {"user": "baking:fan1"}),
    ("recommendations", {"user": "baking:fan1"}),
    ("similar", {"item": "baking:1", "user": "baking:fan1"}),
    ("scores", {"pairs": [CLICK, CLICK | {"user": "baking:fan1"}]}),
    ("scores", {"pairs": [CLICK | {"at": SOON}]}),
    ("recommendations", {"at": SOON}),
    (
        "recommendations",
        {"filter": {"$or": [{"price": 1}, {"$not": {"attributes.cost": {"$exists": True}}}]}},
    ),
    ("recommendations", {"filter": {"unheard of": 1}}),
    ("similar", {"item": "baking:1", "boost": [{"filter": {"cost": {"$lt": 3}}, "factor": 9}]}),
    *(
        ("events", {"events": [CLICK, CLICK | fields]})
        for fields in (
            {"user": "baking:fan1"},
            {"item": "made up"},
            {"type": " Purchase"},
            {"value": 0},
            {"type": "rating", "value": 5},
            {"revenue": 1},
            {"time": SOON},
        )
    ),
]


def test_a_visitor_gets_a_token_and_a_list_that_follows_their_clicks(one, other):
    visitor = one.browser()
    life = datetime.fromisoformat(visitor.session["expires_at"]).timestamp() - time.time()
    assert life == pytest.approx(30 * 86_400, abs=60)
    assert visitor.user != one.browser().user
    visitor.post("events", *({"item": f"sailing:{n}"} for n in range(3)))
    renewed = other.using(visitor.key).call("POST", "/v1/tokens")
    assert renewed["user"] == visitor.user
    assert hobbies_in(other.using(renewed["token"]).ids()) == {"sailing"}
    assert visitor.call("POST", "/v1/scores", {"pairs": [CLICK]})["scores"][0]["source"] == "personal"


@pytest.mark.parametrize(("route", "body"), FORBIDDEN, ids=range(len(FORBIDDEN)))
def test_a_token_is_refused_what_only_a_back_end_may_do(one, route, body):
    visitor = one.browser()
    visitor.problem("POST", f"/v1/{route}", 403, json=body)
    assert one.get("/v1/events", user=visitor.user)["events"] == []


def test_the_public_key_cannot_name_a_user(one):
    one.using(PUBLIC_KEY).problem("POST", "/v1/tokens", 403, json={"user": "baking:fan1"})


def test_a_browser_sees_public_attributes_alone(one):
    ask = {"filter": {"price": 4, "category": "baking"}, "include": "item"}
    seen = [caller.answer(**ask)["items"][0]["item"]["attributes"] for caller in (one, one.browser(), one)]
    assert seen == [{"price": 4, "cost": 2}, {"price": 4}, {"price": 4, "cost": 2}]


def test_a_browsers_event_ids_cannot_take_a_back_ends(one):
    visitor, event = one.browser(), CLICK | {"id": "order-1"}
    assert visitor.post("events", event, event) == {"stored": 1, "duplicates": 1}
    assert one.post("events", event | {"user": "buyer"})["stored"] == 1


def test_a_forged_or_expired_token_is_refused(one, tmp_path):
    with Site(data_dir=tmp_path) as elsewhere, elsewhere.db.read() as connection:
        foreign = elsewhere.deployment.keyring(connection).sign(Token("u", False, 0, SOON))
    expired = one.service.engine.keyring.sign(Token("u", False, 0, int(time.time()) - 1))
    head, _, seal = one.browser().key.split(".")
    for token in (foreign, expired, f"{head}.{foreign.split('.')[1]}.{seal}", "a.b.c"):
        one.using(token).problem("GET", "/v1/recommendations", 401)


def test_calls_and_new_visitors_are_limited_and_a_back_end_is_not(shop):
    api = shop.replica(browser_calls=5, new_visitors=2)
    first, second = api.browser(), api.browser()
    forged = bearer(PUBLIC_KEY) | {"X-Forwarded-For": "192.0.2.1"}
    assert api.problem("POST", "/v1/tokens", 429, headers=forged)["code"] == "rate_limited"
    answers = [api.http.get("/v1/recommendations", headers=bearer(first.key)) for _ in range(6)]
    assert [answer.status_code for answer in answers] == [200] * 5 + [429]
    assert 0 < int(answers[-1].headers["Retry-After"]) <= 12
    second.post("events", *[CLICK] * 3, *[CLICK | {"type": "impression"}] * 20)
    second.problem("GET", "/v1/recommendations", 429)
    for _ in range(6):
        api.using(API_KEY).call("POST", "/v1/tokens")


def test_a_browsers_calls_are_small(one):
    one.browser().problem("POST", "/v1/events", 422, json={"events": [CLICK] * 201})
    one.browser().problem("POST", "/v1/similar", 422, json={"item": ["baking:1"] * 201})
    one.browser().problem("POST", "/v1/recommendations", 422, json={"filter": {"$or": [{"price": 1}] * 21}})
    one.browser().problem("POST", "/v1/events", 413, content=b" " * 300_000)


def test_behind_a_trusted_proxy_each_address_has_its_own_limit(shop):
    http = shop.replica(new_visitors=1, trusted_proxies="127.0.0.1, 10.0.0.0/8").http
    hops = ["192.0.2.1", "192.0.2.2:81, 10.0.0.1", "1.1.1.1, 192.0.2.2", "2001:db8::1", "[2001:db8::2]:81"]
    answers = [http.post("/v1/tokens", headers=bearer(PUBLIC_KEY) | {"X-Forwarded-For": hop}) for hop in hops]
    assert [answer.status_code for answer in answers] == [200, 200, 429, 200, 429]


def test_other_sites_may_call_all_but_administration(shop, one):
    def allowed(api, path, origin, method="OPTIONS"):
        asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
        answer = api.http.request(method, path, headers={"Origin": origin, "Authorization": ""} | asking)
        return answer.headers.get("Access-Control-Allow-Origin")

    shop_site, strict = "https://shop.example", shop.replica(cors_origins="HTTPS://Shop.example:443/")
    assert allowed(one, "/v1/events", shop_site) == allowed(one, "/v1/events", shop_site, "POST") == "*"
    assert allowed(one, "/v1/admin/retrain", shop_site) is None
    assert [allowed(strict, "/v1/events", site) for site in (shop_site, "https://other.example")] == [
        shop_site,
        None,
    ]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("CORS_ORIGINS", "shop.example"),
        ("CORS_ORIGINS", "[x"),
        ("TRUSTED_PROXIES", "proxy"),
        ("PUBLIC_KEY", API_KEY),
    ],
)
def test_a_wrong_setting_is_named(monkeypatch, name, value):
    monkeypatch.setenv("PENCHANT_API_KEY", API_KEY)
    monkeypatch.setenv(f"PENCHANT_{name}", value)
    with pytest.raises(Invalid, match=name):
        Settings.load()


def test_a_rotated_key_lasts_for_its_grace_period(storage):
    with Site(**storage, api_key=None, public_key=f"{PUBLIC_KEY}-new {PUBLIC_KEY}") as site:
        api = site.replica()
        keys = [api.service.engine.keyring.current("api"), api.browser().key]

        def after(kind, seconds):
            new = identity.rotate(site.db, kind, timedelta(seconds=seconds))
            api.catch_up()
            keys.append(new if kind == "api" else api.browser().key)
            return [
                api.http.get("/v1/recommendations", headers=bearer(key)).status_code == 200 for key in keys
            ]

        assert after("api", 60) == [True] * 3
        assert after("tokens", 60) == [True] * 4
        assert after("api", 0) == [False, True, False, True, True]
        assert after("tokens", 0) == [False, False, False, False, True, True]
        api.using(f"{PUBLIC_KEY}-new").call("POST", "/v1/tokens")
