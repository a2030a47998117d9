"""Gives each request an id, and measures and logs it."""

import re
import time
from collections.abc import Collection
from random import getrandbits  # the system's randomness would hand over the interpreter at each request

from starlette.routing import compile_path
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from penchant import logs
from penchant.dashboard import PATH as DASHBOARD

_USABLE_ID = re.compile(rb"[\w.:=-]{1,80}")
_METHODS = frozenset({"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"})
_ROUTINE = frozenset({"/healthz", "/readyz", "/metrics"})


class Observer:
    """It records the route and not the URL, which may hold a user's id or, by mistake, a key."""

    def __init__(self, app: ASGIApp, routes: Collection[str]) -> None:
        self._app, self._fixed = app, {route for route in routes if "{" not in route}
        # An id may hold a slash, and the longer of two routes is the more particular.
        varying = sorted(set(routes) - self._fixed, key=len, reverse=True)
        self._varying = [(compile_path(route.replace("}", ":path}"))[0], route) for route in varying]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        began, state, status = time.perf_counter(), scope["state"], 500
        given = dict(scope["headers"]).get(b"x-request-id")
        is_usable = given and _USABLE_ID.fullmatch(given) and state["log"].is_safe(given.decode())
        id_ = given.decode() if given and is_usable else f"{getrandbits(64):016x}"
        logs.context.set({"request_id": id_})
        route, method = (
            self._route(scope["path"]),
            scope["method"] if scope["method"] in _METHODS else "other",
        )

        async def noting(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message.get("headers", ()), (b"x-request-id", id_.encode())]
            await send(message)

        try:
            return await self._app(scope, receive, noting)
        finally:
            seconds = time.perf_counter() - began
            state["service"].monitor.note_request(method, route, status, seconds)
            if status != 200 or route not in _ROUTINE:
                state["log"].add(
                    {
                        "request_id": id_,
                        "method": method,
                        "route": route,
                        "status": status,
                        "ms": round(1e3 * seconds, 1),
                    }
                )

    def _route(self, path: str) -> str:
        if path in self._fixed:
            return path
        found = (route for pattern, route in self._varying if pattern.match(path))
        return DASHBOARD if path.startswith(DASHBOARD) else next(found, "other")
