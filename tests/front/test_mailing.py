import csv
import json

import pytest
from typer.testing import CliRunner

from penchant.cli import app
from penchant.errors import Invalid
from penchant.files import user_lists
from penchant.files.options import Options
from tests.support.hobbies import PEOPLE, hobbies_in
from tests.support.servers import environment


def command(site, *words):
    done = CliRunner().invoke(
        app, list(map(str, words)), env=environment(site.values), catch_exceptions=False
    )
    assert done.exit_code == 0, done.output
    return done.stdout


def test_everyone_gets_the_list_that_the_api_gives(shop, one):
    lines = map(
        json.loads, command(shop, "export", "recommendations", "-k", 3, "--model", "als").splitlines()
    )
    lists = {line["user"]: [entry["id"] for entry in line["items"]] for line in lines}
    assert len(lists) == 2 * PEOPLE
    for user in list(lists)[::40]:
        assert lists[user] == one.ids(user=user, k=3, model="als")


def test_a_table_has_a_row_for_each_entry_of_the_named_users_who_join_the_scenario(shop, one, tmp_path):
    one.call(
        "PUT",
        "/v1/admin/scenarios/mail",
        {"variants": {"a": {"request": {"k": 2, "pin": ["sailing:1"], "repeats": True}}}},
    )
    one.call("PATCH", "/v1/items/sailing:1", {"title": "=1+1"})
    (users := tmp_path / "users.txt").write_text("baking:fan1\nnewcomer\nbaking:fan1\n")
    command(shop, "export", "recommendations", tmp_path / "out.csv", "--scenario", "mail", "--users", users)
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines()))
    assert [(row["user"], row["rank"]) for row in rows] == [
        (u, n) for u in ("baking:fan1", "newcomer") for n in "12"
    ]
    assert (rows[0]["title"], rows[0]["variant"], hobbies_in([rows[1]["item"]])) == ("'=1+1", "a", {"baking"})
    assert one.get("/v1/admin/scenarios/mail/results")["variants"]["a"]["users"] == 2


@pytest.mark.parametrize(
    "content",
    [
        "7\n08\n",
        "7,\n08,\n",
        "```csv\n7\n08\n```\n",
        "\ufeff7\r\n\r\n08",
        "Customer ID;Name\n7;A\n;B\n08;C\n7;D\n",
        "Buyers\n\nuser\n7\n08\n",
    ],
)
def test_a_list_of_users_is_read_with_or_without_a_header(tmp_path, content):
    (path := tmp_path / "users.csv").write_bytes(content.encode())
    assert list(user_lists.read(path, Options(), "7".__eq__)) == ["7", "08"]


@pytest.mark.parametrize(
    ("content", "said"),
    [("email\n7\n", "--column"), ("7,a\n", "--column"), (f"id\n7\n{'x' * 300}", "line 3")],
)
def test_an_unclear_or_bad_list_of_users_is_refused_before_any_list(tmp_path, content, said):
    (path := tmp_path / "users.csv").write_text(content)
    with pytest.raises(Invalid, match=said):
        user_lists.read(path, Options(), "7".__eq__)
