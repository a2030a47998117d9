import re

import pytest

from tools import reference

PAGES = [*sorted(reference.DOCS.glob("*.md")), reference.DOCS.parent / "README.md"]


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text(encoding="utf-8"))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_is_current_and_its_links_lead_somewhere(page):
    text = page.read_text(encoding="utf-8")
    assert text == reference.rendered(page), "Run `make docs`."
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_every_model_and_the_settings_have_their_table():
    assert reference.missing() == set()
