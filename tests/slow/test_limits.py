"""Input past a limit, and more work than a process can do, are refused within a cap on its memory."""

import gzip
import json
import re
import resource
import subprocess
import sys
import zipfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from penchant.store.counts import counts
from tests.support import hobbies
from tests.support.client import Client, Site
from tests.support.servers import PENCHANT, environment, serving

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Reads /proc.")
MIB = 2**20


def many(entry, times):
    return ",".join([entry] * times)


def names(times):
    return ",".join(f'"{n}":1' for n in range(times))


def item(field):
    return "items", f'{{"items": [{{"id": "i", {field}}}]}}'


# Each is as far past its limit as a body has room for.
BODIES = {
    "records": lambda: ("events", f'{{"events": [{many("1", 8_000_000)}]}}'),
    "empty records": lambda: ("events", f'{{"events": [{many("{}", 5_000_000)}]}}'),
    "pairs": lambda: ("scores", f'{{"pairs": [{many("1", 8_000_000)}]}}'),
    "depth": lambda: ("events", "[" * 400_000),
    "unknown names": lambda: ("events", f"{{{names(1_000_000)}}}"),
    "attributes": lambda: item(f'"attributes": {{{names(1_000_000)}}}'),
    "an attribute's list": lambda: item(f'"attributes": {{"a": [{many("1", 8_000_000)}]}}'),
    "tags": lambda: item(f'"tags": [{many("null", 3_000_000)}]'),
    "text": lambda: item(f'"text": "{"x" * 15 * MIB}"'),
    "digits": lambda: ("recommendations", f'{{"k": {"9" * 15 * MIB}}}'),
    "conditions": lambda: ("recommendations", f'{{"filter": {{{names(1_000_000)}}}}}'),
    "choices": lambda: ("recommendations", f'{{"filter": {{"id": {{"$in": [{many("1", 8_000_000)}]}}}}}}'),
    "parameters": lambda: ("admin/retrain", f'{{"params": {{{names(1_000_000)}}}}}'),
    **{
        name: lambda name=name: ("recommendations", f'{{"{name}": [{many("null", 3_000_000)}]}}')
        for name in ("history", "candidates", "exclude", "category", "pin", "boost", "repeats", "include")
    },
}


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    """A service that may take 400 MiB more than it has when idle."""
    with (
        Site(data_dir=tmp_path_factory.mktemp("capped")) as site,
        serving(site.values, "--no-worker") as started,
    ):
        url, process = started
        with Client.of(url) as api:
            hobbies.populate(api)
            api.ids(user="baking:fan1")
            used = int(re.search(r"VmData:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1])
            resource.prlimit(process.pid, resource.RLIMIT_DATA, [1024 * used + 400 * MIB] * 2)
            api.site, api.url = site, url
            yield api


@pytest.fixture
def api(capped):
    yield capped
    assert len(capped.ids(user="baking:fan1")) == 10


@pytest.mark.parametrize("limit", BODIES)
def test_a_body_past_a_limit_is_refused(api, limit):
    (route, body), before = BODIES[limit](), counts(api.site.db)
    answer = api.http.post(f"/v1/{route}", content=body, timeout=20)
    assert (answer.status_code in (413, 422), len(answer.content) < 2_000) == (True, True)
    assert counts(api.site.db) == before


def test_a_gigabyte_is_refused_in_chunks_or_gzipped(api):
    chunk = b" " * MIB
    for options in (
        {"content": (chunk for _ in range(1_024))},
        {"content": gzip.compress(chunk * 1_024, 1), "headers": {"Content-Encoding": "gzip"}},
    ):
        assert api.http.post("/v1/events", **options).status_code == 413


def test_a_flood_of_large_batches_is_stored_or_refused(api):
    body = json.dumps(
        {"events": [{"user": "flood", "item": "baking:1", "recommendation_id": "x" * 200}] * 10_000}
    )
    before = counts(api.site.db)["events"]

    def post(_):
        with Client.of(api.url) as own:
            return own.http.post("/v1/events", content=body).status_code

    with ThreadPoolExecutor(100) as pool:
        statuses = Counter(pool.map(post, range(100)))
    assert statuses.keys() == {200, 503}
    assert counts(api.site.db)["events"] == before + 10_000 * statuses[200]


def endless(start, piece):
    return lambda path: path.write_bytes(gzip.compress(start) + gzip.compress(piece * MIB) * 4_096)


def swollen(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
        book.writestr("xl/sharedStrings.xml", bytes(1_025 * MIB))


FILES = {
    "line.csv.gz": (endless(b"user,item\n", b"x"), "line 2: it has over"),
    "line.tsv.gz": (endless(b"user\titem\n", b"\t"), "line 2: it has over"),
    "cell.csv.gz": (endless(b'user,item\nu,"', b"x\n"), "cell is too long"),
    "columns.csv.gz": (endless(b"user,item\n" + b"x," * MIB, b"\n"), "2,000 columns"),
    "line.jsonl.gz": (endless(b'{"user": "', b"x"), "line 1: it has over"),
    "list.json.gz": (endless(b"[", b" "), "over 256 MiB"),
    "table.parquet.gz": (endless(b"PAR1", b" "), "over 256 MiB"),
    "book.xlsx": (swollen, "over 1 GiB"),
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_past_a_limit_is_refused(tmp_path, name):
    make, said = FILES[name]
    make(tmp_path / name)
    command = ["prlimit", f"--data={700 * MIB}", *PENCHANT, "import", "events", tmp_path / name]
    env = environment({"data_dir": tmp_path})
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=60, check=False)
    assert (done.returncode, said in done.stderr) == (1, True), done.stderr
