"""The way of a batch: one SQL read, one cache read, whatever is behind, then the answers."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice

from threadpoolctl import threadpool_limits

from penchant.access import Keyring
from penchant.bundles import Lost
from penchant.deployment import Deployment
from penchant.errors import Unavailable
from penchant.records.scenarios import Scenario
from penchant.serving import answers
from penchant.serving.answers import Outcome
from penchant.serving.calls import Call, Standing, admit
from penchant.serving.counts import LiveCounts
from penchant.serving.link import QUICK_SECONDS, Link
from penchant.serving.live import Live
from penchant.serving.plans import check_relation
from penchant.serving.profiles import Profiles
from penchant.serving.replica import Replica
from penchant.store import arrays, revisions, versions
from penchant.store.revisions import UserMark
from penchant.store.versions import Bundle
from penchant_models.registry import DEFAULT

_QUICK_TO_RECOUNT = 20_000  # events, which a request may wait for
_RECOUNT_REST = 20  # times as long as the last recount took
_RELOAD_SECONDS = 5.0
_TITLES_A_TURN = 128

log = logging.getLogger(__name__)


class Engine:
    """Any thread may ask it. `tend` does the slow work, off the path of requests."""

    def __init__(
        self, deployment: Deployment, note_cache: Callable[[int, int], None] = lambda hits, misses: None
    ) -> None:
        self._note_cache = note_cache
        threadpool_limits(1, "blas")
        self._deployment, self._link = deployment, Link(deployment.db, "Answering from the cache alone.")
        self._lock = threading.RLock()
        self._next_try: dict[str, float] = {}
        self._next_recount = 0.0
        self._start_over()

    def answer(self, calls: Sequence[Call]) -> list[Outcome]:
        with self._lock:
            standing = self._standing(calls)
            replica = self._replica
            for call in calls:
                admit(call, standing, replica)
            wanted = {(user, call.model) for call in calls for user in call.users}
            profiles = Profiles(replica, self._deployment.cache, wanted)
            degraded = not self._bring_up(profiles, standing)
            if not degraded and any(map(replica.lacks, {call.model for call in calls})):
                # A training may have ended this moment, and that is worth a look before saying no.
                with suppress(Unavailable):
                    self._load_versions(retry=False)
            outcomes = answers.answer(calls, replica, profiles)
            cards_of, public = (
                partial(replica.cards.of, link=self._link),
                self._deployment.settings.public_attributes,
            )
            answers.add_fields(list(zip(calls, outcomes, strict=True)), cards_of, public)
            degraded = degraded or not self._link.is_up
            profiles.write_back()
        for outcome in outcomes:
            if degraded and not isinstance(outcome, Exception):
                outcome["degraded"] = True
        return outcomes

    def check(self, scenario: Scenario) -> None:
        """Refuses one whose filters do not suit the catalogue, or whose models cannot answer."""
        with self._lock:
            self._catch_up(())
            self._load_versions(retry=False)
            for variant in scenario.variants.values():
                self._replica.sieve.check(variant.request.rules())
                self._replica.live(variant.request.model or DEFAULT)
                check_relation(variant.request.relation, variant.request.model)

    def tend(self) -> None:
        """Catches up with the database, swaps in new versions, recounts if need be, and encodes titles."""
        with suppress(Unavailable):
            if not self._link.is_up:
                # Reconnecting can hang, and requests would wait with it if it held the lock.
                with self._deployment.db.read(checked=False) as connection:
                    revisions.latest(connection)
            with self._lock:
                self._catch_up(())
            self._load_versions()
            if self._replica.counts.is_stale and time.monotonic() >= self._next_recount:
                self._recount()
            self._read_titles()

    @property
    def keyring(self) -> Keyring:
        return self._replica.keyring

    @property
    def unloadable(self) -> dict[str, str]:
        """Why, for each model whose live version this process could not load."""
        return dict(self._replica.unloadable)

    @property
    def database_answers(self) -> bool:
        return self._link.is_up

    def close(self) -> None:
        self._link.close()

    def _standing(self, calls: Sequence[Call]) -> Standing | None:
        # During an outage it is `tend` that keeps trying, so that requests do not wait.
        if self._link.is_up:
            with suppress(Unavailable):
                standing = Standing(self._catch_up(list({user for call in calls for user in call.users})))
                if Standing.is_needed(calls):
                    return self._link.read(partial(standing.completed, calls), QUICK_SECONDS)
                return standing
        return None

    def _bring_up(self, profiles: Profiles, standing: Standing | None) -> bool:
        """Whether it had the database for it."""
        if standing is not None:
            with suppress(Unavailable):
                self._note_cache(*profiles.bring_up_to(standing.marks, self._link))
                return True
        profiles.trust_cache()
        return False

    def _catch_up(self, users: Sequence[str]) -> dict[str, UserMark]:
        replica = self._replica
        pulse = self._link.read(lambda db: revisions.pulse(db, replica.revision, users), QUICK_SECONDS)
        if not pulse.continuous:
            log.warning("The database is not the one this process knew, so it loads everything again.")
            self._start_over()
            return self._catch_up(users)
        if pulse.revision.number != replica.revision.number:
            replica.apply(self._link.read(partial(replica.fetch, pulse.revision)))
            if replica.counts.is_stale and replica.revision.head <= _QUICK_TO_RECOUNT:
                self._recount()
        return pulse.users

    def _start_over(self) -> None:
        with self._deployment.db.snapshot() as connection:
            self._replica = Replica(self._deployment, connection)
        self._load_versions()

    def _load_versions(self, *, retry: bool = True) -> None:
        with self._lock:
            replica, live = self._replica, self._link.read(versions.live, QUICK_SECONDS)
        for model, bundle in live.items():
            loaded, next_try = replica.versions.get(model), self._next_try.get(bundle.version)
            is_due = next_try is None or (retry and time.monotonic() >= next_try)
            if loaded and loaded.bundle == bundle:
                replica.unloadable.pop(model, None)
            elif is_due and (retry or self._deployment.bundles.is_near(bundle)):
                self._load(replica, bundle)
            elif is_due:  # a request holds the lock, so fetching is left to `tend`
                replica.unloadable[model] = f"The live version of {model} is being fetched. Try again."

    def _load(self, replica: Replica, bundle: Bundle) -> None:
        try:
            live, seen = Live.load(self._deployment, bundle), replica.revision.number
            with self._deployment.db.read() as connection:
                live.take_in(arrays.changed_items(connection, bundle.revision), self._deployment.cache)
        except Exception as error:
            if bundle.version not in self._next_try:
                log.error("Version %s of %s would not load: %s", bundle.version, bundle.model, error)
            self._next_try[bundle.version] = time.monotonic() + _RELOAD_SECONDS
            replica.unloadable[bundle.model] = f"The live version of {bundle.model} would not load. {error}"
            if isinstance(error, Lost):
                with suppress(Unavailable):
                    versions.repair(self._deployment.db, bundle)
            return
        with self._lock:
            replica.install(live, self._link.read(lambda db: arrays.changed_items(db, seen)))
        self._deployment.bundles.drop_copies(keep=[one.version or "" for one in replica.versions.values()])

    def _read_titles(self) -> None:
        with self._lock:
            replica = self._replica
            waiting = [
                (live, list(islice(live.unread.values(), _TITLES_A_TURN)))
                for live in replica.versions.values()
            ]
        for live, items in waiting:
            if items:
                encoded = live.encode(items, self._deployment.cache)
                with self._lock:
                    replica.refine(live, items, encoded)

    def _recount(self) -> None:
        began, replica = time.monotonic(), self._replica
        with self._deployment.db.read() as connection:
            counts = LiveCounts(connection, replica.revision, self._deployment.settings.event_weights)
        with self._lock:
            counts.add(self._link.read(lambda db: counts.fetch(db, replica.revision)), replica.revision)
            replica.recount(counts)
        self._next_recount = time.monotonic() + _RECOUNT_REST * (time.monotonic() - began)
