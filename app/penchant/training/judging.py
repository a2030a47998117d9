"""Tunes and measures models on the stored data."""

import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from pydantic import BaseModel

from penchant_models import registry
from penchant_models.data import Snapshot
from penchant_models.evaluation import tuning
from penchant_models.evaluation.exam import Exam
from penchant_models.evaluation.splits import Plan
from penchant_models.model import Params
from penchant_models.run import Run, TrainingError

# A version serves users whose events keep coming, which is what a replay imitates.
AS_SERVED = Plan("replay", test_share=0.1, most_lists=1_000)
MOST_JUDGED_EVENTS = 300_000
BASELINES = {"trending": ("ndcg", "hit_rate"), "average": ("rmse", "mae")}
_NOTHING_MEASURED = (
    "No held-out event shows liking for an item new to its user. Try --repeats, or another split."
)


class Result(BaseModel):
    model: str
    params: dict[str, Any] = {}
    metrics: dict[str, float] = {}
    error: str | None = None


def chosen(
    name: str, data: Snapshot, given: Mapping[str, Any], plan: Plan, seconds: float | None, run: Run
) -> Params:
    """The given parameters, and the others tuned if there are seconds for it."""
    if seconds is None:
        return registry.model_type(name).params_type(**given)
    began = time.monotonic()
    return tuning.tune(name, data, given, plan, lambda: (time.monotonic() - began) / seconds, run)


def compare(name: str, given: Mapping[str, Any], exam: Exam, tune_seconds: float | None, run: Run) -> Result:
    """One row of an evaluation. Tuning sees only the training part."""
    training, tuned = exam.plan.training_part(exam.data), 0.7 if tune_seconds else 0.0
    try:
        params = chosen(name, training, given, exam.plan, tune_seconds, run.part(0, tuned))
        began = time.monotonic()
        model = registry.train(name, training, params, run.part(tuned, 0.85))
    except TrainingError as error:
        return Result(model=name, params=dict(given), error=str(error))
    seconds = time.monotonic() - began
    if not (metrics := exam.give(model, run.part(0.85, 1).report)):
        return Result(model=name, params=params.model_dump(), error=_NOTHING_MEASURED)
    return Result(model=name, params=params.model_dump(), metrics=metrics | {"seconds": round(seconds, 2)})


def version_metrics(name: str, data: Snapshot, params: Params, run: Run) -> dict[str, float]:
    """A version has seen every event, so a twin that has not seen the newest is measured in its place."""
    exam = Exam(data.newest(MOST_JUDGED_EVENTS), AS_SERVED)
    training, metrics = AS_SERVED.training_part(exam.data), {}
    with suppress(TrainingError):
        metrics = exam.give(
            registry.train(name, training, params, run.part(0, 0.7)), run.part(0.7, 0.9).report
        )
        for baseline, measures in BASELINES.items():
            if baseline != name and measures[0] in metrics:
                model = registry.train(
                    baseline, training, registry.model_type(baseline).params_type(), run.part(1, 1)
                )
                found = exam.give(model, run.part(1, 1).report, lists="ndcg" in measures)
                metrics |= {
                    f"{baseline}.{measure}": found[measure] for measure in measures if measure in found
                }
    return metrics
