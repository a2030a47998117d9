"""How well a model orders the articles of lists that were really shown: the mean of their AUCs.

    python -m benchmarks.shown_lists FOLDER MODEL[:NAME=VALUE,...] ...

FOLDER is a part of MIND, whose last day is held out, or of EB-NeRD, a random fifth of whose lists is.
Each list is scored from its user's earlier events. PENCHANT_TEXT_ENCODER counts.
"""

import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from penchant.files import importer, mind
from penchant.files.options import Options
from penchant.training import material
from penchant_models.data import Kind, User
from penchant_models.evaluation.metrics import auc
from penchant_models.model import WINDOW
from penchant_models.ranking import Ranker
from penchant_models.run import Run
from tests.support.arrays import fit, world_of
from tests.support.client import Site

DAY = 86_400


def ebnerd(folder, progress):
    earlier = pl.read_parquet(folder / "history.parquet")
    earlier = earlier.select(user="user_id", item="article_id_fixed", time="impression_time_fixed")
    lists = pl.read_parquet(folder / "behaviors.parquet")
    same = {"user": "user_id", "time": "impression_time", "recommendation_id": "impression_id"}
    parts = [
        lists.select(**same, item=column, type=pl.lit(kind)).explode("item")
        for kind, column in (("impression", "article_ids_inview"), ("click", "article_ids_clicked"))
    ]
    with TemporaryDirectory() as scratch:
        whole = pl.concat([earlier.explode("item", "time"), *parts], how="diagonal")
        whole.write_parquet(path := Path(scratch, "all.parquet"))
        return [importer.check_file(path, "events", Options(), progress)]


def read(folder):
    """The data, and which events are held out."""
    is_ebnerd = (folder / "behaviors.parquet").exists()
    with TemporaryDirectory() as scratch, Site(data_dir=scratch) as site:
        for table in (ebnerd if is_ebnerd else mind.check)(folder, lambda *_: None):
            table.store(site.db, lambda *_: None)
        data = material.gather(site.deployment, Run(), meanings=True).data
    lists, times = data.events.shown_in, data.events.time
    return data, (lists > 0) & (lists % 5 == 0) if is_ebnerd else times >= times.max() // DAY * DAY


def areas(model, data, held):
    events, world = data.events, world_of(model, replace(data, events=data.events[~held]))
    feedback, rows = np.flatnonzero(events.kind != Kind.IMPRESSION), np.flatnonzero(held)
    by_list = (
        pl.DataFrame({"row": rows, "list": events.shown_in[rows]}).group_by("list", maintain_order=True).all()
    )
    for own in map(np.array, by_list["row"]):
        key, at, one = int(events.user[own[0]]), events.time[own[0]], events[own]
        known = feedback[(events.user[feedback] == key) & (events.time[feedback] < at)][-WINDOW:]
        taste = model.encode_user(User(key, events[known], held[known], data.users[key]), world)
        items = one.item[one.kind == Kind.IMPRESSION]
        clicked = np.isin(items, one.item[one.kind == Kind.CLICK])
        if 0 < clicked.sum() < len(items):
            judged = Ranker(model, world).judge(taste, at, items, stranger=False)
            yield auc(np.array([judgement.score for judgement in judged]), clicked)
        world.trend.add(one)


if __name__ == "__main__":
    data, held = read(Path(sys.argv[1]))
    for label in sys.argv[2:]:
        name, _, given = label.partition(":")
        began = time.perf_counter()
        params = dict(pair.split("=") for pair in given.split(",") if pair)
        model = fit(name, replace(data, events=data.events[~held]), **params)
        seconds, found = time.perf_counter() - began, np.array(list(areas(model, data, held)))
        error = found.std() / np.sqrt(len(found))
        print(
            f"{label}: AUC {found.mean():.3f} ± {error:.3f} on {len(found):,} lists, {seconds:.0f} s",
            flush=True,
        )
