"""Names the models. Each is imported on first use, so a process pays only for those it needs."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pkgutil import resolve_name
from typing import Any

import numpy as np

from penchant_models.data import Arrays, Snapshot
from penchant_models.learning.devices import require_cuda
from penchant_models.model import Model, Params
from penchant_models.run import Run, Step, TrainingError
from penchant_models.trend import best_evidence

MODELS = {
    "auto": "penchant_models.auto.model:Auto",
    "trending": "penchant_models.trending:Trending",
    "als": "penchant_models.factorization.als:Als",
    "bpr": "penchant_models.factorization.bpr:Bpr",
    "ease": "penchant_models.neighbours.ease:Ease",
    "follows": "penchant_models.neighbours.follows:Follows",
    "content": "penchant_models.neighbours.content:Content",
    "mf": "penchant_models.factorization.mf:Mf",
    "temporal": "penchant_models.factorization.temporal:Temporal",
    "tfes": "penchant_models.factorization.tfes:Tfes",
    "bayesian": "penchant_models.factorization.bayesian:Bayesian",
    "cclfm": "penchant_models.neural.cclfm:Cclfm",
    "lstur": "penchant_models.neural.lstur:Lstur",
    "knn": "penchant_models.neighbours.knn:Knn",
    "average": "penchant_models.factorization.average:Average",
}
DEFAULT = "auto"
_NETWORKS = ("cclfm", "lstur")


def model_type(name: str) -> type[Model[Any]]:
    found: type[Model[Any]] = resolve_name(MODELS[name])
    return found


def restore(name: str, params: Mapping[str, Any], arrays: Arrays) -> Model[Any]:
    """A model from what was saved of it."""
    kind = model_type(name)
    return kind(kind.params_type.model_validate(params), arrays)


def train(name: str, data: Snapshot, params: Params, run: Run) -> Model[Any]:
    """Fits a model and the pace of its trending fallback. One that holds a NaN or an infinity is refused."""
    run = replace(run, learning=name)
    if run.cluster and name in _NETWORKS:
        (model,) = run.results(data, [Step(partial(_fit, name, params), run, network=True)])
    else:
        model = _fit(name, params, data, run)
    if not all(np.isfinite(array).all() for array in model.arrays.values()):
        raise TrainingError.diverged()
    if "evidence" not in model.arrays:
        model.arrays = {**model.arrays, "evidence": np.array(best_evidence(data.events))}
    return model


def _fit(name: str, params: Params, data: Snapshot, run: Run) -> Model[Any]:
    if run.wanted == "cuda":
        require_cuda()
    return model_type(name).fit(data, params, run)
