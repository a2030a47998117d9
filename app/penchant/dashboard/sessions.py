"""A signed-in operator's cookie. It is signed with the admin key, so rotating that ends it."""

import hmac
import secrets
import time
from contextlib import suppress

import jwt

from penchant.serving.service import Service

COOKIE = "penchant_session"
SECONDS = 12 * 3_600
_ALGORITHM = "HS256"


def begin(service: Service, key: str) -> str | None:
    """The cookie's value, if this is an admin key."""
    if service.engine.keyring.kind_of(key.encode()) != "admin":
        return None
    claims = {"csrf": secrets.token_urlsafe(16), "exp": int(time.time()) + SECONDS}
    return jwt.encode(claims, _signing(service, key), _ALGORITHM)


def csrf_token(service: Service, cookie: str) -> str | None:
    """What this session's forms have to carry; None if there is no such session."""
    for kind, key, expires in service.engine.keyring.keys:
        if kind == "admin" and time.time() < expires:
            with suppress(jwt.InvalidTokenError):
                return str(jwt.decode(cookie, _signing(service, key), [_ALGORITHM])["csrf"])
    return None


def _signing(service: Service, key: str) -> jwt.Key:
    return jwt.Key.load(hmac.digest(service.deployment.secret, key.encode(), "sha256").hex(), _ALGORITHM)
