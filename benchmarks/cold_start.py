"""How well users and items that training never saw are served, on MovieLens.

    python -m benchmarks.cold_start FOLDER [MODEL ...]

A tenth of the users and a tenth of the items are withheld, and posted after training with no events.
"""

import random
import sys
from collections import Counter, defaultdict
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import numpy as np
from scipy.stats import mannwhitneyu

from penchant.files import exporter, movielens
from penchant.files.table import batches
from tests.support.client import Site

SEEDS = range(5)
LIKED = 4
DISCOUNTS = 1 / np.log2(np.arange(2, 12))


def read(folder):
    with TemporaryDirectory() as scratch, Site(data_dir=scratch) as site:
        for table in movielens.check(folder, lambda *_: None):
            table.store(site.db, lambda *_: None)
        users, items, events = (
            list(exporter.records(site.db, kind)) for kind in ("users", "items", "events")
        )
    items = [{name: item[name] for name in ("id", "title", "tags") if name in item} for item in items]
    return users, items, [event | {"time": event["time"].timestamp()} for event in events]


def ndcg(listed, liked):
    return DISCOUNTS[[item in liked for item in listed]].sum() / DISCOUNTS[: len(liked)].sum()


def measure(users, items, events, model, seed):
    dice = random.Random(seed)
    new_users, new_items = ({r["id"] for r in dice.sample(rows, len(rows) // 10)} for rows in (users, items))
    seen = [event for event in events if event["user"] not in new_users and event["item"] not in new_items]
    liked = defaultdict(set)
    for event in events:
        if event["value"] >= LIKED:
            liked[event["user"]].add(event["item"])
    popular = [item for item, _ in Counter(e["item"] for e in seen if e["value"] >= LIKED).most_common(10)]
    with TemporaryDirectory() as scratch, Site(data_dir=scratch) as site:
        api = site.replica()

        def post(kind, records):
            for batch in batches(records, 10_000):
                api.post(kind, *batch)

        post("users", (user for user in users if user["id"] not in new_users))
        post("items", (item for item in items if item["id"] not in new_items))
        post("events", seen)
        site.train(model)
        post("users", (user for user in users if user["id"] in new_users))
        wanted = {user: liked[user] - new_items for user in sorted(new_users) if liked[user] - new_items}
        ours = fmean(ndcg(api.ids(user=user, model=model), likes) for user, likes in wanted.items())
        post("items", (item for item in items if item["id"] in new_items))
        order, areas = sorted(new_items), []
        for user in sorted(liked.keys() - new_users)[:1_000]:
            hits = np.array([item in liked[user] for item in order])
            if hits.any():
                scores = np.array([score["score"] for score in api.scores(user, *order, model=model)])
                areas.append(mannwhitneyu(scores[hits], scores[~hits]).statistic / hits.sum() / (~hits).sum())
    return ours, fmean(ndcg(popular, likes) for likes in wanted.values()), fmean(areas)


if __name__ == "__main__":
    data = read(Path(sys.argv[1]))
    for name in sys.argv[2:] or ["als"]:
        runs = np.array([measure(*data, name, seed) for seed in SEEDS])
        for label, column in zip(
            ("new users, NDCG@10", "popularity, NDCG@10", "new items, AUC"), runs.T, strict=True
        ):
            print(f"{name}: {label}: {column.mean():.3f} (from {column.min():.3f} to {column.max():.3f})")
