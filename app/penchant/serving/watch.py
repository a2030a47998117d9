"""Notices a Postgres that has frozen, so that callers get a 503 in place of waiting for it."""

from contextlib import suppress

from penchant.errors import Unavailable
from penchant.serving.link import Link
from penchant.store.database import Database, ping

_SILENT_SECONDS = 4.0  # less than it takes for connecting to time out


class Watch:
    def __init__(self, db: Database) -> None:
        self._db, self._link = db, Link(db, "Refusing writes.")

    def look(self) -> None:
        with suppress(Unavailable):
            self._link.read(ping, _SILENT_SECONDS)
        self._db.note_silence(silent=self._link.hangs)

    def close(self) -> None:
        self._link.close()
