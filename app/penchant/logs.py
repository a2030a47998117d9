"""Log lines: a JSON object each, or plain text on a terminal. Requests go to stdout, all else to stderr."""

import logging
import os
import re
import sys
import threading
import time
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from contextvars import ContextVar
from datetime import UTC, datetime
from types import MappingProxyType
from typing import Any

import msgspec

from penchant.settings import Settings

context = ContextVar[Mapping[str, str]]("context", default=MappingProxyType({}))  # added to every line

_GENERATED = r"\b(admin|api|public|tokens)_[0-9a-f]{48}|\beyJ[\w-]+\.[\w-]+\.[\w-]+"
_MOST_WAITING = 50_000
_WRITE_SECONDS = 0.1
_LINES_A_WRITE = 14  # a pipe takes 4,096 bytes in one piece, so that processes' lines do not mix


class Lines(logging.Formatter):
    def __init__(self, settings: Settings, *, plain: bool) -> None:
        super().__init__()
        given = [re.escape(key) for keys in settings.keys.values() for key in keys]
        self._secrets, self._plain = re.compile("|".join([_GENERATED, *sorted(given, reverse=True)])), plain

    def format(self, record: logging.LogRecord) -> str:
        fields, message = dict(context.get()), self.hidden(record.getMessage().strip())
        if record.exc_info:
            fields["error"] = self.hidden(self.formatException(record.exc_info))
        return self.line(record.created, record.levelname.lower(), message, fields)

    def line(self, moment: float, level: str, message: str, fields: Mapping[str, Any]) -> str:
        at = datetime.fromtimestamp(moment, UTC)
        if self._plain:
            return " ".join([f"{at:%H:%M:%S} {level:7} {message}", *(f"{k}={v}" for k, v in fields.items())])
        return msgspec.json.encode({"time": at, "level": level, "message": message, **fields}).decode()

    def hidden(self, text: str) -> str:
        return self._secrets.sub("[hidden]", text).encode(errors="backslashreplace").decode()


def set_up(settings: Settings) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(Lines(settings, plain=sys.stderr.isatty()))
    logging.basicConfig(handlers=[handler])
    logging.captureWarnings(True)
    logging.getLogger("penchant").setLevel(settings.log_level.upper())


class RequestLog:
    """Written on a thread of its own, so that a stalled reader loses lines and holds up no request."""

    def __init__(self, settings: Settings) -> None:
        self._lines = Lines(settings, plain=sys.stdout.isatty())
        self._least_status = 0 if settings.log_level == "info" else 500
        self._waiting = deque[tuple[float, dict[str, Any]]](maxlen=_MOST_WAITING)
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._write, name="request log", daemon=True)
        self._thread.start()

    def add(self, fields: dict[str, Any]) -> None:
        if fields["status"] >= self._least_status:
            self._waiting.append((time.time(), fields))

    def is_safe(self, text: str) -> bool:
        return self._lines.hidden(text) == text

    def close(self) -> None:
        self._closed.set()
        self._thread.join(1)

    def _write(self) -> None:
        while not self._closed.wait(_WRITE_SECONDS) or self._waiting:
            while self._waiting:
                taken = [self._waiting.popleft() for _ in range(min(len(self._waiting), _LINES_A_WRITE))]
                lines = (
                    self._lines.line(at, "error" if f["status"] >= 500 else "info", "request", f)
                    for at, f in taken
                )
                with suppress(OSError):
                    os.write(1, ("\n".join(lines) + "\n").encode())
