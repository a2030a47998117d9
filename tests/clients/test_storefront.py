"""The demo's storefront and the browser client, in Chromium, on another origin than the service."""

import json
import re
import time
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from penchant.demo import sample_shop, storefront
from tests.support.client import PUBLIC_KEY, Site
from tests.support.servers import eventually


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    with Site(data_dir=tmp_path_factory.mktemp("demo")) as site:
        sample_shop.fill(site.db)
        api = site.replica()
        site.train()
        service = str(api.http.base_url)
        url, _ = site.serve(storefront.create(site.deployment, service))
        yield SimpleNamespace(api=api, service=service, url=url.replace("127.0.0.1", "localhost") + "/shop/")


@pytest.fixture
def client(demo, page):
    """Runs a script on an empty page that has a `penchant`."""
    page.goto(demo.url + "config")
    page.evaluate(
        """async ([service, publicKey]) => {
          const { Penchant } = await import(`${service}/penchant.js`);
          window.errors = [];
          window.penchant = new Penchant({ publicKey, onError: (error) => errors.push(error.message) });
          window.list = await penchant.recommend({ k: 4 });
        }""",
        [demo.service, PUBLIC_KEY],
    )
    return lambda script: page.evaluate(f"async () => {{ {script} }}")


def events(demo, user):
    return [(e["type"], e["item"]) for e in demo.api.get("/v1/events", user=user)["events"]]


def test_a_click_changes_the_list_and_a_login_keeps_the_taste_on_another_device(demo, page, chromium):
    def log_in(page):
        page.get_by_role("button", name="Log in").click()
        expect(page.locator("#who")).to_have_text("member-1")
        return page.locator("#for-you .picture").all_text_contents()

    page.goto(demo.url)
    expect(page.locator("#for-you .reason")).to_have_text(["Popular right now."] * 12)
    before, first = (
        page.locator("#for-you .picture").all_text_contents(),
        page.locator("#for-you .product").first,
    )
    title, item = first.locator(".title").text_content(), first.get_attribute("data-item")
    first.click()
    expect(first.locator(".reason")).to_have_text(f"Because of your interest in “{title}”.")
    expect(page.locator("#similar .product")).to_have_count(6)
    liked, usual = before[0], before.count(before[0])
    assert page.locator("#for-you .picture").all_text_contents().count(liked) > usual
    assert log_in(page).count(liked) > usual
    assert ("click", item) in events(demo, "member-1")
    with chromium.new_context() as elsewhere:
        (second := elsewhere.new_page()).goto(demo.url)
        expect(second.locator("#for-you .product")).to_have_count(12)
        assert log_in(second).count(liked) > usual
    page.get_by_role("button", name="Log out").click()
    expect(page.locator("#for-you .reason")).to_have_text(["Popular right now."] * 12)


def test_the_storefront_filters_pages_and_shows_titles_as_text(demo, page):
    best = demo.api.ids(k=1, filter={"price": {"$lt": 50}})[0]
    demo.api.call("PATCH", f"/v1/items/{best}", {"title": "<img src=x onerror=fail()>"})
    page.goto(demo.url)
    page.get_by_label("Under $50").check()
    expect(page.locator("#for-you .title").first).to_have_text("<img src=x onerror=fail()>")
    expect(page.locator("#for-you .price")).to_have_text([re.compile(r"^\$[1-4]?[0-9]$")] * 12)
    page.get_by_role("button", name="Show more").click()
    expect(page.locator("#for-you .product")).to_have_count(24)
    assert len(set(page.locator("#for-you .title").all_text_contents())) == 24


def test_only_what_was_really_seen_is_an_impression_and_leaving_sends_everything(demo, page, client):
    user, list_id, (seen, clicked, *_) = client("""
      document.body.replaceChildren(...list.items.map(({ id }, n) => {
        const link = document.createElement("a");
        Object.assign(link, { href: "shop.css", id: `n${n}`, textContent: id });
        link.style.cssText = `display: block; ${["", "", "display: none", "margin-top: 300vh"][n]}`;
        penchant.watch(link, id, list);
        return link;
      }));
      await new Promise((resolve) => setTimeout(resolve, 1400));
      return [penchant.user, list.recommendation_id, list.items.map(({ id }) => id)];""")
    assert events(demo, user) == []
    client('penchant.track("no such thing", "view");')
    page.locator("#n1").click()
    assert sorted(eventually(lambda: events(demo, user), 10)) == [("click", clicked), ("impression", seen)]
    assert {event["recommendation_id"] for event in demo.api.get("/v1/events", user=user)["events"]} == {
        list_id
    }


def test_events_outlast_an_outage_and_a_bad_neighbour(demo, page, client):
    page.context.set_offline(True)
    client(
        """
      for (const item of ["steel-pan", "no such thing", "steel-pot"]) penchant.track(item);
      await penchant.flush();"""
    )
    page.context.set_offline(False)
    user, errors = client("await penchant.flush(); return [penchant.user, errors];")
    assert events(demo, user) == [("click", "steel-pan"), ("click", "steel-pot")]
    assert "no such thing" in errors[-1]


def test_the_token_is_renewed_and_an_erased_visitor_starts_afresh(demo, page, client):
    user = client("return penchant.user;")
    page.clock.set_system_time(time.time() + 2 * 86_400)
    with page.expect_response(f"{demo.service}/v1/tokens") as renewal:
        assert client("await penchant.recommend(); return penchant.user;") == user
    assert renewal.value.ok
    demo.api.call("DELETE", f"/v1/users/{user}")
    new, size = client(
        """
      penchant.track("steel-pan");
      const { items } = await penchant.recommend();
      return [penchant.user, items.length];"""
    )
    assert (new != user, size, events(demo, user), events(demo, new)) == (
        True,
        10,
        [],
        [("click", "steel-pan")],
    )


def test_a_queued_event_stays_with_its_visitor_when_another_tab_logs_in(demo, page, client):
    user = client(f"""
      const [user, token] = [penchant.user, {json.dumps(demo.api.browser("someone").session)}];
      penchant.track("steel-pan", "cart");
      await new penchant.constructor({{ publicKey: "" }}).logIn(token);
      await penchant.flush();
      return user;""")
    assert client("return penchant.user;") == "someone"
    assert (events(demo, user), events(demo, "someone")) == ([("cart", "steel-pan")], [])
