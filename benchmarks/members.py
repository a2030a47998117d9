"""NDCG@10 of `auto` and of its members on the stored data, for the next click and for all later ones.

    python -m benchmarks.members [--repeats]

The newest tenth of the events, at most 30,000, is held out, and each model is trained once.
"""

import sys
import time
from dataclasses import replace

from penchant.deployment import open_deployment
from penchant.settings import Settings
from penchant.training import material
from penchant_models.evaluation.exam import Exam
from penchant_models.evaluation.splits import Plan
from penchant_models.run import Run, TrainingError
from tests.support.arrays import fit

MODELS = ("auto", "trending", "als", "ease", "follows", "content", "lstur")

if __name__ == "__main__":
    with open_deployment(Settings.load()) as deployment:
        data = material.gather(deployment, Run(), meanings=True).data
    plan = Plan("replay", min(0.1, 30_000 / len(data.events)), repeats="--repeats" in sys.argv)
    exams = Exam(data, plan), Exam(data, replace(plan, split="time"))
    for name in MODELS:
        began = time.perf_counter()
        try:
            model = fit(name, plan.training_part(data), Run(clock=time.monotonic))
        except TrainingError as error:
            print(f"{name}: {error}")
            continue
        seconds, gains = time.perf_counter() - began, [exam.gains(model, lambda _: None) for exam in exams]
        figures = (f"{one.mean():.3f} ± {one.std() / len(one) ** 0.5:.3f}" for one in gains)
        print("{}: next {}, later {}, {:.0f} s".format(name, *figures, seconds), flush=True)
