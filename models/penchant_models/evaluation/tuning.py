"""Searches a model's declared parameter ranges."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from penchant_models import registry
from penchant_models.data import Snapshot
from penchant_models.evaluation.exam import Exam
from penchant_models.evaluation.splits import Plan
from penchant_models.model import Params, Tuned
from penchant_models.run import Run, TrainingError

if TYPE_CHECKING:
    from optuna.distributions import BaseDistribution

_MOST_TRIALS = 200
_MOST_RATINGS = 20_000
_RANDOM_TRIALS = 6


class _OutOfTime(Exception):
    pass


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
    best = kind.params_type(**given)
    space = {
        field: _distribution(kind.params_type, field)
        for field in ranges(kind.params_type)
        if field not in given
    }
    if not space:
        return best
    exam = Exam(data, replace(plan, test_share=min(plan.test_share, 0.2), most_ratings=_MOST_RATINGS))
    training = exam.plan.training_part(data)

    def loss(params: Params, *, interruptible: bool) -> float:
        def check(_: float) -> None:
            run.report(min(1.0, spent()))
            if interruptible and spent() >= 1:
                raise _OutOfTime

        model = registry.train(name, training, params, replace(run, report=check))
        rates = model.predicts_ratings
        found = exam.give(model, check, lists=not rates)
        if ("rmse" if rates else "ndcg") not in found:
            raise TrainingError("There are too few events to tune on. Send more, or train without tuning.")
        return found["rmse"] if rates else -found["ndcg"]

    least = loss(best, interruptible=False)
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(
        sampler=optuna.samplers.TPESampler(n_startup_trials=_RANDOM_TRIALS, seed=best.seed)
    )
    defaults = {field: getattr(best, field) for field in space}
    if None not in defaults.values():
        study.add_trial(optuna.trial.create_trial(params=defaults, distributions=space, value=least))
    for _ in range(_MOST_TRIALS):
        trial = study.ask(space)
        params = kind.params_type(**given, **trial.params)
        try:
            study.tell(trial, value := loss(params, interruptible=True))
        except TrainingError:
            study.tell(trial, state=optuna.trial.TrialState.FAIL)
        except _OutOfTime:
            break
        else:
            best, least = (params, value) if value < least else (best, least)
    return best


def _distribution(params_type: type[Params], field: str) -> "BaseDistribution":
    from optuna.distributions import FloatDistribution, IntDistribution

    low, high = (mark := ranges(params_type)[field]).low, mark.high
    if params_type.model_fields[field].annotation is int:
        return IntDistribution(int(low), int(high), log=low > 0)
    return FloatDistribution(low, high, log=low > 0)
