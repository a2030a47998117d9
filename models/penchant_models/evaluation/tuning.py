"""Searches a model's declared parameter ranges."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from penchant_models import registry
from penchant_models.data import Snapshot
from penchant_models.evaluation.exam import Exam
from penchant_models.evaluation.splits import Plan
from penchant_models.model import Params, Tuned
from penchant_models.run import Run, Step, TrainingError

if TYPE_CHECKING:
    from optuna.distributions import BaseDistribution

_MOST_TRIALS = 200
_MOST_RATINGS = 20_000
_RANDOM_TRIALS = 6


class _OutOfTime(Exception):
    pass


class _Outcome(NamedTuple):
    number: int | None
    params: Params
    loss: float | None


@dataclass
class _Examiner:
    """Each process that it is sent to makes its own exam, which is larger than the data."""

    name: str
    plan: Plan
    made: tuple[Exam, Snapshot] | None = None

    def trial(self, number: int | None, params: Params, data: Snapshot, run: Run) -> _Outcome:
        """The defaults have no number, and if they fail, so does the tuning."""
        try:
            return _Outcome(number, params, self._loss(params, data, run))
        except TrainingError:
            if number is None:
                raise
            return _Outcome(number, params, None)

    def _loss(self, params: Params, data: Snapshot, run: Run) -> float:
        exam, training = self.made = self.made or (Exam(data, self.plan), self.plan.training_part(data))
        model = registry.train(self.name, training, params, run)
        rates = model.predicts_ratings
        found = exam.give(model, run.report, lists=not rates)
        if ("rmse" if rates else "ndcg") not in found:
            raise TrainingError("There are too few events to tune on. Send more, or train without tuning.")
        return found["rmse"] if rates else -found["ndcg"]


def ranges(params_type: type[Params]) -> dict[str, Tuned]:
    fields = params_type.model_fields.items()
    return {name: mark for name, field in fields for mark in field.metadata if isinstance(mark, Tuned)}


def tune(
    name: str, data: Snapshot, given: Mapping[str, Any], plan: Plan, spent: Callable[[], float], run: Run
) -> Params:
    """The parameters that do best on a validation part of `data`, which must hold no test events.

    `spent` gives the share of the time budget that is used. Given parameters stay fixed. The defaults are
    tried first, whatever they cost, and kept unless something beats them: by RMSE for a model of ratings,
    and otherwise by NDCG.
    """
    import optuna

    kind = registry.model_type(name)
    defaults = kind.params_type(**given)
    space = {
        field: _distribution(kind.params_type, field)
        for field in ranges(kind.params_type)
        if field not in given
    }
    if not space:
        return defaults
    examiner = _Examiner(
        name, replace(plan, test_share=min(plan.test_share, 0.2), most_ratings=_MOST_RATINGS)
    )
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(
        sampler=optuna.samplers.TPESampler(n_startup_trials=_RANDOM_TRIALS, seed=defaults.seed)
    )

    def step(number: int | None, params: Params) -> Step[_Outcome]:
        def check(_: float) -> None:
            run.report(min(1.0, spent()))
            if number is not None and spent() >= 1:
                raise _OutOfTime

        return Step(partial(examiner.trial, number, params), replace(run, report=check))

    def steps() -> Iterator[Step[_Outcome]]:
        yield step(None, defaults)
        for _ in range(_MOST_TRIALS):
            trial = study.ask(space)
            yield step(trial.number, kind.params_type(**given, **trial.params))

    losses: list[tuple[float, Params]] = []
    with suppress(_OutOfTime):
        for number, params, loss in run.results(data, steps(), paced=True):
            if number is not None:
                study.tell(number, loss, optuna.trial.TrialState.FAIL if loss is None else None)
            elif None not in (values := {field: getattr(params, field) for field in space}).values():
                study.add_trial(optuna.trial.create_trial(params=values, distributions=space, value=loss))
            if loss is not None:
                losses.insert(0 if number is None else len(losses), (loss, params))
    return min(losses, key=lambda tried: tried[0])[1]


def _distribution(params_type: type[Params], field: str) -> "BaseDistribution":
    from optuna.distributions import FloatDistribution, IntDistribution

    low, high = (mark := ranges(params_type)[field]).low, mark.high
    if params_type.model_fields[field].annotation is int:
        return IntDistribution(int(low), int(high), log=low > 0)
    return FloatDistribution(low, high, log=low > 0)
