"""The networks and the pretrained encoder, through the routes."""

import sys

import numpy as np
import pytest
from tokenizers import Tokenizer, models, pre_tokenizers

from penchant import encoder
from penchant.errors import Invalid
from penchant.settings import Settings
from tests.support import hobbies
from tests.support.client import Site
from tests.support.hobbies import hobbies_in
from tests.support.servers import eventually

SENSES = {"?": 0, "gear": 0, "baking": 1, "oven": 1, "sailing": 2, "mast": 2}


def save_encoder(folder, seed=0):
    """A small one, to which an oven means baking and a mast sailing."""
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import StaticEmbedding

    tokenizer = Tokenizer(models.WordLevel({word: n for n, word in enumerate(SENSES)}, "?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    vectors = np.random.default_rng(seed).normal(size=(3, 8)).astype(np.float32)[list(SENSES.values())]
    SentenceTransformer(modules=[StaticEmbedding(tokenizer, vectors)]).save(
        str(folder), create_model_card=False
    )
    return str(folder)


@pytest.fixture
def reading_site(storage, tmp_path):
    with Site(**storage, text_encoder=save_encoder(tmp_path / "encoder")) as site:
        hobbies.populate(site.replica())
        yield site


@pytest.mark.parametrize("shop", ["postgres"], indirect=True)
def test_lstur_follows_a_click_and_lists_an_article_that_was_just_posted(shop):
    (writer, reader), asked = shop.replicas, {"user": "reader", "model": "lstur"}
    assert shop.train("lstur").metrics["auc"] > 0.6
    writer.click("reader", "baking:1")
    assert hobbies_in(reader.ids(**asked)) == {"baking"}
    writer.click("reader", *(f"sailing:{n}" for n in range(6)))
    assert hobbies_in(reader.ids(**asked)) == {"sailing"}
    before = reader.scores("reader", "sailing:9", "baking:9", model="lstur")
    writer.post("items", {"id": "sailing:new", "title": "Sailing gear, with unheard words"})
    assert reader.ids(**asked, candidates=["baking:9", "sailing:new"]) == ["sailing:new", "baking:9"]
    assert reader.scores("reader", "sailing:9", "baking:9", model="lstur") == before


@pytest.mark.parametrize("model", ["als", "lstur", "cclfm"])
@pytest.mark.parametrize("storage", ["postgres"], indirect=True)
@pytest.mark.slow
def test_the_encoder_places_an_item_whose_words_training_never_saw(reading_site, model):
    assert reading_site.train(model).status == "succeeded"
    # A version brings its encoder along, whatever the replica's own setting.
    api = reading_site.replica(text_encoder=None)
    api.post("items", {"id": "oven", "title": "oven"}, {"id": "mast", "title": "mast"})
    for user, first in (("baking:fan1", "oven"), ("sailing:fan1", "mast")):
        entry = api.answer(user=user, model=model, candidates=["oven", "mast"])["items"][0]
        assert (entry["id"], entry["source"]) == (first, "attributes")


def test_many_items_at_once_are_encoded_between_requests(reading_site):
    reading_site.train()
    (api,) = reading_site.replicas
    api.post("items", *({"id": f"new:{n}", "title": "mast"} for n in range(300)))
    api.click("newcomer", "new:299")
    api.answer(user="newcomer")
    api.post("items", {"id": "new:298", "title": "oven"})
    eventually(lambda: api.sources(user="newcomer") <= {"personal", "attributes"})
    edited, other = (score["score"] for score in api.scores("baking:fan1", "new:298", "new:297"))
    assert edited > other


def test_training_again_encodes_only_new_titles(reading_site, monkeypatch):
    reading_site.train()
    (api,) = reading_site.replicas
    api.post("items", {"id": "oven", "title": "oven"})
    api.catch_up()
    asked, encode = [], encoder.Encoder._encode
    monkeypatch.setattr(
        encoder.Encoder, "_encode", lambda self, texts: asked.extend(texts) or encode(self, texts)
    )
    reading_site.train()
    assert asked[1:] == ["oven"]


def test_an_encoder_that_was_replaced_since_training_is_refused(tmp_path):
    mark = encoder.Encoder(save_encoder(tmp_path, seed=3), "cpu").mark
    save_encoder(tmp_path, seed=1)
    with pytest.raises(Invalid, match="has changed since training"):
        encoder.for_version(mark, None)


def test_a_version_finds_its_encoder_from_another_directory_or_where_the_setting_says(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mark = encoder.Encoder(Settings(text_encoder=save_encoder("first", seed=2)).text_encoder, "cpu").mark
    assert mark.name == str(tmp_path / "first")
    moved = str((tmp_path / "first").rename(tmp_path / "second"))
    assert encoder.for_version(mark, moved).mark.name == moved


def test_a_job_says_why_the_encoder_is_not_to_be_had(tmp_path, monkeypatch):
    with Site(data_dir=tmp_path, text_encoder=str(tmp_path / "absent")) as site:
        hobbies.populate(site.replica())
        assert "Check PENCHANT_TEXT_ENCODER" in site.train().error
        monkeypatch.setitem(sys.modules, "sentence_transformers", None)
        assert '"text" extra' in site.train().error
