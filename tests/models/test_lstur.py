import random
import unicodedata
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from penchant_models.clicks import Clicks, click_rows
from penchant_models.data import Item, Snapshot
from penchant_models.features import Description
from penchant_models.neural.emphasis import emphasis
from penchant_models.neural.fields import Fields
from penchant_models.neural.lstur_network import Articles, TitleEncoder
from penchant_models.neural.titles import Titles
from penchant_models.run import Run, TrainingError
from tests.support import news
from tests.support.arrays import add, events_of, fit, snapshot_of, top, world_of
from tests.support.news import ARTICLES, reader

english = news.reading()


def scores(model, world, user, items):
    return model.score([model.encode_user(user, world)], 0, [np.array(items)], world)[0]


def favoured_topic(model, data, user):
    found = scores(model, world_of(model, data), user, range(ARTICLES))
    return int(found[1::2].mean() > found[::2].mean())


@pytest.mark.parametrize("language", news.WORDS)
def test_a_new_article_reaches_its_topics_readers_by_its_title_alone(language):
    data, dice = news.reading(language), random.Random(2)
    model = fit("lstur", data)
    new = [Item(ARTICLES + topic, news.title(language, topic, dice)) for topic in (0, 1)]
    decomposed = Item(ARTICLES + 2, unicodedata.normalize("NFD", new[0].title))
    world = add(model, world_of(model, data), *new, decomposed)
    even, odd = (scores(model, world, reader(n, n + 2, n + 4), range(ARTICLES, ARTICLES + 3)) for n in (0, 1))
    assert even[0] > even[1]
    assert odd[1] > odd[0]
    assert even[2] == pytest.approx(even[0], abs=1e-5)


def test_an_article_is_encoded_the_same_alone_and_among_others_with_unknown_words():
    model = fit("lstur", english, epochs=2)
    article, others = Item(100, "goal match"), [Item(101, "soup of unheard words"), Item(102, "unheard")]
    alone, among = model.encode_items([article]), model.encode_items([others[0], article, others[1]])
    np.testing.assert_allclose(among["vector"][1], alone["vector"][0], atol=1e-6)
    assert among["basis"].tolist() == [1, 1, 0]


def test_the_title_encoder_is_a_padded_convolution_and_a_softmax():
    torch.manual_seed(0)
    words = np.random.default_rng(0).normal(size=(9, 5)).astype(np.float32)
    encoder, titles = TitleEncoder(words, 6, 0.2).eval(), [[1, 2, 3, 1], [], [8], [4, 5]]
    laid = Titles(np.array(sum(titles, [])), np.cumsum([0, *map(len, titles)]), np.zeros((4, 0), np.float32))  # noqa: RUF017
    found = encoder(Articles.of(laid, Fields.fit([Description((), {})] * 4)[1]), torch.arange(4))
    kernel = encoder.convolution.weight.view(6, 3, 5).transpose(1, 2)
    for title, vector in zip(titles, found, strict=True):
        expected = torch.zeros(6)
        if title:
            contexts = torch.conv1d(encoder.words[title].T[None], kernel, padding=1)[0].T.relu()
            expected = encoder.attention(contexts).softmax(0)[:, 0] @ contexts
        torch.testing.assert_close(vector, expected)


