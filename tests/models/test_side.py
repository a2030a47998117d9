import unicodedata

import numpy as np
import pytest

from penchant_models.data import Item
from penchant_models.features import Description, words
from penchant_models.side import SideMap


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Blue MUG, 2x!", ["blue", "mug", "2x"]),
        (unicodedata.normalize("NFD", "Phở bò"), ["phở", "bò"]),
        ("红茶杯 x", ["红", "茶", "杯", "红茶", "茶杯", "x"]),
        ("हिन्दी किताब", ["हिन्दी", "किताब"]),
    ],
)
def test_words_are_found_in_any_script(text, expected):
    assert list(words(text)) == expected


def test_a_number_never_seen_is_placed_by_its_size():
    ages = np.random.default_rng(0).uniform(10, 80, 400)
    side = SideMap.fit(
        [Description.of_user({"age": age}) for age in ages], np.float32(ages[:, None]), least=2, seed=0
    )
    vectors, placed = side.place([Description.of_user({"age": age}) for age in (14.5, 76.5)])
    assert placed.all()
    assert vectors[:, 0] == pytest.approx([14.5, 76.5], abs=4)


def test_tags_place_an_item_and_unknown_fields_do_not():
    described = [Description.of_item(Item(0, tags=[tag])) for tag in "ab" * 10]
    side = SideMap.fit(described, np.float32([[1], [-1]] * 10), least=1, seed=0)
    vectors, placed = side.place([Description.of_item(Item(0, tags=[tag])) for tag in "bz"])
    assert placed.tolist() == [True, False]
    assert vectors[0, 0] == pytest.approx(-1, abs=0.1)


def test_an_attribute_that_one_user_alone_has_is_not_kept():
    described = [Description.of_user({"email": f"{n}@example.com"}) for n in range(9)]
    assert not len(SideMap.fit(described, np.ones((9, 2), np.float32), least=2, seed=0).arrays["hashes"])


def test_a_map_suits_other_rows_until_their_words_or_their_factors_change():
    def tagged(tags):
        return [Description.of_item(Item(0, tags=[tag])) for tag in tags * 50]

    factors = np.float32([[1, 0], [0, 1]] * 50)
    side = SideMap.fit(tagged("ab"), factors, least=1, seed=0)
    assert [side.suits(tagged(tags), factors) for tags in ("ab", "ba", "az")] == [True, False, False]
