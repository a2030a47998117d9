"""Tells who is calling: the keys, and the tokens that browsers hold."""

import math
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from hmac import compare_digest
from typing import NamedTuple

import jwt

from penchant.errors import Unauthorized

KEY_KINDS = ("admin", "api", "public")
SIGNING = "tokens"  # the kind of key that signs tokens, and is never shown
ANONYMOUS_SECONDS, NAMED_SECONDS = 30 * 86_400, 86_400
_ALGORITHM = "HS256"


class Key(NamedTuple):
    kind: str
    text: str
    expires: float = math.inf  # set once it has been replaced


class Token(NamedTuple):
    user: str
    anonymous: bool
    epoch: int  # the stamp of the last ending of its user's tokens before it was issued, or 0
    expires: int


def ended() -> Unauthorized:
    return Unauthorized("This token's user was erased, or has logged in. Ask for a new token.")


class Keyring:
    def __init__(self, stored: Iterable[Key], given: Mapping[str, Sequence[str]]) -> None:
        """Keys that the settings give take the place of the stored ones of their kind."""
        keys = [Key(kind, text) for kind, texts in given.items() for text in texts]
        keys += sorted((key for key in stored if key.kind not in given), key=lambda key: -key.expires)
        self.keys = [key for key in keys if key.kind in KEY_KINDS]
        self._signing = [
            (jwt.Key.load(key.text, _ALGORITHM), key.expires) for key in keys if key.kind == SIGNING
        ]

    def current(self, kind: str) -> str:
        return next(key.text for key in self.keys if key.kind == kind)

    def kind_of(self, given: bytes) -> str | None:
        for kind, text, expires in self.keys:
            if compare_digest(given, text.encode()) and time.time() < expires:
                return kind
        return None

    def sign(self, token: Token) -> str:
        claims = {"sub": token.user, "anon": token.anonymous, "epoch": token.epoch, "exp": token.expires}
        return jwt.encode(claims, self._signing[0][0], _ALGORITHM)

    def verify(self, text: bytes) -> Token | None:
        """None if it is not a token of this deployment."""
        for key, expires in self._signing:
            with suppress(jwt.InvalidTokenError):
                try:
                    claims = jwt.decode(text, key, [_ALGORITHM])
                except jwt.ExpiredSignatureError as error:
                    raise Unauthorized("The token has expired. Ask for a new one.") from error
                if time.time() < expires:
                    return Token(claims["sub"], claims["anon"], claims["epoch"], claims["exp"])
        return None
