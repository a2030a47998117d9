"""Seconds and quality of every model that can use a GPU, on the CPU and with CUDA.

python -m benchmarks.devices [MODEL ...]

It needs only `penchant_models` and what that imports.
"""

import sys
import time

import numpy as np

from penchant_models.data import Item, Snapshot
from penchant_models.evaluation.exam import Exam
from penchant_models.evaluation.splits import Plan
from penchant_models.feedback import Log, Signals
from penchant_models.run import Run
from tests.support.arrays import fit

MODELS = ("als", "bpr", "mf", "temporal", "tfes", "lstur", "cclfm", "auto")
USERS, ITEMS, EACH = 10_000, 5_000, 100


def ratings(users):
    """Each user picks items by popularity and by eight hidden tastes, and rates them by the tastes."""
    dice = np.random.default_rng(0)
    p, q = dice.standard_normal((users, 8), np.float32), dice.standard_normal((ITEMS, 8), np.float32)
    appeal = p @ q.T / 2 - np.log1p(np.arange(ITEMS)) + dice.gumbel(size=(users, ITEMS))
    order = dice.permutation(users * EACH)
    user, item = order // EACH, np.argpartition(-appeal, EACH)[:, :EACH].ravel()[order]
    stars = np.clip(np.rint(2.5 + (p[user] * q[item]).sum(1) / 3 + dice.normal(0, 0.7, len(user))), 1, 5)
    times, types = 1_750_000_000 + 30.0 * np.arange(len(user)), np.zeros(len(user), int)
    log = Log(user.astype(np.int32), item.astype(np.int32), times, types, np.float32(stars), ["rating"])
    items = [Item(key, f"{q[key].argmax()} not{q[key].argmin()}") for key in range(ITEMS)]
    return Snapshot(Signals.of(log, {}).weigh(log), [{}] * users, items)


if __name__ == "__main__":
    plan, warm_up = Plan("random", test_share=0.05, most_lists=1_000, most_ratings=20_000), ratings(50)
    exam = Exam(ratings(USERS), plan)
    for name in sys.argv[1:] or MODELS:
        for device in ("cuda", "cpu"):
            fit(name, warm_up, Run(device))
            began = time.perf_counter()
            model = fit(name, plan.training_part(exam.data), run := Run(device))
            seconds, measure = (
                time.perf_counter() - began,
                "rmse" if model.predicts_ratings and name != "auto" else "ndcg",
            )
            found = exam.give(model, lambda _: None, lists=measure == "ndcg")[measure]
            print(f"{name} on {run.device}: {seconds:.1f} s, {measure} {found:.4f}", flush=True)
