"""The dashboard as an operator uses it, in Chromium."""

import re
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from penchant.store import jobs, versions
from tests.support import hobbies
from tests.support.client import ADMIN_KEY, API_KEY, Site
from tests.support.servers import eventually

MARKUP = '<img src=x onerror="document.title=1"> & <b>bold</b>'
ODD_ID = 'a/b?c#d "e" 50%'


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    with Site(data_dir=tmp_path_factory.mktemp("office")) as site:
        hobbies.populate(api := site.replica())
        api.post("items", hobbies.gear("sailing", ODD_ID, title=MARKUP, attributes={MARKUP: [MARKUP]}))
        api.click(MARKUP, f"sailing:{ODD_ID}", type=MARKUP)
        site.train()
        site.train("mf")
        yield SimpleNamespace(site=site, api=api, url=f"{api.http.base_url}/dashboard")


def sign_in(page, url, key=ADMIN_KEY):
    page.goto(url)
    expect(page.get_by_label("Admin key")).to_be_focused()
    page.keyboard.type(key)
    with page.expect_navigation():
        page.keyboard.press("Enter")


@pytest.fixture
def inside(office, page):
    """Signed in. Anything that the content security policy blocks fails the test."""
    complaints = []
    page.on("console", lambda said: "Content Security" in said.text and complaints.append(said.text))
    page.set_default_timeout(10_000)
    sign_in(page, office.url)
    yield page
    assert complaints == []


def figure(page, label):
    return page.locator(f"xpath=//dt[.='{label}']/following-sibling::dd").first


def test_only_the_admin_key_signs_in_and_the_wanted_page_follows(office, page):
    sign_in(page, f"{office.url}/explorer?q=baking", API_KEY)
    expect(page.get_by_role("alert")).to_have_text("That is not the admin key.")
    page.get_by_label("Admin key").fill(ADMIN_KEY)
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("searchbox")).to_have_value("baking")
    (cookie,) = page.context.cookies()
    assert (cookie["httpOnly"], cookie["sameSite"], ADMIN_KEY in cookie["value"]) == (True, "Strict", False)
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Admin key")).to_be_visible()


def test_an_empty_install_leads_from_step_to_step(tmp_path, page):
    def step():
        page.goto(f"{api.http.base_url}/dashboard")
        return page.locator(".next h2").all_text_contents()

    with Site(data_dir=tmp_path) as site:
        api = site.replica()
        sign_in(page, str(api.http.base_url))
        assert step() == ["Next: load some events"]
        api.click("u", "i", "j")
        assert step() == ["Next: train a model"]
        page.get_by_role("button", name="Train now").click()
        expect(page.get_by_text("No worker is running")).to_be_visible()
        site.run(jobs.claim(site.db))
        assert step() == ["Next: ask for a list"]
        api.post("items", {"id": "k"})
        api.click("v", "i", recommendation_id=api.answer()["recommendation_id"])
        for _ in range(3):
            api.answer(user="v")
        api.service.flush()
        assert step() == []
        for label, value in (
            ("Events", "3"),
            ("Lists served", "4"),
            ("Click rate", "25.0%"),
            ("Fell back to trending", "25.0%"),
        ):
            expect(figure(page, label)).to_have_text(value)


def test_retrain_with_live_progress_then_cancel_and_roll_back(office, inside):
    def live():
        with office.site.db.read() as connection:
            return versions.live(connection)["mf"].version

    before, section = live(), inside.get_by_role("region", name="mf")
    inside.get_by_role("link", name="Models").click()
    expect(section).to_contain_text(re.compile(r"trending 0\.\d+.*average 1\.\d+.*How mf learned", re.S))
    section.get_by_role("button", name="Retrain").click()
    expect(inside.get_by_text("mf is queued")).to_be_visible()
    jobs.renew(office.site.db, lease := jobs.claim(office.site.db), progress=0.4)
    expect(inside.locator(".job")).to_contain_text("40%")
    assert office.site.run(lease).version == live() != before
    section.get_by_role("button", name="Roll back").click()
    expect(section.get_by_role("button", name="Make live")).to_be_visible()
    assert live() == before
    inside.get_by_label("Parameters").fill('{"size": 1}')
    inside.get_by_role("button", name="Train", exact=True).click()
    expect(inside.get_by_role("alert")).to_contain_text("params.size")
    inside.get_by_label("Parameters").clear()
    inside.get_by_role("button", name="Train", exact=True).click()
    inside.get_by_role("button", name="Cancel").click()
    expect(inside.get_by_text("cancelled")).to_be_visible()


