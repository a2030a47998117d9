"""A worker trains with CUDA, and a process that sees no GPU serves what it made."""

import pytest
import torch

from tests.support import hobbies
from tests.support.client import Client, Site
from tests.support.servers import PENCHANT, background, environment, eventually, serving

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="Needs a GPU and the gpu extra.")


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    values = Site.values_for(data_dir=tmp_path_factory.mktemp("gpu"), device="cuda")
    blind = ("env", "CUDA_VISIBLE_DEVICES=", *PENCHANT, "serve", "--no-worker")
    with serving(values, command=blind) as (url, _), Client.of(url) as api:
        hobbies.populate(api)
        with background([*PENCHANT, "worker"], env=environment(values)):
            yield api


@pytest.mark.parametrize("model", ["als", "bpr", "mf", "temporal", "tfes", "lstur", "cclfm", "auto"])
def test_a_model_trains_and_retrains_on_the_gpu_and_serves_without(api, model):
    def serves_a_new_version():
        path = f"/v1/admin/jobs/{api.call('POST', '/v1/admin/retrain', {'model': model})['id']}"
        eventually(lambda: api.get(path)["status"] not in ("queued", "running"), 180)
        job = api.get(path)
        assert (job["status"], job["error"], job["device"]) == ("succeeded", None, "cuda")
        eventually(lambda: api.http.get("/v1/recommendations", params={"model": model}).is_success)
        eventually(lambda: api.answer(user=model, model=model)["version"] == job["version"])

    for _ in range(2):
        serves_a_new_version()
        api.post(
            "events",
            *({"user": model, "item": f"sailing:{n}", "type": "rating", "value": 5} for n in range(4)),
        )
        assert hobbies.hobbies_in(api.ids(user=model, model=model, k=5)) == {"sailing"}
