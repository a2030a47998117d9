import re

import pytest

from tools import reference

PAGES = [*sorted(reference.DOCS.glob("*.md")), reference.DOCS.parent / "README.md"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_is_current_and_its_links_lead_somewhere(page):
    text = page.read_text(encoding="utf-8")
    assert text == reference.rendered(page), "Run `make docs`."
    for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", text):
        assert (page.parent / target).exists(), target


def test_every_model_and_the_settings_have_their_table():
    assert reference.missing() == set()
