import csv
from itertools import count
from zipfile import ZipFile

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from penchant.errors import Invalid
from penchant.files import exporter
from penchant.records.data import Event, Item, User
from penchant.store import events, items, merges, revisions, users
from tests.support.client import Site

ENDINGS = [".csv", ".tsv", ".json", ".jsonl.gz", ".parquet", ".xlsx"]
AWKWARD = [
    "=1+1",
    "+1",
    "-1",
    "@a",
    "'=1",
    "'",
    " a ",
    "NULL",
    "17850.0",
    "1E+5",
    "007",
    '"a",b;c',
    "id",
    "茶",
    "[1]",
    "#REF!",
    '="1"',
]
TEXT = st.sampled_from(AWKWARD) | st.text(st.characters(exclude_categories=["C"]), min_size=1, max_size=8)


def export(db, kind, path):
    exporter.to_file(exporter.records(db, kind), exporter.FIELDS[kind], path)


def fill(db, texts):
    labels = {"text": texts[0], "number": 1.5, "count": 3, "switch": False, "list": texts}
    described = {
        "text": f"two\nlines\t{texts[0]}",
        "tags": texts,
        "attributes": labels,
        "expires_at": "2030-01-01",
    }
    items.put(db, [Item(id=t, title=t, category=t, hidden=n == 0, **described) for n, t in enumerate(texts)])
    users.put(db, [User(id=text, attributes=labels) for text in texts])
    plain = [Event(user=text, item=text, time="2024-01-31T01:02:03.456789") for text in texts]
    full = [
        Event(user=t, item=t, type="rating", value=-0.1, revenue=0, id=t, recommendation_id=t) for t in texts
    ]
    events.append(db, [events.NewEvent.of(event) for event in plain + full])
    events.append(db, [events.NewEvent.of(Event(user=texts[0], item="withdrawn"))])
    items.remove(db, "withdrawn")
    with revisions.change(db) as write:
        for visitor in ("=visitor", "a, b"):
            merges.merge(write, visitor, texts[0])


@pytest.mark.parametrize("ending", ENDINGS)
def test_export_then_import_gives_back_the_same_data(read, tmp_path, ending):
    names = count()

    @settings(max_examples=3)
    @given(st.lists(TEXT, min_size=1, max_size=6))
    @example(AWKWARD)
    @example(["17850.0"])
    def check(texts):
        with (
            Site(data_dir=tmp_path / f"{next(names)}") as one,
            Site(data_dir=tmp_path / f"{next(names)}") as other,
        ):
            fill(one.db, texts)
            before = {kind: list(exporter.records(one.db, kind)) for kind in ("items", "users", "events")}
            for kind in before:
                export(one.db, kind, path := tmp_path / f"{kind}{ending}")
                for site in (other, one):
                    read(path, kind).store(site.db, lambda *_: None)
            for site in (other, one):
                assert {kind: list(exporter.records(site.db, kind)) for kind in before} == before
            assert users.get(other.db, "=visitor").id == texts[0]

    check()


def test_a_file_neither_merges_stored_users_nor_deletes_stored_items(site, load):
    load("user,item\na,kept\nb,kept\n")
    assert load("id,merged_ids\na,b|c\n", "users")[1] == [{"id": "a", "merged_ids": ["c"]}, {"id": "b"}]
    load("user,item,item_deleted\na,kept,true\nc,gone,true\na,new,\n")
    assert [item["id"] for item in exporter.records(site.db, "items")] == ["kept", "new"]


def test_a_json_file_that_import_would_refuse_is_not_written(site, tmp_path, monkeypatch):
    fill(site.db, AWKWARD)
    monkeypatch.setattr("penchant.files.sources.MOST_WHOLE_BYTES", 1_000)
    with pytest.raises(Invalid, match="jsonl"):
        export(site.db, "items", tmp_path / "items.json.gz")


@pytest.mark.parametrize("ending", [".csv", ".tsv", ".json", ".ndjson", ".parquet", ".xlsx"])
def test_every_format_can_be_gzipped(site, read, tmp_path, ending):
    fill(site.db, ["a"])
    export(site.db, "events", path := tmp_path / f"events{ending}.gz")
    assert read(path).report.stored == 3


def test_text_never_becomes_a_formula_in_a_spreadsheet(site, tmp_path):
    fill(site.db, AWKWARD)
    for name in ("items.csv", "items.xlsx"):
        export(site.db, "items", tmp_path / name)
    with (tmp_path / "items.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [row[0] for row in csv.reader(file)][1:5] == ["'=1+1", "'+1", "'-1", "'@a"]
    with ZipFile(tmp_path / "items.xlsx") as book:
        assert b"<f>" not in book.read("xl/worksheets/sheet1.xml")


def test_an_export_that_fails_leaves_the_old_file(site, tmp_path):
    items.put(site.db, [Item(id="long", text="x" * 40_000)])
    (path := tmp_path / "items.xlsx").write_text("old")
    with pytest.raises(Invalid, match="32,767"):
        export(site.db, "items", path)
    assert path.read_text() == "old"
