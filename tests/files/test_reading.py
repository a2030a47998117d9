"""Files as people save them read like clean ones, or get a message that names the cause."""

import gzip
import io
import json
from datetime import UTC, datetime

import polars as pl
import pytest
from xlsxwriter import Workbook

from penchant.errors import Invalid
from tests.support.client import Site

DAYS = [datetime(2024, 1, 31, tzinfo=UTC), datetime(2024, 2, 3, tzinfo=UTC)]
EXPECTED = [
    {"user": "0196", "item": "7", "type": "rating", "value": 4.5, "time": DAYS[0]},
    {"user": "Zoë", "item": "8", "type": "rating", "value": 2, "time": DAYS[1]},
]
CLEAN = "user,item,rating,time\n0196,7,4.5,2024-01-31\nZoë,8,2,2024-02-03\n"
RECORDS = [e | {"time": e["time"].isoformat(), "item": int(e["item"])} for e in EXPECTED]


@pytest.fixture
def site(tmp_path):
    with Site(data_dir=tmp_path / "data") as site:
        yield site


@pytest.fixture(autouse=True)
def _today(monkeypatch):
    """Whether the 31 of 31/01/24 can be a year depends on it."""
    monkeypatch.setattr("penchant.files.readings.now", lambda: DAYS[1])


def dated(first, second):
    return CLEAN.replace("2024-01-31", first).replace("2024-02-03", second)


def workbook(*sheets):
    with Workbook(
        file := io.BytesIO(), {"default_date_format": "dd/mm/yyyy", "remove_timezone": True}
    ) as book:
        for rows in sheets:
            sheet = book.add_worksheet()
            for n, row in enumerate(rows):
                sheet.write_row(n, 1, row)
    return file.getvalue()


def parquet(frame):
    frame.write_parquet(file := io.BytesIO())
    return file.getvalue()


SHEET = [
    ["Ratings"],
    [],
    ["User", "Item", "Rating", "Date"],
    ["0196", 7, 4.5, DAYS[0]],
    ["Zoë", 8, 2, DAYS[1]],
]
SAME = {
    "clean.csv": CLEAN,
    "usual names.csv": CLEAN.replace("user,item,rating,time", "userId,movie_id, Rating ,Timestamp"),
    "windows.csv": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac.csv": CLEAN.replace("\n", "\r"),
    "semicolons.csv": "sep=;\n" + CLEAN.replace(",", ";").replace("4.5", "4,5"),
    "titled.csv": "Users, items and ratings\nItem\n,,,\n"
    + CLEAN.replace("\nZ", "\n\n,,,\nZ")
    + "Total,,6.5 in all,\n",
    "spaced.csv": CLEAN.replace(",", " , ").replace("\n", " ,\n"),
    "joined.csv": CLEAN.replace("Zoë", "user,item,rating,time\nZoë"),
    "floats.csv": CLEAN.replace(",7,", ",7.0,").replace(",8,", ",8.0,"),
    "anonymous.csv": CLEAN + "NULL,9,1,2024-01-01\n",
    "row numbers.csv": "id,user_id,item,rating,time\n1,0196,7,4.5,2024-01-31\n2,Zoë,8,2,2024-02-03\n",
    "two time columns.csv": "user,item,rating,date,time\n"
    "0196,7,4.5,30.01.2024,19:00-05:00\nZoë,8,2,3.2.2024,0:00\n",
    "compact.csv": dated("20240131", "20240203"),
    "dotted.csv": dated("31.01.2024", "03.02.24"),
    "day first.csv": dated("31/01/2024", "03/02/2024"),
    "month first.csv": dated("1/31/2024 12:00 AM", "2/3/2024 12:00:00 am"),
    "named months.csv": dated("31-Jan-2024", '"February 3, 2024"'),
    "zones.csv": dated("2024-01-31T09:00:00.000+09:00", "2024-02-03 00:00:00 UTC"),
    "unix.csv": dated("1706659200", "1706918400000"),
    "finer unix.csv": dated("1706659200000000", "1706918400000000000"),
    "order date.csv": "user,item,rating,Order Date,Time\n"
    "0196,7,4.5,2024-01-31,00:00\nZoë,8,2,2024-02-03,00:00\n",
    "serial.csv": dated("45322", "45325"),
    "stray quotes.tsv": "user\titem\trating\ttime\tnote\n"
    '0196\t7\t4.5\t2024-01-31\t"so\nZoë\t8\t2\t2024-02-03\tgood"\n',
    "colons.dat": CLEAN.replace(",", "::"),
    "lists.parquet": parquet(pl.DataFrame(EXPECTED).group_by("user", maintain_order=True).all()),
    "zipped.csv.gz": gzip.compress(CLEAN.encode(), mtime=0),
    "list.json": json.dumps(RECORDS, indent=1),
    "body.json": json.dumps({"events": RECORDS}),
    "lines.json": "\n".join(map(json.dumps, RECORDS)),
    "lines.jsonl": "\n\n".join(map(json.dumps, RECORDS)),
    "list.jsonl": json.dumps(RECORDS, indent=1),
    "on one line.ndjson": json.dumps(RECORDS),
    "formatted to the edge.csv": CLEAN.replace("\n", "," * 16_380 + "\n"),
    "packed.csv": dated("31012024", "3022024"),
    "body.jsonl": json.dumps({"events": RECORDS}),
    "feed.json": json.dumps({"user": "the sender", "item": "a feed", "events": RECORDS}),
    "short years.csv": dated("31/01/24", "03/02/24"),
    "formula ids.csv": CLEAN.replace("0196", '="0196"'),
    "typed by hand.xlsx": workbook(
        [*SHEET[:4], [" Zoë ", *SHEET[4][1:]], ["NULL", 9, 1, DAYS[0]], ["#REF!", 9, 1, DAYS[0]]]
    ),
    "summed.csv": CLEAN + "Total,15,6.5,\n,,,\n",
    "book.xlsx": workbook([["Notes"]], SHEET),
    "typed.parquet": parquet(pl.DataFrame(EXPECTED).with_columns(pl.col("item").cast(float))),
}