def test_a_user_is_found_and_two_models_are_compared(office, inside):
    inside.get_by_role("link", name="Explorer", exact=True).click()
    inside.get_by_role("searchbox").fill("baking:fan7")
    inside.keyboard.press("Enter")
    inside.get_by_role("link", name="baking:fan7", exact=True).click()
    expect(figure(inside, "club")).to_have_text("baking")
    expect(inside.locator("tbody tr")).to_have_count(14)
    expect(inside.locator(".reason").first).to_contain_text("Because of your interest in “baking gear”")
    first = office.api.ids(user="baking:fan7")[0]
    inside.get_by_label("Beside").select_option("trending")
    inside.get_by_label("Ask about an item").fill(first)
    inside.get_by_role("button", name="Show").click()
    expect(inside.locator(".entries").last).to_contain_text("Popular right now.")
    expect(inside.get_by_text("It ranks 1 of").first).to_be_visible()


def test_markup_in_titles_and_ids_is_shown_as_text(office, inside):
    inside.goto(f"{office.url}/explorer?q=BOLD+onerror")
    inside.get_by_role("link", name=MARKUP).click()
    expect(inside.get_by_role("heading", level=1)).to_have_text(f"Item {MARKUP}")
    expect(figure(inside, "id")).to_have_text(f"sailing:{ODD_ID}")
    expect(inside.locator(".entries").first.locator("li")).to_have_count(10)
    places = [inside.url, office.url, f"{office.url}/explorer"]
    inside.goto(places[-1])
    inside.get_by_role("link", name=MARKUP).first.click()
    expect(inside.locator(".reason").first).to_contain_text(MARKUP)
    for place in (*places, inside.url):
        inside.goto(place)
        expect(inside.locator("main")).to_contain_text(MARKUP)
        expect(inside.locator("main img, main b:text('bold')")).to_have_count(0)


def test_a_scenario_is_made_read_edited_and_deleted(office, inside):
    api, last = office.api, inside.get_by_role("group").last
    inside.get_by_role("link", name="Experiments").click()
    inside.get_by_role("link", name="New scenario").click()
    inside.get_by_label("Scenario’s name").fill("home page")
    for _ in range(2):
        inside.get_by_role("button", name="Add a variant").click()
    inside.get_by_role("button", name="Remove variant 3").click()
    last.get_by_label("Name").fill("varied")
    last.get_by_label("Diversity").fill("0.3")
    last.get_by_label("Other settings").fill('{"filter": {"colour": 1}}')
    inside.keyboard.press("Enter")
    expect(inside.get_by_role("alert")).to_contain_text("colour")
    last.get_by_label("Other settings").fill('{"max_age": "90d"}')
    inside.get_by_role("button", name="Save").click()
    expect(inside.get_by_text("Too early to tell")).to_have_count(6)
    stored = api.get("/v1/admin/scenarios/home page")
    assert stored["variants"]["varied"]["request"] == {"diversity": 0.3, "max_age": 90 * 86_400}
    arms = {f"guest{n}": api.answer(user=f"guest{n}", scenario="home page")["variant"] for n in range(120)}
    clicks = {user: 2 + n % 2 + 5 * (arm == "varied") for n, (user, arm) in enumerate(arms.items())}
    api.post(
        "events",
        *({"user": user, "item": "baking:1"} for user, count in clicks.items() for _ in range(count)),
    )
    inside.get_by_role("link", name="Edit").click()
    inside.get_by_role("button", name="Save").click()
    assert api.get("/v1/admin/scenarios/home page") == stored
    said = inside.get_by_role("region", name="varied").get_by_text(
        re.compile(r"About \d{3}% more clicks per user")
    )
    eventually(lambda: inside.reload() and said.count(), 20)
    inside.on("dialog", lambda dialog: dialog.accept())
    inside.get_by_role("button", name="Delete").click()
    expect(inside.get_by_text("A scenario is a place on your site")).to_be_visible()


def test_every_page_fits_a_phone_follows_the_dark_setting_and_fetches_nothing_from_elsewhere(office, inside):
    asked = []
    inside.on("request", lambda request: asked.append(request.url))
    inside.set_viewport_size({"width": 340, "height": 700})
    inside.emulate_media(color_scheme="dark")
    for path in (
        "",
        "/models",
        "/explorer",
        "/explorer/user?id=baking:fan1",
        "/explorer/item?id=baking:1",
        "/experiments/edit",
    ):
        assert inside.goto(office.url + path).ok
        assert inside.evaluate("document.documentElement.scrollWidth") <= 340, path
        expect(inside.locator("html")).to_have_css("background-color", "rgb(18, 19, 25)")
    assert all(url.startswith(office.url) for url in asked)
