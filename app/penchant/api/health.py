"""Routes for load balancers and orchestrators."""

from typing import Literal

from fastapi import APIRouter
from fastapi.responses import RedirectResponse
from pydantic import BaseModel

from penchant.api.wiring import Running

router = APIRouter(tags=["Health"])


class Health(BaseModel):
    status: Literal["ok", "degraded"] = "ok"


class Readiness(Health):
    database: bool
    redis: bool | None


@router.get("/healthz")
async def check_health() -> Health:
    """The process is alive."""
    return Health()


@router.get("/readyz")
def check_readiness(service: Running) -> Readiness:
    """The catalogue and the live versions are loaded. It stays 200 in an outage, as lists go on."""
    cache, database = service.deployment.cache, service.engine.database_answers
    redis = cache.redis_answers() if cache.has_redis else None
    return Readiness(
        status="ok" if database and redis is not False else "degraded", database=database, redis=redis
    )


@router.get("/", include_in_schema=False)
async def go_to_dashboard() -> RedirectResponse:
    return RedirectResponse("dashboard")
