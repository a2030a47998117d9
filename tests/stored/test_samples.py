"""What was stored in each released format opens whole. `tools/sample_store.py` made the samples."""

import gzip
import json
import shutil
from pathlib import Path

import pytest

from tests.support.client import Site
from tests.support.servers import run_sql

SAMPLES = sorted(path.parent for path in Path(__file__).parent.glob("*/models.zip"))


def holds(found, stored):
    """Later code may add names, and may not change or lose a value."""
    if isinstance(stored, dict):
        return all(name in found and holds(found[name], value) for name, value in stored.items())
    if isinstance(stored, list):
        return len(found) == len(stored) and all(map(holds, found, stored, strict=True))
    return found == (pytest.approx(stored, rel=1e-3, abs=1e-5) if isinstance(stored, float) else stored)


def test_there_is_a_sample():
    assert SAMPLES


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.name)
def test_a_sample_gives_the_records_and_lists_that_it_gave_and_takes_more(storage, sample):
    def unpacked(name):
        return gzip.decompress((sample / f"{name}.gz").read_bytes())

    shutil.unpack_archive(sample / "models.zip", storage["data_dir"] / "models")
    if "database_url" in storage:
        run_sql(storage["database_url"], unpacked("postgres.sql"))
    else:
        (storage["data_dir"] / "penchant.db").write_bytes(unpacked("penchant.db"))
    answers = json.loads(unpacked("answers.json"))
    with Site(**storage) as site:
        api = site.replica()
        for path, stored in answers["records"].items():
            assert holds(api.get(f"/v1/{path}"), stored), path
        for path, stored in answers["lists"].items():
            assert holds(api.get(f"/v1/{path}")["items"], stored), path
        assert api.click("visitor", "sailing:1", id="order") == {"stored": 0, "duplicates": 1}
        api.click("visitor", "sailing:1")
        assert site.train("als").version == api.answer(user="visitor", model="als")["version"]
