"""Training time and error beside Surprise and myFM, on a random 90/10 split. Needs the `bench` extra.

    python -m benchmarks.ratings FOLDER [NAME ...]

FOLDER is a MovieLens set. Everyone starts from data in memory, in their own form, and gets the ratings alone.
"""

import resource
import sys
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import scipy.sparse as sp

from penchant.files import movielens
from penchant.processes import collect_seldom
from penchant.store import arrays
from penchant_models import registry
from penchant_models.data import Item
from penchant_models.evaluation.exam import Exam
from penchant_models.evaluation.metrics import rmse
from penchant_models.evaluation.splits import Plan
from penchant_models.run import Run
from tests.support.client import Site

PLAN = Plan("random", 0.1, most_ratings=10**9)
QUICK_SECONDS, REPEATS = 10, 3


def read(folder):
    with TemporaryDirectory() as scratch, Site(data_dir=scratch) as site:
        for table in movielens.check(folder, lambda *_: None):
            table.store(site.db, lambda *_: None)
        data = arrays.snapshot(site.db, {})[0]
    return replace(data, users=[{}] * len(data.users), items=[Item(item.key) for item in data.items])


def timed(work):
    """The result and the seconds: the median of three if it is quick, which leaves out compiling."""
    times = []
    while len(times) < REPEATS and min(times, default=0) < QUICK_SECONDS:
        began = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - began)
    return result, median(times)


def penchant(name, data, **params):
    kind, training = registry.model_type(name), PLAN.training_part(data)
    model, seconds = timed(lambda: kind.fit(training, kind.params_type(**params), Run()))
    return Exam(data, PLAN).give(model, lambda done: None, lists=False)["rmse"], seconds


def surprise(algorithm, data, **options):
    import pandas as pd
    import surprise

    held = PLAN.held(data.events)
    train, test = data.events[~held], data.events[held]
    frame = pd.DataFrame({"user": train.user, "item": train.item, "rating": train.value})
    reader = surprise.Reader(rating_scale=(train.value.min(), train.value.max()))
    trainset = surprise.Dataset.load_from_df(frame, reader).build_full_trainset()
    model, seconds = timed(lambda: getattr(surprise, algorithm)(random_state=0, **options).fit(trainset))
    predicted = [
        model.predict(*pair).est for pair in zip(test.user.tolist(), test.item.tolist(), strict=True)
    ]
    return rmse(predicted - test.value), seconds


def myfm(data):
    """With implicit feedback on both sides, as relation blocks, which is its fastest form."""
    import myfm

    held = PLAN.held(data.events)
    train, test = data.events[~held], data.events[held]
    had = sp.csr_matrix((np.ones(len(train)), (train.user, train.item)), (len(data.users), len(data.items)))

    def side(matrix):
        evened = sp.diags(np.maximum(matrix.getnnz(axis=1), 1) ** -0.5) @ matrix
        return sp.hstack([sp.identity(matrix.shape[0]), evened], format="csr")

    users, items = side(had), side(had.T.tocsr())

    def blocks(events):
        return [
            myfm.RelationBlock(events.user.tolist(), users),
            myfm.RelationBlock(events.item.tolist(), items),
        ]

    model, inputs = myfm.MyFMRegressor(rank=16, random_seed=0), blocks(train)
    groups = [*had.shape, *had.shape[::-1]]
    _, seconds = timed(
        lambda: model.fit(None, train.value, inputs, n_iter=100, n_kept_samples=95, group_shapes=groups)
    )
    predicted = np.clip(model.predict(None, blocks(test)), train.value.min(), train.value.max())
    return rmse(predicted - test.value), seconds


CONTENDERS = {
    "mf, plain and small": partial(penchant, "mf", implicit=False, factors=16, epochs=12, learning_rate=0.03),
    "mf, plain": partial(penchant, "mf", implicit=False),
    "mf": partial(penchant, "mf"),
    "mf, least squares": partial(penchant, "mf", solver="als"),
    "tfes": partial(penchant, "tfes"),
    "bayesian": partial(penchant, "bayesian"),
    "Surprise SVD": partial(surprise, "SVD"),
    "Surprise SVD++": partial(surprise, "SVDpp", cache_ratings=True),
    "myFM": myfm,
}

if __name__ == "__main__":
    collect_seldom()
    snapshot = read(Path(sys.argv[1]))
    for label in sys.argv[2:] or CONTENDERS:
        error, seconds = CONTENDERS[label](snapshot)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(
            f"{label}: RMSE {error:.4f} in {seconds:.2f} s; the process has peaked at {peak:.0f} MB",
            flush=True,
        )
