"""The page of versions and trainings."""

import math
from collections import defaultdict

from fastapi import APIRouter, Request, Response

from penchant.dashboard import charts
from penchant.dashboard.pages import Form, Running, go_to, json_object, page
from penchant.errors import Invalid
from penchant.records.admin import TrainRequest, Version
from penchant.scalars import Id
from penchant.serving.activation import activate
from penchant.serving.service import Service
from penchant.store import jobs
from penchant_models.registry import DEFAULT, MODELS

router = APIRouter(prefix="/models")


@router.get("")
def show_models(request: Request, service: Running) -> Response:
    return _page(request, service, {})


@router.post("/train")
def train(request: Request, service: Running, form: Form) -> Response:
    try:
        params = json_object("Parameters", form.get("params", ""))
        order = TrainRequest.of(model=form.get("model"), params=params, tune="tune" in form).checked()
    except Invalid as problem:
        return _page(request, service, form, problem)
    with service.deployment.db.write() as connection:
        if not jobs.is_queued(connection, order):  # as after a double click
            jobs.enqueue(connection, order)
    return go_to("/models")


@router.post("/cancel")
def cancel(job: Id, service: Running) -> Response:
    jobs.cancel(service.deployment.db, job)
    return go_to("/models")


@router.post("/activate")
def make_live(version: Id, service: Running) -> Response:
    activate(service.deployment, version)
    return go_to("/models")


def _page(
    request: Request, service: Service, form: dict[str, str], problem: Invalid | None = None
) -> Response:
    found, by_model = service.vitals(), defaultdict[str, list[Version]](list)
    for version in sorted(found.versions, key=lambda version: list(MODELS).index(version.model)):
        by_model[version.model].append(version)
    return page(
        request,
        "models",
        problem.status if problem else 200,
        problem=problem,
        form=form,
        vitals=found,
        names=MODELS,
        default=DEFAULT,
        by_model=by_model,
        rejected={job.version for job in found.jobs if job.status == "rejected"},
        curve=charts.curve,
        members=_members,
    )


def _members(version: Version) -> list[tuple[str, float]]:
    """By what share each makes the right item likelier, the best first."""
    gains = {
        key.removeprefix("adds."): math.expm1(v)
        for key, v in version.metrics.items()
        if key.startswith("adds.")
    }
    return sorted(gains.items(), key=lambda pair: -pair[1])
