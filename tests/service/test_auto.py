import numpy as np
import pytest

from penchant.store import jobs, versions
from penchant.training import upkeep
from penchant.training.incumbent import is_clearly_worse
from penchant_models import registry
from tests.support import hobbies
from tests.support.hobbies import hobbies_in


def test_the_default_version_reports_its_members_and_supplies_ratings(shop):
    api = shop.replicas[0]
    (version,) = [one for one in api.get("/v1/admin/models")["models"] if one["model"] == "auto"]
    assert {"ndcg", "hit_rate", "adds.als", "adds.content", "seconds"} <= version["metrics"].keys()
    own, other = (score["rating"] for score in api.scores("baking:fan1", "baking:1", "sailing:1"))
    assert 5 >= own > 3 > other >= 1


def test_an_impression_counts_in_the_very_next_list_on_another_replica(shop):
    writer, reader = shop.replicas
    best = reader.ids(user="baking:fan2")[0]
    writer.click("baking:fan2", *[best] * 20, type="impression")
    after = reader.ids(user="baking:fan2", k=100)
    assert after.index(best) > 0


def test_replicas_agree_on_scores_after_late_events(shop):
    writer, reader = shop.replicas
    for n in range(4):
        writer.click("baking:fan3", f"baking:{n}", time=hobbies.START + 400_000 - 1_000 * n)
        reader.ids(user="baking:fan3")
    asked = ("baking:fan3", "baking:7", "sailing:7")
    warm, fresh = (api.scores(*asked, at=hobbies.SOON) for api in (reader, shop.replica()))
    shop.replicas.pop()
    assert [one["score"] for one in warm] == pytest.approx([one["score"] for one in fresh], abs=1e-4)


def test_only_the_default_knows_what_is_had_together(shop):
    api = shop.replicas[0]
    found = api.get("/v1/similar", item=["sailing:1", "sailing:2"], relation="together")["items"]
    assert (len(found), {entry["source"] for entry in found}) == (10, {"similar"})
    asked = {"item": "sailing:1", "relation": "together", "model": "als"}
    assert "Leave out `model`" in api.problem("GET", "/v1/similar", 422, params=asked)["detail"]


@pytest.mark.parametrize("spoilt", [False, True])
@pytest.mark.parametrize("storage", ["postgres"], indirect=True)
def test_a_scheduled_version_goes_live_unless_it_is_clearly_worse(site, api, monkeypatch, spoilt):
    monkeypatch.setattr(upkeep, "_SHORTEST_REST", upkeep.timedelta())
    monkeypatch.setattr("penchant.training.incumbent._SPARED_SHARE", 0.1)
    hobbies.populate(api)
    first, train = site.train().version, registry.train
    for n in range(200):
        hobby = hobbies.HOBBIES[n % 2]
        api.click(f"later{n}", *(f"{hobby}:{(n + 7 * step) % hobbies.GEAR}" for step in range(4)))

    def backwards(*given):
        model = train(*given)
        return type(model)(model.params, {**model.arrays, "blend.learned": -9 * model.arrays["blend.fixed"]})

    monkeypatch.setattr(registry, "train", backwards if spoilt else train)
    upkeep.schedule(site.db)
    job = site.run(jobs.claim(site.db))
    assert job.metrics["events"] == versions.bundle(site.db, job.version).head == len(hobbies.events()) + 400
    assert (job.status, api.answer()["version"]) == (
        ("rejected", first) if spoilt else ("succeeded", job.version)
    )
    assert ("neither had seen" in (job.error or "")) == spoilt
    assert hobbies_in(api.ids(user="later199")) == {"sailing"}
    for version in (job.version, first) if spoilt else ():
        assert api.call("POST", f"/v1/admin/models/{version}/activate")["rolled_back"] == (version == first)
    assert versions.activate(site.db, first if spoilt else job.version).rolled_back is False
    monkeypatch.setattr(upkeep, "_LONGEST_WAIT", upkeep.timedelta())
    upkeep.schedule(site.db)
    assert (jobs.claim(site.db) is None) == spoilt  # otherwise the spared events are learned next


def test_equal_versions_are_seldom_called_worse():
    dice = np.random.default_rng(0)
    verdicts = [is_clearly_worse(*(dice.random((2, 300)) < 0.2).astype(float)) for _ in range(1_000)]
    assert 0 < np.mean(verdicts) < 0.025