@pytest.mark.parametrize("name", SAME)
def test_a_file_reads_like_the_clean_one(load, name):
    assert load(SAME[name], name=name)[1] == EXPECTED


AMBIGUOUS = [
    (
        dated("01/02/2024", "03/04/2024"),
        "--dates dmy or --dates mdy",
        {"dates": "mdy"},
        "time",
        DAYS[0].replace(day=2),
    ),
    (
        CLEAN.replace("4.5", '"1,250"'),
        "--decimal point or --decimal comma",
        {"decimal": "point"},
        "value",
        1250,
    ),
    (
        dated("24/01/02", "24/01/15"),
        "--dates dmy or --dates ymd",
        {"dates": "ymd"},
        "time",
        DAYS[0].replace(day=2),
    ),
    *(
        (
            dated(first, second),
            "--dates dmy or --dates ymd",
            {"dates": "ymd"},
            "time",
            DAYS[0].replace(day=15),
        )
        for first, second in (("24/01/15", "24/01/15 11:00"), ("24.01.15", "24.01.16"), ("240115", "240116"))
    ),
    ("user;item;value\nu;i;1.250\n", "--decimal", {"decimal": "comma"}, "value", 1250),
    ("user,item\nZoë,i\n".encode("cp1252"), "--encoding", {"encoding": "cp1252"}, "user", "Zoë"),
    ("who,what\nu,i\n", "--column user=NAME", {"columns": {"user": "Who", "item": "what"}}, "user", "u"),
    ("u,i\nv,j\n", "numbers", {"columns": {"user": "1", "item": "2"}}, "user", "u"),
]


@pytest.mark.parametrize(("content", "advice", "options", "field", "value"), AMBIGUOUS)
def test_an_ambiguous_file_names_the_flag_that_settles_it(load, content, advice, options, field, value):
    with pytest.raises(Invalid, match=advice):
        load(content)
    assert load(content, **options)[1][0][field] == value


def test_a_header_is_not_stored_as_an_event_when_columns_are_given_by_number(load):
    with pytest.raises(Invalid, match=r"line 1.*looks like a header"):
        load("Customer ID,SKU\nu,i\n", columns={"user": "1", "item": "2"})


