"""One installation's database, cache and model store, opened together."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

from penchant.bundles import Bundles
from penchant.cache import Cache
from penchant.settings import Settings
from penchant.store import identity
from penchant.store.database import Database
from penchant.store.schema import migrate


@dataclass(frozen=True)
class Deployment:
    settings: Settings
    db: Database
    cache: Cache
    bundles: Bundles
    keys: dict[str, str]  # by kind: admin and api


@contextmanager
def open_deployment(settings: Settings) -> Iterator[Deployment]:
    """Brings the schema up to date first."""
    with closing(Database(settings)) as db:
        migrate(db)
        name, keys = identity.load(db)
        given = {"admin": settings.admin_key, "api": settings.api_key}
        keys |= {kind: key.get_secret_value() for kind, key in given.items() if key}
        with closing(Cache(settings, name)) as cache:
            yield Deployment(settings, db, cache, Bundles(settings, cache, name), keys)
