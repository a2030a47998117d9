"""One installation's database, cache and model store, opened together."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

from penchant.access import Keyring
from penchant.bundles import Bundles
from penchant.cache import Cache
from penchant.settings import Settings
from penchant.store import identity
from penchant.store.database import Connection, Database
from penchant.store.schema import migrate


@dataclass(frozen=True)
class Deployment:
    settings: Settings
    db: Database
    cache: Cache
    bundles: Bundles
    secret: bytes

    def keyring(self, connection: Connection) -> Keyring:
        return Keyring(identity.stored_keys(connection), self.settings.keys)


@contextmanager
def open_deployment(settings: Settings) -> Iterator[Deployment]:
    """Brings the schema up to date first."""
    with closing(Database(settings)) as db:
        migrate(db)
        name, secret = identity.load(db)
        with closing(Cache(settings, name)) as cache:
            yield Deployment(settings, db, cache, Bundles(settings, cache, name), secret.encode())
