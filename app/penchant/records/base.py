"""What the records have in common."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError, WithJsonSchema, model_validator

from penchant.errors import Invalid
from penchant.scalars import few_names
from penchant_models.registry import MODELS

MOST_RECORDS = 10_000


class Record(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    _few_names = model_validator(mode="before")(staticmethod(few_names))

    @classmethod
    def of(cls, **fields: Any) -> Self:
        """For a door that reads its own input. A None counts as left out."""
        try:
            return cls.model_validate({name: value for name, value in fields.items() if value is not None})
        except ValidationError as error:
            raise Invalid.of(error.errors()) from error


def example(value: dict[str, Any]) -> ConfigDict:
    """Puts an example into the OpenAPI schema."""
    return ConfigDict(json_schema_extra={"examples": [value]})


def _registered(name: str) -> str:
    if name not in MODELS:
        raise ValueError(f"the models are {', '.join(MODELS)}")
    return name


ModelName = Annotated[str, AfterValidator(_registered), WithJsonSchema({"type": "string", "enum": [*MODELS]})]
