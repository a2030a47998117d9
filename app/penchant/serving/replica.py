"""One process's copy of what answers rest on: the catalogue, the live counts, the versions and the keys."""

from collections.abc import Sequence
from typing import NamedTuple

from penchant.access import Keyring
from penchant.deployment import Deployment
from penchant.errors import NotTrained, Unavailable
from penchant.records.scenarios import StoredScenario
from penchant.serving.cards import Cards
from penchant.serving.catalogue import Catalogue
from penchant.serving.counts import LiveCounts
from penchant.serving.live import Live
from penchant.serving.sieve import Sieve
from penchant.store import arrays, revisions, scenarios
from penchant.store.database import Connection
from penchant.store.items import ItemRow
from penchant.store.revisions import Revision
from penchant_models.data import Arrays, Item
from penchant_models.feedback import Log
from penchant_models.ranking import Ranker
from penchant_models.registry import DEFAULT, model_type
from penchant_models.world import World


class Changes(NamedTuple):
    revision: Revision
    items: Sequence[ItemRow]
    events: Log | None
    config: tuple[Keyring, dict[str, StoredScenario]] | None


class Replica:
    """Not safe for two threads at once."""

    def __init__(self, deployment: Deployment, connection: Connection) -> None:
        self._deployment, self._cache, self.secret = deployment, deployment.cache, deployment.secret
        self.revision = revisions.latest(connection)
        self.catalogue = Catalogue()
        for rows in arrays.listings(connection, self.revision):
            self.catalogue.put(rows)
        self.sieve, self.cards = Sieve(self.catalogue), Cards(self.catalogue)
        self.keyring, self.scenarios = self._config(connection)
        self.counts = LiveCounts(connection, self.revision, deployment.settings.event_weights)
        self.versions: dict[str, Live] = {}
        self.unloadable: dict[str, str] = {}  # why, for each model whose live version would not load
        self._untrained: dict[str, Live] = {}
        self._rankers: dict[str, Ranker] = {}

    def fetch(self, revision: Revision, connection: Connection) -> Changes:
        """What has changed up to this revision. It alters nothing, so it is safe to abandon."""
        items_moved, log_moved = revision.catalogue > self.revision.number, revision.head > self.counts.head
        return Changes(
            revision,
            arrays.changed_items(connection, self.revision.number) if items_moved else [],
            self.counts.fetch(connection, revision) if log_moved else None,
            self._config(connection) if revision.config > self.revision.number else None,
        )

    def apply(self, changes: Changes) -> None:
        if changes.config:
            self.keyring, self.scenarios = changes.config
        if changes.items:
            self._put(changes.items)
            for live in self.versions.values():
                live.take_in(changes.items, self._cache)
            self._rankers.clear()
        self.counts.add(changes.events, changes.revision)
        if changes.revision.erasure != self.revision.erasure:
            self._cache.clear_own()
        self.revision = changes.revision

    def install(self, live: Live, changed: Sequence[ItemRow]) -> None:
        """Swaps a version in. `changed` holds the items that it has not taken in yet."""
        self._put(changed)
        for one in (*self.versions.values(), live):
            one.take_in(changed, self._cache)
        self.versions[live.name] = live
        self.unloadable.pop(live.name, None)
        self._rankers.clear()

    def refine(self, live: Live, items: Sequence[Item], encoded: Arrays) -> None:
        live.put(items, encoded)
        self._rankers.clear()

    def recount(self, counts: LiveCounts) -> None:
        self.counts = counts
        self._rankers.clear()

    def lacks(self, name: str) -> bool:
        """Whether this model cannot answer, for want of a version."""
        return name not in self.versions and name != DEFAULT and model_type(name).traits.needs_training

    def live(self, name: str) -> Live:
        if live := self.versions.get(name) or self._untrained.get(name):
            return live
        if not self.lacks(name):
            return self._untrained.setdefault(name, Live.untrained(name))
        if name in self.unloadable:
            raise Unavailable(self.unloadable[name])
        raise NotTrained(
            f'No version of {name} is live. Run `penchant train {name}`, or POST {{"model": "{name}"}} '
            "to /v1/admin/retrain."
        )

    def ranker(self, name: str) -> Ranker:
        if name not in self._rankers:
            live = self.live(name)
            self._rankers[name] = Ranker(
                live.model, World(live.items, self.catalogue.shelf, self.counts.trend)
            )
        return self._rankers[name]

    def _put(self, rows: Sequence[ItemRow]) -> None:
        self.catalogue.put(rows)
        self.sieve = Sieve(self.catalogue)

    def _config(self, connection: Connection) -> tuple[Keyring, dict[str, StoredScenario]]:
        return self._deployment.keyring(connection), scenarios.listed(connection)
