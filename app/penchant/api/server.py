"""Runs the application under uvicorn."""

import os
import signal
import socket
import sys
from contextlib import suppress
from tempfile import TemporaryDirectory

import uvicorn
from starlette.types import ASGIApp

from penchant.api.app import create_app
from penchant.api.protocol import Protocol
from penchant.errors import Invalid
from penchant.processes import when_orphaned
from penchant.serving.monitor import SHARED_FOLDER

_GOODBYE_SECONDS = 10


def url(host: str, port: int) -> str:
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def check_free(host: str, port: int) -> None:
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        reason = str(error.strerror).partition(" (")[0]
        raise Invalid(
            f"Cannot listen on {url(host, port)}: {reason}. Choose another --host or --port."
        ) from error


def tethered_app() -> ASGIApp:
    """One of several API processes stops with its parent, or it would keep the port from a restart."""
    when_orphaned(lambda: os.kill(os.getpid(), signal.SIGTERM))
    return create_app()


def run(host: str, port: int, workers: int, app: ASGIApp | None = None) -> None:
    """`app` takes the place of the plain API, in one process."""
    # uvicorn sends itself the signal again once it has shut down, which would skip the caller's clean-up.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with suppress(KeyboardInterrupt), TemporaryDirectory(prefix="penchant-") as folder:
        if workers > 1:
            os.environ[SHARED_FOLDER] = folder
        uvicorn.run(
            app or "penchant.api.server:tethered_app",
            factory=app is None,
            host=host,
            port=port,
            workers=workers,
            lifespan="on",
            http=Protocol,
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=_GOODBYE_SECONDS,
        )
