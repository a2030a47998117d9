"""Runs each guide's commands as they stand, but on a free port and with a short training."""

import json
import os
import random
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.servers import background, environment, free_port
from tools.reference import DOCS


def follow(guide, folder, **variables):
    """The JSON answers that it printed."""
    script = "".join(
        re.findall(r"```sh\n(.*?)```", (DOCS / f"guide-{guide}.md").read_text(encoding="utf-8"), re.S)
    )
    script = script.replace("8000", str(free_port())).replace("train\n", "train --param seconds=2\n")
    env = environment({"data_dir": folder, "auto_retrain": False, "log_level": "warning"}) | variables
    env |= {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}", "no_proxy": "*"}
    script = f"set -e; shopt -s inherit_errexit\n{script}"
    with (
        (log := folder / "log").open("w") as file,
        background(
            ["bash", "-c", script], cwd=folder, env=env, stdout=file, stderr=subprocess.STDOUT
        ) as shell,
    ):
        assert shell.wait(200) == 0, log.read_text()
    return [json.loads(line) for line in log.read_text().splitlines() if line.startswith("{")]


def ids(answer):
    return [entry["id"] for entry in answer["items"]]


@pytest.mark.slow
def test_the_shop_guide(tmp_path):
    dice, codes = random.Random(0), ["85123A", "71053", "22423", "POST", *map(str, range(40))]
    rows = [
        f"{order},{code},THING {code},2,2011-03-{order % 28 + 1:02} 10:00:00,"
        f"{codes.index(code) % 9}.5,{17850 + order % 60}.0,Peru"
        for order in range(200)
        for code in dice.sample(codes, 4)
    ]
    header = "InvoiceNo,StockCode,Description,Quantity,InvoiceDate,UnitPrice,CustomerID,Country"
    (tmp_path / "orders.csv").write_text("\n".join([header, *rows]))
    _, home, _, _, cart, _, why, _, _, results = follow("shop", tmp_path, ORDERS="orders.csv")
    assert [entry["item"]["title"] for entry in home["items"]] == [f"THING {id_}" for id_ in ids(home)]
    assert [codes.index(id_) % 9 < 5 for id_ in ids(cart)] == [True] * 3
    assert (why["rule"], sum(arm["users"] for arm in results["variants"].values())) == ("repeats", 1)
    mailing = (tmp_path / "mailing.csv").read_text()
    assert (len(mailing.splitlines()), "POST" in mailing) == (1 + 3 * 60, False)


def test_the_news_guide(tmp_path):
    _, _, first, second, _, results, related, merged = follow("news", tmp_path)
    assert ids(first)[0] == "storm"
    assert sorted(ids(first) + ids(second)) == ["budget", "derby", "storm", "transfer"]
    assert results["variants"]["all"]["attributed"] == {
        "impressions": 1,
        "clicks": 1,
        "purchases": 0,
        "revenue": 0,
    }
    assert (len(ids(related)), merged["moved"]) == (2, 2)


@pytest.mark.slow
def test_the_tutoring_guide(tmp_path):
    dice = random.Random(0)
    rows = [
        f"s{student},fractions-{n},{int(dice.random() < 1 - n / 4 + student % 3 / 8)},2026-03-{day} 09:0{n}"
        for day in (10, 11, 12)
        for student in range(60)
        for n in (1, 2, 3)
    ]
    (tmp_path / "answers.csv").write_text("\n".join(["student,item,correct,time", *rows]))
    before, warm_up, _, after, _ = follow("tutoring", tmp_path, ANSWERS="answers.csv")
    easy, middling, hard = (score["rating"] for score in before["scores"])
    assert 1 >= easy > middling > hard > after["scores"][0]["rating"] >= 0
    assert ids(warm_up) == ["fractions-1", "fractions-2"]
