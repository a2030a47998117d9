import csv
import gzip
import io
import re

import pytest

from penchant.errors import Invalid
from penchant.files import exporter, mind
from penchant.store import arrays
from penchant_models.clicks import Clicks

NEWS = (
    'N1\tsports\tgolf\t"Quoted start\tAn abstract\thttps://example.com/1\t[]\t[]\n'
    'N2\tfood\trecipes\tPhở, "at home"\t\thttps://example.com/2\t[]\t[]\n'
)
LISTS = (
    "7\tU1\t11/12/2019 2:14:46 PM\tN9 N8\tN1-0 N2-1\n"
    "8\tU2\t11/9/2019 12:00:01 AM\t\tN2-1 N1-1\n"
    "9\tU1\t11/13/2019 5:53:12 AM\tN9 N8\tN3\n"
)


def resaved(text, **options):
    rows = [line.split("\t") for line in text.splitlines()]
    csv.writer(file := io.StringIO(), "excel-tab", **options).writerows([["Name"] * len(rows[0]), *rows])
    return file.getvalue().encode()


def load(site, folder, lists=LISTS, save=str.encode, ending=""):
    for name, text in (("news.tsv", NEWS), ("behaviors.tsv", lists)):
        (folder / f"{name}{ending}").write_bytes(save(text))
    tables = mind.check(folder, lambda *_: None)
    for table in tables:
        table.store(site.db, lambda *_: None)
    return tables[1].report


@pytest.mark.parametrize(
    "saved",
    [
        {},
        {"save": lambda text: gzip.compress(text.encode()), "ending": ".gz"},
        {"save": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")},
        {"save": resaved},
        {"save": lambda text: resaved(text, quoting=csv.QUOTE_ALL)},
    ],
    ids=["plain", "gzipped", "windows", "spreadsheet", "quoted"],
)
def test_the_layout_is_read_once_with_quotes_as_text(site, tmp_path, saved):
    assert [load(site, tmp_path, **saved).stored for _ in range(2)] == [10, 0]
    items = [
        tuple(map(item.get, ("id", "category", "subcategory", "title", "text")))
        for item in exporter.records(site.db, "items")
    ]
    assert items[:2] == [
        ("N1", "sports", "golf", '"Quoted start', "An abstract"),
        ("N2", "food", "recipes", 'Phở, "at home"', None),
    ]
    events = [
        (event["item"], event["type"], f"{event['time']:%Y-%m-%d %H}", event.get("recommendation_id"))
        for event in exporter.records(site.db, "events")
        if event["user"] == "U1"
    ]
    assert events == [
        ("N9", "click", "1969-12-31 00", None),
        ("N8", "click", "1969-12-31 00", None),
        ("N1", "impression", "2019-11-12 14", "7"),
        ("N2", "impression", "2019-11-12 14", "7"),
        ("N2", "click", "2019-11-12 14", "7"),
        ("N3", "impression", "2019-11-13 05", "9"),
    ]


def test_history_comes_first_and_never_trends_and_lists_reach_training(site, api, tmp_path):
    load(site, tmp_path)
    assert [entry["id"] for entry in api.answer(user="new")["items"] if entry["source"] == "trending"] == [
        "N2",
        "N1",
    ]
    data = arrays.snapshot(site.db, {})[0]
    assert len(set(data.events.shown_in.tolist())) == 4
    assert Clicks.of(data.events).passed_count.tolist() == [0, 0, 1, 0, 0]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("N2-1 N1-1", "N2-1 N1-2", r'line 2, column "shown": "N1-2"'),
        ("11/13/2019", "13/11/2019", r'line 3, column "time"'),
        ("\t", ",", r'line 1, column "user": this is missing'),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_stored(site, tmp_path, old, new, cause):
    with pytest.raises(Invalid, match=cause):
        load(site, tmp_path, LISTS.replace(old, new))
    assert not list(exporter.records(site.db, "items"))


def test_a_first_row_whose_id_has_no_digit_is_not_taken_for_a_header(site, tmp_path):
    assert load(site, tmp_path, "first" + LISTS[1:]).stored == 10


def test_news_with_a_column_of_row_numbers_is_refused(site, tmp_path):
    with pytest.raises(Invalid, match="first column of news"):
        load(site, tmp_path, save=lambda text: re.sub("(?m)^N", "0\tN", text).encode())


def test_a_folder_without_the_files_says_which_is_missing(tmp_path):
    with pytest.raises(Invalid, match=r"has no news\.tsv"):
        mind.check(tmp_path, lambda *_: None)
