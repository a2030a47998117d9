"""Breaks off what waits for a frozen Postgres, whose machine still acknowledges every packet."""

import socket
from contextlib import suppress

import psycopg
from sqlalchemy import Engine, event


class Sockets:
    """Holds a duplicate of each connection's socket, as its own may be closed and reused at any moment."""

    def __init__(self, engine: Engine) -> None:
        self._open: dict[int, socket.socket] = {}
        event.listen(engine, "connect", self._add)
        event.listen(engine, "close", self._drop)

    def sever(self) -> None:
        """The server rolls back whatever it has not been told to commit."""
        for duplicate in list(self._open.values()):
            with suppress(OSError):
                duplicate.shutdown(socket.SHUT_RDWR)

    def _add(self, connection: psycopg.Connection, _: object) -> None:
        self._open[id(connection)] = socket.socket(fileno=socket.dup(connection.fileno()))

    def _drop(self, connection: psycopg.Connection, _: object) -> None:
        if duplicate := self._open.pop(id(connection), None):
            duplicate.close()
