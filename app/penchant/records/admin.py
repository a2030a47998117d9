"""Training jobs and trained versions."""

from datetime import datetime
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from penchant.errors import Invalid
from penchant.records.base import ModelName, Record, example
from penchant.scalars import few_names
from penchant_models.registry import DEFAULT, model_type

Status = Literal["queued", "running", "succeeded", "rejected", "failed", "cancelled"]
_TUNE_SECONDS = 60.0


class Order(NamedTuple):
    """What a job is to train. `params` holds only those that were given."""

    model: str
    params: dict[str, Any]
    tune_seconds: float | None = None


class TrainRequest(Record):
    model_config = example({"model": "als", "params": {"factors": 32}})

    model: ModelName | None = None
    params: Annotated[dict[str, Any], BeforeValidator(few_names)] | None = None
    """The model's parameters. Those left out keep their defaults."""

    tune: bool = False
    """Whether to search the other parameters first."""
    tune_seconds: float | None = Field(None, gt=0, le=86_400)
    """How long to search. The default is a minute."""

    def checked(self) -> Order:
        name, seconds = self.model or DEFAULT, self.tune_seconds or (_TUNE_SECONDS if self.tune else None)
        params_type = model_type(name).params_type
        try:
            return Order(
                name, params_type.model_validate(self.params or {}).model_dump(exclude_unset=True), seconds
            )
        except ValidationError as error:
            known = ", ".join(params_type.model_fields)
            raise Invalid(f"{Invalid.of(error.errors(), 'params')} {name} takes {known}.") from error


class Job(BaseModel):
    id: str
    model: str
    params: dict[str, Any]
    tune_seconds: float | None
    scheduled: bool = Field(description="Whether a worker queued it by itself.")
    repair: bool = Field(description="Whether it replaces a version whose bundle is lost.")
    status: Status
    progress: float = Field(description="From 0 to 1.")
    device: str | None
    version: str | None
    metrics: dict[str, float] | None
    error: str | None
    created_at: datetime
    finished_at: datetime | None


class Version(BaseModel):
    model: str
    version: str
    live: bool
    rolled_back: bool = Field(description="Made live over a newer one, which pauses automatic retraining.")
    metrics: dict[str, float]
    curves: dict[str, list[float]] = Field(
        description="Each epoch's error on held-out rows, by model or member."
    )
    params: dict[str, Any]
    trained_at: datetime


class JobList(BaseModel):
    jobs: list[Job]


class VersionList(BaseModel):
    models: list[Version]