@pytest.mark.parametrize("variant", ["ini", "con", "short"])
def test_the_order_of_plain_clicks_decides_what_comes_next(variant):
    starts = random.Random(0).choices(range(30), k=600)
    data = snapshot_of([(run // 2, (start + n) % 30) for run, start in enumerate(starts) for n in range(4)])
    model = fit("lstur", data, variant=variant)
    world = world_of(model, data)
    assert top(model, world, reader(20, 21, 4, 5), k=1)[0].item == 6
    assert top(model, world, reader(4, 5, 20, 21), k=1)[0].item == 22


def test_the_long_term_vector_alone_knows_trained_readers_and_no_others():
    model = fit("lstur", english, variant="long")
    assert [favoured_topic(model, english, reader(0, key=key)) for key in (0, 1)] == [0, 1]
    assert model.encode_user(reader(0), world_of(model, english)) is None


def test_full_masking_leaves_the_long_term_vectors_unlearned():
    lengths = [np.abs(fit("lstur", english, masking=p, epochs=2).arrays["long_term"]).max() for p in (0.5, 1)]
    assert lengths[0] > lengths[1] == 0


def test_an_item_that_wins_when_shown_beats_one_with_more_clicks_that_is_mostly_passed_over():
    lists = [(user, [0, 2], [0 if user % 4 == 0 else 2]) for user in range(400)]
    lists += [(400 + user, [1, 2], [1 if user % 10 else 2]) for user in range(50)]
    random.Random(0).shuffle(lists)
    data = Snapshot(news.shown(lists), [{}] * 450, [Item(key) for key in range(3)])
    clicks_alone = replace(data, events=data.events[data.events.strength > 0])
    biases = [fit("lstur", one).arrays["item.vector"][:, -1] for one in (data, clicks_alone)]
    assert biases[0][1] > biases[0][0]
    assert biases[1][0] > biases[1][1]


@pytest.mark.parametrize("verdict", [("dislike",), ("rating", 1)])
def test_a_dislike_or_a_low_rating_takes_a_click_out_of_the_sequence(verdict):
    events = events_of([(0, 1), (0, 2), (0, 3, "rating", 5), (0, 2, *verdict), (1, 2)])
    assert click_rows(events).tolist() == [0, 2, 4]


def passed_over(events):
    clicks = Clicks.of(events)
    spans = zip(clicks.passed_from, clicks.passed_count, strict=True)
    return [clicks.items[clicks.passed[first : first + count]].tolist() for first, count in spans]


def test_negatives_come_from_the_clicks_own_list():
    lists = [(0, [1, 2, 3], [1, 3]), (1, [4, 5], [4]), (0, [1, 6], [6]), (0, [], [7])]
    assert passed_over(news.shown(lists)) == [[2], [2], [1], [], [5]]


def test_without_an_id_a_list_is_a_users_events_of_one_moment():
    rows = [(0, 1, "impression", None, 5), (1, 2, "impression", None, 5), (0, 3, "click", None, 5)]
    assert passed_over(events_of([*rows, (0, 4, "click", None, 6)])) == [[1], []]


@given(st.lists(st.integers(0, 3), min_size=1, max_size=40), st.integers(1, 9))
def test_every_click_is_predicted_once_from_its_own_users_earlier_ones(users, length):
    clicks = Clicks.of(events_of(list(zip(users, range(len(users)), strict=True))))
    predicted = []
    for start, size, opens in zip(*clicks.windows(length), strict=True):
        assert len(set(clicks.user[start : start + size])) == 1
        assert size <= length + 1
        predicted += range(start + (not opens), start + size)
    assert predicted == list(range(len(users)))


def test_emphasis_recovers_the_weights_that_chose_the_clicks():
    dice = np.random.default_rng(0)
    products = dice.normal(size=(4_000, 6, 3))
    order = np.argsort(-(products @ [0.3, 0.3, 2] + dice.gumbel(size=(4_000, 6))))
    found = emphasis(np.take_along_axis(products, order[..., None], 1), (2, 0, 1))
    np.testing.assert_allclose(found, [0.3, 0.3, 2], rtol=0.12)


def test_with_titles_and_shown_lists_the_newest_clicks_weigh_the_parts_and_are_then_learned():
    dice, lists = random.Random(3), []
    for user in dice.choices(range(news.READERS), k=700):
        own, other = (dice.randrange(topic, ARTICLES, 2) for topic in (user % 2, 1 - user % 2))
        lists.append((user, [own, other], [own if dice.random() < 0.8 else other]))
    flop, hit = (Item(ARTICLES + n, "goal match coach") for n in (0, 1))
    lists += [(user, [flop.key, hit.key], [hit.key]) for user in range(news.READERS)]
    data = replace(english, events=news.shown(lists), items=[*english.items, flop, hit])
    model = fit("lstur", data)
    *others, best = scores(model, world_of(model, data), reader(0, 2), range(ARTICLES + 2))
    assert best > max(others[-1], np.median(others[:-1:2]))
    assert (model.arrays["network.emphasis"] != 1).any()
    assert [favoured_topic(model, data, reader(n, n + 2)) for n in (0, 1)] == [0, 1]


@pytest.mark.parametrize(
    ("switch", "field"),
    [("topics", "category"), ("topics", "subcategory"), ("attributes", "tags"), ("titles", "title")],
)
def test_each_field_alone_can_carry_the_model_and_its_absence_is_named(switch, field):
    values = [["a"], ["b"]] if field == "tags" else ["sport", "food"]
    data = replace(english, items=[Item(key, **{field: values[key % 2]}) for key in range(ARTICLES)])
    model = fit("lstur", data, ids=False)
    assert [favoured_topic(model, data, reader(n, n + 2)) for n in (0, 1)] == [0, 1]
    with pytest.raises(TrainingError, match="needs items that share title words"):
        fit("lstur", data, ids=False, **{switch: False})


@pytest.mark.parametrize("name", ["lstur", "cclfm"])
def test_a_seed_gives_the_same_network_again(name):
    one, again, other = (fit(name, english, epochs=3, seed=seed).arrays for seed in (1, 1, 2))
    np.testing.assert_equal(again, one)
    assert not np.array_equal(other["item.vector"], one["item.vector"])


@pytest.mark.parametrize("name", ["lstur", "cclfm"])
def test_a_network_learns_in_mixed_precision(name):
    mixed, plain = (fit(name, english, run) for run in (Run(rehearse_gpu=True), Run()))
    assert not np.array_equal(mixed.arrays["item.vector"], plain.arrays["item.vector"])
    assert [favoured_topic(mixed, english, reader(n, n + 2, n + 4)) for n in (0, 1)] == [0, 1]
