"""Lets in only as much work as the process can hold, and refuses the rest at once."""

import asyncio
import gc
import zlib
from collections import Counter
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager
from functools import partial
from http import HTTPStatus

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from penchant.api.gate import OPEN_PATHS, TOKEN_ROUTES
from penchant.api.problems import respond
from penchant.errors import Overloaded, Problem, TooLarge, Unsupported

MOST_BODY_BYTES, MOST_BROWSER_BYTES = 16 * 2**20, 256 * 2**10
_TOO_LARGE = {MOST_BODY_BYTES: "16 MiB", MOST_BROWSER_BYTES: "256 KiB, the most for a browser"}
_MOST_HELD_BYTES, _MOST_REFUSED_BYTES = 4 * MOST_BODY_BYTES, 4 * 2**20
_MOST_BRACKETS = 500_000  # parsed, an empty list or object takes some twenty times its bytes
_MOST_WAITING, _MOST_WAIT_SECONDS = 256, 10.0
_CLIENT_LEFT = 499  # as proxies log it
_ALWAYS_ANSWERED = OPEN_PATHS | {"/metrics"}


class Lane:
    """A few requests at a time, so that they cannot take all the threads or database connections."""

    def __init__(self, width: int) -> None:
        self._places, self._waiting = asyncio.Semaphore(width), 0

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        if self._waiting >= _MOST_WAITING:
            raise Overloaded
        self._waiting += 1
        try:
            async with asyncio.timeout(_MOST_WAIT_SECONDS):
                await self._places.acquire()
        except TimeoutError:
            raise Overloaded from None
        finally:
            self._waiting -= 1
        try:
            yield
        finally:
            self._places.release()


class Admission:
    """Reads each body whole, so the routes can ask for it more than once. It stands behind the gate."""

    def __init__(self, app: ASGIApp) -> None:
        self._app, self._reads, self._writes = app, Lane(8), Lane(4)
        self._held = Counter[int]()  # bytes, apart for browsers so that they cannot crowd out a back end
        self._refused = 0  # bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        most, parts = MOST_BODY_BYTES if scope["state"]["is_back_end"] else MOST_BROWSER_BYTES, list[bytes]()
        method, path, size = scope["method"], scope["path"], 0
        try:
            if method != "GET":
                async for part in _unpacked(Request(scope, receive), most):
                    parts.append(part)
                    size += len(part)
                    self._held[most] += len(part)
                    if self._held[most] > _MOST_HELD_BYTES:
                        raise Overloaded
                receive, send = _replay(parts), partial(self._send, send, size)
                # Every body is JSON, also from `curl -d`. A form cannot forge a call: keys are no cookies.
                scope["headers"] = [(b"content-type", b"application/json"), *scope["headers"]]
            # What a token may call waits in a batcher, which has bounds of its own.
            if (method, path) in TOKEN_ROUTES or path in _ALWAYS_ANSWERED:
                return await self._app(scope, receive, send)
            async with (self._reads if method == "GET" else self._writes).turn():
                return await self._app(scope, receive, send)
        except Problem as problem:
            return await respond(problem)(scope, receive, send)
        except ClientDisconnect:
            return await Response(status_code=_CLIENT_LEFT)(scope, receive, send)
        finally:
            self._held[most] -= size
            if self._refused > _MOST_REFUSED_BYTES:
                # An exception keeps what was parsed in a cycle, and the collector seldom comes by itself.
                self._refused = 0
                asyncio.get_running_loop().call_soon(gc.collect)

    def _send(self, send: Send, size: int, message: Message) -> Awaitable[None]:
        if message.get("status", 0) >= HTTPStatus.BAD_REQUEST:
            self._refused += size
        return send(message)


async def _unpacked(request: Request, most: int) -> AsyncIterator[bytes]:
    headers = dict(request.scope["headers"])
    encoding = headers.get(b"content-encoding", b"identity").lower()
    if encoding not in (b"identity", b"gzip"):
        raise Unsupported("Send the body as it is, or with Content-Encoding: gzip.")
    if int(headers.get(b"content-length", 0)) > most:
        raise _too_large(most)
    gzip = zlib.decompressobj(16 + zlib.MAX_WBITS) if encoding == b"gzip" else None
    sent = size = 0
    async for chunk in request.stream():
        try:
            part = gzip.decompress(chunk, most - size + 1) if gzip else chunk
        except zlib.error as error:
            raise _not_gzip() from error
        sent, size = sent + len(chunk), size + len(part)
        if max(sent, size) > most:
            raise _too_large(most)
        yield part
    if gzip and sent and (gzip.unused_data or not gzip.eof):
        raise _not_gzip()


def _replay(parts: list[bytes]) -> Receive:
    body = b"".join(parts)
    parts.clear()
    if len(body) > _MOST_BRACKETS and body.count(b"{") + body.count(b"[") > _MOST_BRACKETS:
        raise TooLarge(f"The body opens over {_MOST_BRACKETS:,} brackets. Send fewer records in each call.")

    async def receive() -> Message:
        return {"type": "http.request", "body": body}

    return receive


def _too_large(most: int) -> TooLarge:
    return TooLarge(f"The body is over {_TOO_LARGE[most]}. Send fewer records in each call.")


def _not_gzip() -> Unsupported:
    return Unsupported("The body is not one whole gzip stream, though Content-Encoding says so.")
