"""On a log too small or too even to learn much from, each model trains or says why not, and lists go on."""

import pytest

from penchant_models import registry
from tests.support.client import Site
from tests.support.hobbies import START

# User, item, stars and time.
LOGS = {
    "no events": [],
    "one event": [(0, 0, 5, 0)],
    "one user": [(0, n, 1 + n % 5, n) for n in range(300)],
    "one item": [(n, 0, 1 + n % 5, n) for n in range(300)],
    "equal ratings": [(n % 31, n % 23, 3, n) for n in range(300)],
    "equal times": [(n % 31, n % 23, 1 + n % 5, 0) for n in range(300)],
    "everyone had everything": [(n // 15, n % 15, 1 + n % 4, n) for n in range(300)],
}


@pytest.mark.parametrize("shape", LOGS)
def test_each_model_trains_or_says_why_not(tmp_path, shape):
    rows = LOGS[shape]
    events = [
        {"user": user, "item": item, "type": "rating", "value": stars, "time": START + 600 * time}
        for user, item, stars, time in rows
    ]
    everything, had = {str(row[1]) for row in rows}, {str(row[1]) for row in rows if row[0] == 0}
    with Site(data_dir=tmp_path) as site:
        (api := site.replica()).post("events", *events)
        for model in (name for name in registry.MODELS if registry.model_type(name).traits.needs_training):
            job = site.train(model)
            if not rows or model == "content":
                assert (job.status, "Send" in job.error or "Post" in job.error) == ("failed", True), job.error
                continue
            assert job.status == "succeeded", (model, job.error)
            assert set(api.ids(user="0", model=model, k=500)) == everything - had
            assert set(api.ids(user="stranger", model=model, k=500)) == everything
            assert api.scores("0", "0", model=model)[0]["score"] is not None
        assert set(api.ids(k=500)) == everything
