"""Connections, transactions and locks."""

import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
import psycopg
from sqlalchemy import URL, Connection, Engine, create_engine, event, exc, func, make_url, select

from penchant.errors import Invalid, Unavailable, shown
from penchant.settings import Settings
from penchant.store.sockets import Sockets

__all__ = ["SILENT", "Connection", "Database", "ping"]

SILENT = "The database does not answer. Check it, then try again."
_LOCK_WAIT_SECONDS = 30
_POSTGRES_OPTIONS = {"connect_timeout": "5", "keepalives_idle": "20", "tcp_user_timeout": "30000"}
_BAD_URL = "PENCHANT_DATABASE_URL must look like postgresql://user:password@host/name or sqlite:///path."


def _lock_number(name: str) -> int:
    return zlib.crc32(f"penchant {name}".encode())


# The second timeout frees the lock if its holder freezes. Writes find their rows by index, which the planner
# doubts while a table outgrows its statistics.
_POSTGRES_WRITE = f"""
    BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL lock_timeout = '{_LOCK_WAIT_SECONDS}s';
    SET LOCAL idle_in_transaction_session_timeout = '{_LOCK_WAIT_SECONDS}s';
    SET LOCAL enable_seqscan = off;
    SET LOCAL jit = off;
    SELECT pg_advisory_xact_lock({_lock_number("write")})
"""
# The lock waits out a restore before the moment is fixed. To an earlier moment, restored tables look empty.
_POSTGRES_SNAPSHOT = "BEGIN ISOLATION LEVEL REPEATABLE READ; LOCK penchant_identity IN ACCESS SHARE MODE"


class Database:
    """Writers take turns, on Postgres as on SQLite.

    So numbers are handed out in the order of commits, "everything after n" never misses a row, and
    batches cannot deadlock. Readers never wait.
    """

    def __init__(self, settings: Settings) -> None:
        self._url = _url(settings)
        self.is_postgres = self._url.get_backend_name() == "postgresql"
        self._engine = self._make_engine(pool_pre_ping=self.is_postgres, pool_size=8, max_overflow=16)
        self._unchecked = self._make_engine(pool_size=2, max_overflow=4)
        self.is_silent = False
        if self.is_postgres:
            self._sockets = Sockets(self._engine)
            event.listen(self._unchecked, "connect", _prepare_statements)

    def __str__(self) -> str:
        url = self._url
        if not self.is_postgres:
            return f"SQLite at {url.database}"
        return f"Postgres at {url.host or 'localhost'}:{url.port or 5432}/{url.database or ''}"

    def close(self) -> None:
        self._engine.dispose()
        self._unchecked.dispose()

    def note_silence(self, *, silent: bool) -> None:
        """While Postgres is silent, only unchecked reads wait for it. All else fails, even if under way."""
        self.is_silent = silent
        if silent:
            self._sockets.sever()

    @contextmanager
    def read(self, *, checked: bool = True) -> Iterator[Connection]:
        """Each statement stands alone. Unchecked saves a round trip, but may give a dead connection once."""
        if checked and self.is_silent:
            raise Unavailable(SILENT)
        try:
            with (self._engine if checked else self._unchecked).connect() as connection:
                yield connection
        except (exc.DBAPIError, exc.TimeoutError, psycopg.Error) as error:
            cause = getattr(error, "orig", error)
            if not _is_outage(cause):
                raise
            reason = str(cause).strip().partition("\n")[0]
            raise Unavailable(f"The database cannot be used ({reason}). Check it, then try again.") from error

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """Every statement sees the same moment."""
        with self._transaction(_POSTGRES_SNAPSHOT if self.is_postgres else "BEGIN") as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        with self._transaction(_POSTGRES_WRITE if self.is_postgres else "BEGIN IMMEDIATE") as connection:
            yield connection

    @contextmanager
    def exclusive(self, task: str, *, wait: bool = True) -> Iterator[bool]:
        """Lets one process at a time do a task of many transactions. Gives whether this one may."""
        if self.is_postgres:
            with self._transaction("BEGIN ISOLATION LEVEL READ COMMITTED") as connection:
                take = func.pg_advisory_xact_lock if wait else func.pg_try_advisory_xact_lock
                connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
                yield connection.scalar(select(take(_lock_number(task)))) is not False
            return
        lock = filelock.FileLock(f"{self._url.database}-{task}.lock")
        try:
            lock.acquire(blocking=wait)
        except filelock.Timeout:
            yield False
        else:
            try:
                yield True
            finally:
                lock.release()

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        # Whatever is left uncommitted is rolled back when the connection returns to its pool.
        with self.read() as connection:
            connection.exec_driver_sql(begin)
            yield connection
            connection.exec_driver_sql("COMMIT")

    def _make_engine(self, **pool: Any) -> Engine:
        # Prepared statements break some poolers, and keep plans that were made while the tables were empty.
        options = {"prepare_threshold": None} if self.is_postgres else {"timeout": _LOCK_WAIT_SECONDS}
        engine = create_engine(
            self._url, isolation_level="AUTOCOMMIT", connect_args=options, hide_parameters=True, **pool
        )
        if not self.is_postgres:
            event.listen(engine, "connect", _tune_sqlite)
        return engine


def ping(connection: Connection) -> None:
    """It reads no table, so no lock holds it up."""
    connection.exec_driver_sql("SELECT 1")


def _prepare_statements(connection: psycopg.Connection, _: object) -> None:
    """For the small reads behind every list, of which planning is half the cost.

    A pooler, which gives out a process id of its own, may hand the next statement to another session.
    """
    if connection.execute("SELECT pg_backend_pid()").fetchone() == (connection.info.backend_pid,):
        connection.execute(
            "SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SET jit = off; "
            "SET lock_timeout = '2s'"
        )
        connection.prepare_threshold = 1
    connection.commit()


def _tune_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.executescript("PRAGMA synchronous=FULL; PRAGMA secure_delete=FAST; PRAGMA cache_size=-32000")


def _is_outage(error: BaseException) -> bool:
    """Whether the fault lies with the database or its set-up, and not with the statement."""
    outages = (
        exc.TimeoutError,
        sqlite3.OperationalError,
        psycopg.OperationalError,
        psycopg.InterfaceError,
        psycopg.InternalError,
        psycopg.errors.InsufficientPrivilege,
    )
    return isinstance(error, outages) or type(error) is sqlite3.DatabaseError


def _url(settings: Settings) -> URL:
    if settings.database_url is None:
        url = URL.create("sqlite", database=str(settings.folder() / "penchant.db"))
    else:
        try:
            url = make_url(settings.database_url.get_secret_value())
        except (exc.ArgumentError, ValueError) as error:
            raise Invalid(_BAD_URL) from error
    if url.get_backend_name() in ("postgres", "postgresql"):
        known = {option.keyword.decode() for option in psycopg.pq.Conninfo.get_defaults()}
        for name in url.query.keys() - known:
            raise Invalid(f'PENCHANT_DATABASE_URL: Postgres has no option "{shown(name)}". Remove it.')
        options = {**_POSTGRES_OPTIONS, **url.query, "client_encoding": "utf8"}
        return url.set(drivername="postgresql+psycopg", query=options)
    if url.get_backend_name() != "sqlite" or not url.database or url.database == ":memory:":
        raise Invalid(_BAD_URL)
    # The file holds keys and users' data, and SQLite would let everyone read it.
    if not Path(url.database).exists():
        Path(url.database).touch(mode=0o600)
    return url.set(drivername="sqlite")
