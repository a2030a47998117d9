"""The pages of scenarios: their list, their results, and the form that edits one."""

import json
from collections.abc import Mapping
from decimal import Decimal
from functools import partial
from itertools import count, takewhile
from typing import Any

from fastapi import APIRouter, Request, Response

from penchant.dashboard.pages import Form, Running, Slow, go_to, json_object, page
from penchant.dashboard.verdicts import verdict
from penchant.errors import Conflict, Invalid, Problem, shown
from penchant.records.scenarios import Scenario, Variant
from penchant.scalars import Id, parse_id
from penchant.serving.results import results
from penchant.serving.service import Service
from penchant.store import scenarios, versions
from penchant_models.registry import DEFAULT

Row = dict[str, str]  # a variant as the form's fields have it

_OWN_FIELDS = ("model", "k", "diversity", "explore")
_BLANK = dict.fromkeys(("name", "share", "holdout", "more", *_OWN_FIELDS), "")

router = APIRouter(prefix="/experiments")


@router.get("")
def list_scenarios(request: Request, service: Running) -> Response:
    with service.deployment.db.read() as connection:
        return page(request, "experiments", scenarios=scenarios.listed(connection).values())


@router.get("/results")
def show_results(request: Request, service: Running, slow: Slow, name: Id) -> Response:
    db = service.deployment.db
    with db.read() as connection:
        scenario = scenarios.get(connection, name)
    found = slow.latest((scenario.run, scenario.control), partial(results, db, name))
    return page(request, "results", scenario=scenario, found=found, verdict=verdict)


@router.get("/edit")
def show_form(request: Request, service: Running, name: Id | None = None) -> Response:
    if name is None:
        return _form_page(request, service, {}, [_BLANK | {"name": name} for name in ("current", "new")])
    with service.deployment.db.read() as connection:
        variants = scenarios.get(connection, name).variants
    return _form_page(
        request, service, {"name": name, "stored": "yes"}, [_row(*pair) for pair in variants.items()]
    )


@router.post("/edit")
def save(request: Request, service: Running, form: Form) -> Response:
    numbers = takewhile(lambda n: f"{n}.name" in form, count())
    rows = [{field: form.get(f"{n}.{field}", "") for field in _BLANK} for n in numbers]
    if "add" in form:
        return _form_page(request, service, form, [*rows, _BLANK])
    if "remove" in form:
        return _form_page(
            request, service, form, [row for n, row in enumerate(rows) if str(n) != form["remove"]]
        )
    try:
        name = _save(service, form, rows)
    except Problem as problem:
        return _form_page(request, service, form, rows, problem)
    return go_to("/experiments/results", name=name)


@router.post("/delete")
def delete(service: Running, name: Id) -> Response:
    scenarios.remove(service.deployment.db, name)
    return go_to("/experiments")


def _save(service: Service, form: Mapping[str, str], rows: list[Row]) -> str:
    try:
        name, variants = parse_id(form.get("name", "")), {row["name"]: _variant(row) for row in rows}
    except ValueError as error:
        raise Invalid(f"Check the name and the shares: {shown(str(error), 100)}.") from error
    if len(variants) < len(rows):
        raise Invalid("Two variants have the same name.")
    scenario = Scenario.of(variants=variants)
    with service.deployment.db.read() as connection:
        if not form.get("stored") and name in scenarios.listed(connection):
            raise Conflict(
                f'There is a scenario "{shown(name)}" already. Choose another name, or edit that one.'
            )
    service.engine.check(scenario)
    return scenarios.put(service.deployment.db, name, scenario).name


def _variant(row: Row) -> dict[str, Any]:
    request = json_object(shown(row["name"]), row["more"]) | {
        field: row[field] for field in _OWN_FIELDS if row[field]
    }
    share = float(Decimal(repr(float(row["share"]))) / 100) if row["share"] else None
    return {"share": share, "holdout": bool(row["holdout"]), "request": request}


def _row(name: str, variant: Variant) -> Row:
    request = variant.model_dump(mode="json")["request"]
    own = {field: str(request.pop(field)) for field in _OWN_FIELDS if request.get(field) is not None}
    return (
        _BLANK
        | own
        | {
            "name": name,
            "share": format((Decimal(repr(variant.share)) * 100).normalize(), "f"),
            "holdout": "on" * variant.holdout,
            "more": json.dumps(request, ensure_ascii=False) if request else "",
        }
    )


def _form_page(
    request: Request,
    service: Service,
    form: Mapping[str, str],
    rows: list[Row],
    problem: Problem | None = None,
) -> Response:
    with service.deployment.db.read() as connection:
        live = versions.live(connection)
    names = dict.fromkeys(["", DEFAULT, *sorted(live), "trending", *(row["model"] for row in rows)])
    return page(
        request,
        "scenario",
        problem.status if problem else 200,
        problem=problem,
        form=form,
        rows=rows,
        names=names,
    )