def test_of_two_sheets_with_data_one_must_be_chosen(load):
    with pytest.raises(Invalid, match="--sheet: Sheet1, Sheet2"):
        load(workbook(SHEET, SHEET), name="two.xlsx")
    assert load(workbook(SHEET[:4], SHEET), name="two.xlsx", sheet="Sheet2")[1] == EXPECTED


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", CLEAN + "\nu,i,good,2024-01-01\n", 'line 5, column "rating": "good"'),
        ("a.csv", CLEAN + "u,i,,2024-01-01\n", "line 4.*needs a value"),
        ("a.csv", CLEAN + "u,i,1e99,2024-01-01\n", "line 4.*at most"),
        ("a.csv", CLEAN + "u,i,1,2024-02-30\n", "line 4.*not a time"),
        ("a.csv", CLEAN + "u,i,1,2999-01-01\n", "line 4.*ahead"),
        ("a.csv", dated("31/01/2024", "01/31/2024"), "line 3.*not written like the others"),
        ("a.csv", dated("20240131", "20240231"), "line 3.*not a time"),
        ("a.csv", dated("31 Jan 2024 5 PM", "3 Feb 2024"), "line 2.*not a time"),
        ("a.csv", "user,item,date,time\nu,i,2024-01-31,35\n", "line 2.*not a time"),
        ("a.csv", CLEAN + '"u\nv",i,1,2024-01-01\n', "line 4.*control character"),
        ("a.csv", CLEAN + "u,i,4,5,2024-01-01\n", "line 4.*5 cells"),
        ("a.csv", CLEAN + 'u,"i,1,2024-01-01\n', "line 4.*quotation mark"),
        ("a.csv", CLEAN + "1.23457E+12,i,1,2024-01-01\n", "line 4.*rounded"),
        ("a.csv", "user,user,item\na,b,c\n", "Two columns"),
        ("a.csv", "user,item" + ",c" * 2_000, "2,000 columns"),
        ("a.csv", "\n", "empty"),
        ("a.csv.gz", gzip.compress(CLEAN.encode(), mtime=0)[:-9], "gzip"),
        ("a.jsonl", '{"user": 1, "item": 1}\n{"user": ', "line 2"),
        ("a.jsonl", '{"user": 1.5, "item": [1]}', "line 1"),
        ("a.jsonl", '{"user": "u", "item": "i"}\n{"user": {"id": 1}, "item": "i"}', "line 2.*an object"),
        ("a.json", "[1]", "record 1"),
        ("a.xlsx", CLEAN, "workbook"),
        ("a.parquet", CLEAN, "Parquet"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(read, name, content, cause):
    with pytest.raises(Invalid, match=cause):
        read(content, name=name)


def test_rows_without_a_user_or_item_and_returns_are_skipped_and_counted(load):
    report, stored = load(
        'CustomerID,StockCode,Quantity\n,a,1\n5.0,,1\n5.0,a,-2\n5.0,a,"1,200.5"\n,b,1\n', type="Purchase"
    )
    assert [(e["user"], e["type"], e["value"]) for e in stored] == [("5", "purchase", 1200.5)]
    assert list(report.skipped_at.values()) == [[2, 6], [3], [4]]


def test_other_columns_become_attributes_of_their_own_type(load):
    content = (
        "SKU;Description;Genres;Price;Zip;Sale;Colour;Secret\n"
        "a;;x|y;1.299,50 €;01234;TRUE;red;1\n"
        "a;Typo;;;;;;1\na;Kettle;;;;;;1\na;Kettle;;;;;;1\n"
        "b;Mug;x, z;3;54321;false;7;1\n"
    )
    _, (first, second) = load(content, "items", ignore=["secret"])
    assert (first["title"], first["tags"], second["tags"]) == ("Kettle", ["x", "y"], ["x", "z"])
    assert first["attributes"] == {"Price": 1299.5, "Zip": "01234", "Sale": True, "Colour": "red"}
    assert second["attributes"] == {"Price": 3, "Zip": "54321", "Sale": False, "Colour": "7"}


def test_a_field_that_first_appears_late_is_kept(load, monkeypatch):
    monkeypatch.setattr("penchant.files.readers.BATCH", 100)
    lines = [{"id": n} for n in range(250)] + [{"id": "late", "age": 30, "code": "30", "likes": ["a"]}]
    _, stored = load("\n".join(map(json.dumps, lines)), "users", name="users.jsonl")
    assert stored[-1] == {"id": "late", "attributes": {"age": 30, "code": "30", "likes": ["a"]}}


@pytest.mark.parametrize(
    ("cell", "options", "day"),
    [
        ("1813", {}, (1813, 1, 1)),
        ("1995.0", {}, (1995, 1, 1)),
        ("202402", {}, (2024, 2, 1)),
        ("24-Jan-15", {"dates": "ymd"}, (2024, 1, 15)),
        ("03.04.2024", {}, (2024, 4, 3)),
        ("03.04.2024", {"dates": "mdy"}, (2024, 3, 4)),
    ],
)
def test_a_date_is_read_as_its_writer_meant_it(load, cell, options, day):
    _, (item,) = load(f"id,published\na,{cell}\n", "items", **options)
    assert item["published_at"] == datetime(*day, tzinfo=UTC)


def test_a_counter_that_runs_through_the_years_is_no_date(load):
    _, stored = load("user,item,time\n" + "".join(f"u,i,{n}\n" for n in range(2_100)))
    assert [event["time"].timestamp() for event in stored] == list(range(2_100))


def test_events_with_an_empty_time_are_counted(read):
    assert read(CLEAN + "u,i,1,\n").report.undated == 1


def test_units_totals_and_missing_cells_leave_items_as_they_are(load):
    report, stored = load(
        "id,category,hidden,price\n,,,$\nTotal,NA,1,2.5\nb,\\N,NULL,#DIV/0!\nTotal,,,2.5\n", "items"
    )
    assert [(i["id"], i.get("category"), i["hidden"], i.get("attributes")) for i in stored] == [
        ("Total", "NA", True, {"price": 2.5}),
        ("b", None, False, None),
    ]
    assert report.skipped_at == {"without an id": [2, 5]}


@pytest.mark.parametrize(
    ("cell", "tags"),
    [
        ("[38, 40.5, null]", ["38", "40.5"]),
        ("""['War', "Children's",'Noir']""", ["War", "Children's", "Noir"]),
        ("[new]|sale", ["[new]", "sale"]),
    ],
)
def test_a_list_gives_its_entries(load, cell, tags):
    assert load(f"id;tags\na;{cell}\n", "items")[1][0]["tags"] == tags


def test_no_column_is_lost_or_stored_by_mistake(read):
    with pytest.raises(Invalid, match='Two columns are called "size"'):
        read("id,size,size\na,S,38\n", "items")
    with pytest.raises(Invalid, match='--ignore: there is no column "cots"'):
        read("id,cost\na,3\n", "items", ignore=["cots"])
    assert read(SAME["lists.parquet"], name="lists.parquet", ignore=["time"]).report.undated == 2
