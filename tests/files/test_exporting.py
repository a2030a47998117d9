import csv
from itertools import count
from zipfile import ZipFile

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from penchant.errors import Invalid
from penchant.files import exporter
from penchant.records.data import Event, Item, User
from penchant.store import events, items, users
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


@pytest.mark.parametrize("ending", ENDINGS)
def test_export_then_import_gives_back_the_same_data(read, tmp_path, ending):
    names = count()

    @settings(max_examples=8)
    @given(st.lists(TEXT, min_size=1, max_size=6))
    @example(AWKWARD)
    @example(["17850.0"])
    def check(texts):
        with (
            Site(data_dir=tmp_path / f"{next(names)}") as one,
            Site(data_dir=tmp_path / f"{next(names)}") as other,
        ):
            fill(one.db, texts)
            for kind in ("items", "users", "events"):
                export(one.db, kind, path := tmp_path / f"{kind}{ending}")
                before = list(exporter.records(one.db, kind))
                for site in (other, one):
                    read(path, kind).store(site.db, lambda *_: None)
                    assert list(exporter.records(site.db, kind)) == before

    check()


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
