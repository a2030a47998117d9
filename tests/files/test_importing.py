import gzip

import pytest

from penchant.errors import Invalid
from penchant.files import exporter, movielens, readers
from penchant.store import events

TIMED = "user,item,time\n" + "u,a,1700000000\n" * 3 + "v,b,1700000001\n" * 2 + "u,a,1700000000\n"
UNTIMED = "user,item\n" + "u,a\n" * 3 + "v,b\n" * 2 + "u,a\n"


@pytest.mark.parametrize("content", [TIMED, UNTIMED])
def test_identical_rows_all_count_and_a_second_import_adds_nothing(load, content):
    first, stored = load(content)
    again, still = load(content.replace(",", ";"))
    assert (first.stored, again.stored, again.already_stored) == (6, 0, 6)
    assert still == stored


@pytest.mark.parametrize("content", [TIMED, UNTIMED])
def test_an_import_that_was_cut_off_resumes(load, monkeypatch, content):
    monkeypatch.setattr(readers, "BATCH", 2)
    commits = iter([events.add])
    with monkeypatch.context() as patch, pytest.raises(StopIteration):  # noqa: PT012
        patch.setattr(events, "add", lambda *args: next(commits)(*args))
        load(content)
    report, stored = load(content)
    assert (report.stored, [event["item"] for event in stored]) == (4, list("aaabba"))


def test_a_file_that_has_grown_adds_only_its_new_rows(load):
    load(TIMED)
    assert load(TIMED + "u,a,1700000000\nw,c,1700000002\n")[0].stored == 2


def test_untimed_rows_of_another_file_are_new_events(load):
    load(UNTIMED)
    assert load("user,item\nu,a\n")[0].stored == 1


LAYOUTS = {
    "100k": {
        "u.data": "1\t9\t4\t900000000\n",
        "u.item.gz": "9|Café (1990)|01-Jan-1990||http://x|0|1|1\n",
        "u.genre": "unknown|0\nDrama|1\nWar|2\n\n",
        "u.user": "1|24|F|writer|00000\n",
    },
    "1m": {
        "ratings.dat.gz": "1::9::4::900000000\r\n",
        "movies.dat": "9::Café (1990)::Drama|War\n",
        "users.dat": "1::F::24::7::00000\n",
    },
    "latest": {
        "ratings.csv": "userId,movieId,rating,timestamp\n1,9,4.0,900000000\n",
        "movies.csv": "movieId,title,genres\n9,Café (1990),Drama|War\n",
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_movielens_layout_is_read(site, tmp_path, layout):
    for name, text in LAYOUTS[layout].items():
        content = text.encode("utf-8" if layout == "latest" else "latin-1")
        (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    for table in movielens.check(tmp_path, lambda *_: None):
        table.store(site.db, lambda *_: None)
    (event,), (item,), (user,) = (list(exporter.records(site.db, k)) for k in ("events", "items", "users"))
    assert (event["user"], event["item"], event["type"], event["value"]) == ("1", "9", "rating", 4)
    assert (item["title"], item["tags"], item["published_at"]) == (
        "Café (1990)",
        ["Drama", "War"],
        event["time"],
    )
    assert user.get("attributes", {}).get("age") == (None if layout == "latest" else 24)


def test_a_folder_without_ratings_says_what_is_missing(tmp_path):
    with pytest.raises(Invalid, match=r"has no u\.data"):
        movielens.check(tmp_path, lambda *_: None)
