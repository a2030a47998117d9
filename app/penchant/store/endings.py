"""Ends users' tokens, by remembering a hash of each id for as long as one of them could last."""

from collections.abc import Collection
from datetime import timedelta
from hashlib import blake2b

from sqlalchemy import Connection, bindparam, delete, select

from penchant.access import ANONYMOUS_SECONDS, Token
from penchant.scalars import MICROSECOND, now, to_micros
from penchant.store.database import Database
from penchant.store.dialects import Among, insert_rows
from penchant.store.revisions import Change
from penchant.store.tables import endings

_REMEMBERED = timedelta(days=1, seconds=ANONYMOUS_SECONDS)
_NAMED = Among(endings.c.digest, "digests")
_STAMPS = select(endings.c.digest, endings.c.stamp).where(_NAMED)
_STAMPS_IN_FORCE = _STAMPS.where(endings.c.grace_until <= bindparam("now"))


def end_tokens(write: Change, users: Collection[str], grace: timedelta | None = None) -> None:
    """Those issued so far. During the grace period they work, but cannot be renewed."""
    digests, until = list(map(_digest, users)), write.time + grace // MICROSECOND if grace else 0
    gone = write.connection.scalars(
        delete(endings).where(_NAMED).returning(endings.c.digest), {"digests": digests}
    )
    # A grace period must not revive what an earlier erasure ended.
    earlier = set(gone)
    rows = [
        (digest, write.revision.stamp, write.time, 0 if digest in earlier else until) for digest in digests
    ]
    insert_rows(write.connection, endings, rows)


def epoch(connection: Connection, user: str) -> int:
    """What a new token for this user has to carry."""
    row = connection.execute(_STAMPS, {"digests": [_digest(user)]}).first()
    return row.stamp if row else 0


def ended(connection: Connection, tokens: Collection[Token], *, grace: bool = True) -> set[Token]:
    if not tokens:
        return set()
    digests = {token: _digest(token.user) for token in tokens}
    asked = {"digests": list(digests.values()), "now": to_micros(now())}
    stamps: dict[str, int] = dict(connection.execute(_STAMPS_IN_FORCE if grace else _STAMPS, asked).all())
    return {token for token, digest in digests.items() if stamps.get(digest, token.epoch) != token.epoch}


def forget_old(db: Database) -> None:
    with db.write() as connection:
        connection.execute(delete(endings).where(endings.c.time < to_micros(now() - _REMEMBERED)))


def _digest(user: str) -> str:
    return blake2b(user.encode(), digest_size=16, person=b"ending").hexdigest()
