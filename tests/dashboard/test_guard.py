"""Who gets into the dashboard, and that each page works on both databases."""

import re
import threading
from datetime import timedelta

import pytest

from penchant.dashboard import experiments, explorer, models, overview
from penchant.dashboard.background import Background
from penchant.store import identity
from tests.support.client import ADMIN_KEY, Site
from tests.support.servers import eventually

ROUTES = [
    (method, f"/dashboard{route.path}")
    for pages in (overview, models, explorer, experiments)
    for route in pages.router.routes
    for method in route.methods
]


def sign_in(http, key=ADMIN_KEY, **options):
    return http.post("/dashboard/sign-in", data={"key": key, "next": "//elsewhere.example"}, **options)


def csrf(http):
    return re.search(r'name="csrf" value="(.*?)"', http.get("/dashboard").text)[1]


def test_no_route_opens_without_a_session_and_no_form_without_its_token(site, api):
    assert len(ROUTES) > 10
    for method, path in ROUTES:
        assert 'type="password"' in api.http.request(method, path).text
    assert sign_in(api.http, headers={"Sec-Fetch-Site": "cross-site"}).status_code == 403
    sign_in(api.http)
    stale, answer = csrf(api.http), sign_in(api.http, headers={"Origin": "https://recs.example"})
    assert (answer.headers["Location"], "Secure" in answer.headers["Set-Cookie"]) == ("/dashboard", True)
    assert "Access-Control-Allow-Origin" not in answer.headers
    sign_in(api.http)
    for path in (path for method, path in ROUTES if method == "POST"):
        for form, headers in (
            ({}, {}),
            ({"csrf": stale}, {}),
            ({"csrf": csrf(api.http)}, {"Sec-Fetch-Site": "same-site"}),
        ):
            assert api.http.post(path, data=form, headers=headers).status_code == 403
    assert api.get("/v1/admin/jobs")["jobs"] == []
    for _ in range(2):
        assert api.http.post("/dashboard/models/train", data={"csrf": csrf(api.http)}).status_code == 303
    assert len(api.get("/v1/admin/jobs")["jobs"]) == 1


def test_pages_keep_a_failure_in_view_and_find_and_count_what_is_odd(site, api):
    sign_in(api.http)
    site.train()
    api.post("items", {"id": "cake", "title": "Éclair Чайник"})
    api.click("u", "cake", time="1969-12-31", value=1234567.5)
    site.train("trending")
    text = api.http.get("/dashboard/", follow_redirects=True).text
    assert ("last training of auto failed" in text, "And 1 of unknown time" in text) == (True, True)
    assert "1,234,567.5" in api.http.get("/dashboard/explorer").text
    eventually(lambda: "Éclair Чайник" in api.http.get("/dashboard/explorer?q=чайник éclair").text, 5)
    assert "item?id=cake" in api.http.get("/dashboard/explorer/user?id=u").text
    api.call("DELETE", "/v1/items/cake")
    assert "item?id=cake" not in api.http.get("/dashboard/explorer/user?id=u").text


def test_rotating_the_admin_key_ends_its_sessions(tmp_path):
    with Site(data_dir=tmp_path, admin_key=None) as site:
        api = site.replica()
        sign_in(api.http, api.service.engine.keyring.current("admin"))
        for grace, is_out in ((60, False), (0, True)):
            identity.rotate(site.db, "admin", timedelta(seconds=grace))
            api.catch_up()
            assert ('type="password"' in api.http.get("/dashboard").text) == is_out


def test_pages_work_on_an_empty_and_a_filled_database_and_name_a_wrong_address(api):
    def status(path):
        answer = api.http.get(f"/dashboard{path}")
        assert "default-src 'none'" in answer.headers["Content-Security-Policy"]
        return answer.status_code

    sign_in(api.http)
    pages = ["", "?period=all", "?period=month", "/models", "/explorer", "/explorer?q=i%25", "/experiments"]
    pages += ["/explorer/user?id=u&b=als&why=i", "/experiments/edit"]
    assert list(map(status, pages)) == [200] * len(pages)
    api.click("u", "i", time="1969-12-31")
    api.click("u", "j", time="1998-01-01")
    api.call("PUT", "/v1/admin/scenarios/s", {"variants": {"a": {}, "b": {"holdout": True}}})
    pages += ["/explorer/item?id=i", "/experiments/results?name=s", "/experiments/edit?name=s"]
    assert list(map(status, pages)) == [200] * len(pages)
    wrong = {
        "/x": 404,
        "/explorer/item?id=x": 404,
        "/explorer/user": 422,
        "/explorer?q=%00": 422,
        "?period=x": 422,
    }
    assert {path: status(path) for path in wrong} == wrong


def test_slow_figures_come_later_and_their_failure_is_raised():
    background, may_end = Background(), threading.Event()
    assert background.latest("slow", may_end.wait) == (None, None, True)
    may_end.set()
    assert eventually(lambda: background.latest("slow", list).value) is True
    with pytest.raises(ZeroDivisionError):
        eventually(lambda: background.latest("broken", lambda: 1 / 0).value, 5)
