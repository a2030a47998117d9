"""Issues tokens, and merges a visitor into the user that they log in as."""

import secrets
import time

from penchant import access
from penchant.access import ANONYMOUS_SECONDS, NAMED_SECONDS, Keyring, Token
from penchant.errors import Invalid, Unauthorized
from penchant.records.visitors import Merge, MergeReceipt, TokenAnswer
from penchant.scalars import from_micros
from penchant.store import endings, merges, revisions
from penchant.store.database import Database


def new_visitor(keyring: Keyring) -> TokenAnswer:
    """Nothing is stored until they send an event."""
    return _issue(keyring, f"visitor-{secrets.token_hex(12)}", 0, anonymous=True)


def token_for(db: Database, keyring: Keyring, user: str) -> TokenAnswer:
    with db.read() as connection:
        return _issue(keyring, user, endings.epoch(connection, user), anonymous=False)


def renewed(db: Database, keyring: Keyring, token: Token) -> TokenAnswer:
    with db.read() as connection:
        if endings.ended(connection, [token], grace=False):
            raise access.ended()
    return _issue(keyring, token.user, token.epoch, anonymous=token.anonymous)


def merge(db: Database, keyring: Keyring, asked: Merge) -> MergeReceipt:
    refusal = Invalid("from_token: it is not an anonymous visitor's token, or no longer valid.")
    with revisions.change(db) as write:
        if asked.source is not None:
            return merges.merge(write, asked.source, asked.into)
        try:
            token = keyring.verify((asked.from_token or "").encode(errors="replace"))
        except Unauthorized as error:
            raise refusal from error
        if token is None or not token.anonymous or endings.ended(write.connection, [token]):
            raise refusal
        return merges.merge(write, token.user, asked.into)


def _issue(keyring: Keyring, user: str, epoch: int, *, anonymous: bool) -> TokenAnswer:
    expires = int(time.time()) + (ANONYMOUS_SECONDS if anonymous else NAMED_SECONDS)
    text = keyring.sign(Token(user, anonymous, epoch, expires))
    return TokenAnswer(token=text, user=user, expires_at=from_micros(expires * 10**6))
