"""Training jobs and trained versions."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from penchant.errors import Invalid
from penchant.records.base import ModelName, Record, example
from penchant_models.registry import DEFAULT, model_type

Status = Literal["queued", "running", "succeeded", "rejected", "failed", "cancelled"]


class TrainRequest(Record):
    model_config = example({"model": "als", "params": {"factors": 32}})

    model: ModelName | None = None
    params: dict[str, Any] | None = None
    """The model's parameters. Those left out keep their defaults."""

    def checked(self) -> tuple[str, dict[str, Any]]:
        """The model's name, and the parameters that were given."""
        name = self.model or DEFAULT
        params_type = model_type(name).params_type
        try:
            return name, params_type.model_validate(self.params or {}).model_dump(exclude_unset=True)
        except ValidationError as error:
            known = ", ".join(params_type.model_fields)
            raise Invalid(f"{Invalid.of(error.errors(), 'params')} {name} takes {known}.") from error


class Job(BaseModel):
    id: str
    model: str
    params: dict[str, Any]
    scheduled: bool = Field(description="Whether a worker queued it by itself.")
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
    params: dict[str, Any]
    trained_at: datetime


class JobList(BaseModel):
    jobs: list[Job]


class VersionList(BaseModel):
    models: list[Version]
