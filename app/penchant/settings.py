"""Settings, read from environment variables that start with PENCHANT_."""

import json
from pathlib import Path
from typing import Annotated, Literal, Self

from platformdirs import user_data_path
from pydantic import (
    AfterValidator,
    AnyUrl,
    BeforeValidator,
    Field,
    IPvAnyNetwork,
    SecretStr,
    ValidationError,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict, SettingsError

from penchant.errors import Invalid
from penchant.scalars import EventType
from penchant_models.run import Device

PREFIX = "PENCHANT_"
_LEAST_KEY_CHARACTERS = 16


def _strong(keys: SecretStr) -> SecretStr:
    for key in keys.get_secret_value().split(" "):
        if len(key) < _LEAST_KEY_CHARACTERS or not all("!" <= character <= "~" for character in key):
            raise ValueError(f"a key has at least {_LEAST_KEY_CHARACTERS} ASCII characters and no spaces")
    return keys


def _split(value: object) -> object:
    if not isinstance(value, str):
        return value
    return json.loads(value) if value.startswith("[") else [*filter(None, map(str.strip, value.split(",")))]


def _origin(text: str) -> str:
    """As a browser spells it."""
    if text == "*":
        return text
    url = AnyUrl(text) if "://" in text else None
    if url is None or url.path not in (None, "/") or url.query or url.username or "*" in text:
        raise ValueError("an origin is a scheme and a host, such as https://shop.example")
    return str(url).rstrip("/")


def _host_and_port(text: str) -> str:
    host, _, port = text.rpartition(":")
    if not host or "/" in host or not (port.isdecimal() and 0 < int(port) < 2**16):
        raise ValueError("give the host and port of the cluster's head, such as 10.0.0.5:6379")
    return text


def _anchored(name: str) -> str:
    """A folder's whole path, as versions record it for processes that start elsewhere."""
    folder = Path(name).expanduser()
    return str(folder.absolute()) if folder.is_dir() else name


Keys = Annotated[SecretStr, AfterValidator(_strong)]  # separated by a space, the newest first
Origin = Annotated[str, AfterValidator(_origin)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=PREFIX, env_ignore_empty=True, frozen=True, protected_namespaces=()
    )

    data_dir: Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())] = Field(
        default_factory=lambda: user_data_path("penchant", appauthor=False),
        description="Where files are kept. The default is the platform's folder for user data.",
    )
    database_url: SecretStr | None = Field(
        None, description="A `postgresql://` or `postgres://` URL. The default is SQLite in the data folder."
    )
    redis_url: SecretStr | None = Field(
        None, description="A `redis://` or `rediss://` URL. Without one, each process has a cache of 64 MB."
    )
    model_store: str | None = Field(
        None,
        description="A folder or fsspec URL, such as [`s3://bucket/path`](scaling.md#s3), for trained "
        "models. The default is in the data folder.",
    )
    admin_key: Keys | None = Field(
        None, description="May call every route. The default is made on first start and kept in the database."
    )
    api_key: Keys | None = Field(None, description="May call every route outside `/v1/admin`. Likewise.")
    public_key: Keys | None = Field(
        None, description="Goes in web pages, and only gets new visitors' tokens. Likewise."
    )
    public_attributes: Annotated[list[str], NoDecode, BeforeValidator(_split)] = Field(
        default_factory=list,
        description="The item attributes that a browser may see and filter by, separated by commas.",
    )
    cors_origins: Annotated[list[Origin], NoDecode, BeforeValidator(_split)] = Field(
        default_factory=lambda: ["*"],
        description="The sites whose pages may call, such as `https://shop.example`, separated by commas. "
        "The default is any.",
    )
    browser_calls: int = Field(
        300, ge=1, description="Calls a minute for a user's tokens, in each API process."
    )
    new_visitors: int = Field(120, ge=1, description="Anonymous tokens a minute for an address, likewise.")
    trusted_proxies: Annotated[list[IPvAnyNetwork], NoDecode, BeforeValidator(_split)] = Field(
        default_factory=list,
        description="The addresses or networks of proxies whose `X-Forwarded-For` names the visitor, "
        "separated by commas.",
    )
    auto_retrain: bool = Field(True, description="Whether workers retrain the default model by themselves.")
    device: Device = Field("auto", description="Where to train: `auto` (CUDA when present), `cpu` or `cuda`.")
    ray_address: Annotated[str, AfterValidator(_host_and_port)] | None = Field(
        None, description="The `host:port` of a [Ray cluster](scaling.md#ray) to train and export lists on."
    )
    ray_workers: int = Field(
        4, ge=1, le=1_024, description="How many processes on Ray share one network, tuning or export."
    )
    text_encoder: Annotated[str, AfterValidator(_anchored)] | None = Field(
        None,
        description="A [pretrained encoder](models.md#a-pretrained-encoder) for titles: a folder, or "
        "a model on Hugging Face.",
    )
    event_weights: dict[EventType, Annotated[float, Field(ge=0, le=1_000)]] = Field(
        default_factory=dict,
        description='JSON that changes how much event types count, such as `{"share": 3, "view": 0.2}`.',
    )
    log_level: Annotated[Literal["info", "warning", "error"], BeforeValidator(str.lower)] = Field(
        "info", description="`info` logs every request. `warning` and `error` log only those that fail."
    )
    keep_days: float = Field(
        7, ge=0, le=36_500, description="How long a version is kept for rollback once it is no longer live."
    )

    @model_validator(mode="after")
    def _keys_differ(self) -> Self:
        keys = [key for given in self.keys.values() for key in set(given)]
        if len(set(keys)) < len(keys):
            raise ValueError(f"{PREFIX}ADMIN_KEY, {PREFIX}API_KEY and {PREFIX}PUBLIC_KEY must differ")
        return self

    @property
    def keys(self) -> dict[str, list[str]]:
        """Those that are set, by kind."""
        given = {"admin": self.admin_key, "api": self.api_key, "public": self.public_key}
        return {kind: keys.get_secret_value().split(" ") for kind, keys in given.items() if keys}

    @property
    def store(self) -> str:
        return self.model_store or str(self.data_dir / "models")

    @classmethod
    def load(cls) -> Self:
        try:
            return cls()
        except ValidationError as error:
            named = [
                {**e, "loc": [PREFIX + str(part).upper() for part in e["loc"][:1]]} for e in error.errors()
            ]
            raise Invalid.of(named) from error
        except SettingsError as error:
            raise Invalid(f'{PREFIX}EVENT_WEIGHTS is not JSON. An example: {{"share": 3}}') from error

    def folder(self) -> Path:
        """The data folder, made if need be. It holds keys, so only its owner may enter."""
        self.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        return self.data_dir
