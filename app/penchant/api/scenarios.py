"""Routes for scenarios and their results."""

from typing import Annotated

from fastapi import Path

from penchant.api.gate import ADMIN_PREFIX
from penchant.api.wiring import Db, Running, strict_router
from penchant.records.scenarios import Results, Scenario, ScenarioList, StoredScenario
from penchant.scalars import Id
from penchant.serving.results import results
from penchant.store import scenarios

router = strict_router("Scenarios", f"{ADMIN_PREFIX}/scenarios")
Name = Annotated[Id, Path(openapi_examples={"scenario": {"value": "home"}})]


@router.put("/{name}")
def put_scenario(name: Name, scenario: Scenario, service: Running) -> StoredScenario:
    """Create or replace a scenario. Changing its variants starts its results afresh."""
    service.engine.check(scenario)
    return scenarios.put(service.deployment.db, name, scenario)


@router.get("")
def list_scenarios(db: Db) -> ScenarioList:
    with db.read() as connection:
        return ScenarioList(scenarios=list(scenarios.listed(connection).values()))


@router.get("/{name}")
def get_scenario(name: Name, db: Db) -> StoredScenario:
    with db.read() as connection:
        return scenarios.get(connection, name)


@router.delete("/{name}", status_code=204)
def delete_scenario(name: Name, db: Db) -> None:
    scenarios.remove(db, name)


@router.get("/{name}/results")
def get_results(name: Name, service: Running) -> Results:
    """What each variant's users have done since their first list, and the lift over the control."""
    service.flush()
    return results(service.deployment.db, name)
