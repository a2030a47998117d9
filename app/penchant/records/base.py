"""What the records have in common."""

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, WithJsonSchema

from penchant_models.registry import MODELS

MOST_RECORDS = 10_000


class Record(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


def example(value: dict[str, Any]) -> ConfigDict:
    """Puts an example into the OpenAPI schema."""
    return ConfigDict(json_schema_extra={"examples": [value]})


def _registered(name: str) -> str:
    if name not in MODELS:
        raise ValueError(f"the models are {', '.join(MODELS)}")
    return name


ModelName = Annotated[str, AfterValidator(_registered), WithJsonSchema({"type": "string", "enum": [*MODELS]})]
