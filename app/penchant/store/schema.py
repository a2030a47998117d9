"""Brings the database's schema up to this code's."""

from importlib.resources import files
from typing import TYPE_CHECKING

from sqlalchemy import Connection, column, inspect, select, table

from penchant.errors import Conflict
from penchant.store.database import Database
from penchant.store.tables import metadata
from penchant_migrations import HEAD, VERSION_TABLE

if TYPE_CHECKING:
    from alembic.config import Config


def migrate(db: Database) -> None:
    """Any number of processes may call this at once. A migration is applied whole or not at all."""
    with db.read() as connection:
        if _version(connection) == HEAD:
            return
    from alembic import command
    from alembic.script import ScriptDirectory

    with db.exclusive("migrate"):
        with db.read() as connection:
            if db.is_postgres:
                _check_encoding(connection)
            else:
                connection.exec_driver_sql("PRAGMA journal_mode=WAL").close()
        with db.write() as connection:
            config, found = alembic_config(connection), _version(connection)
            known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
            if found is not None and found not in known:
                raise Conflict(
                    f"The database has schema {found}, which is newer than this Penchant's {HEAD}. "
                    "Upgrade Penchant."
                )
            command.upgrade(config, "head")


def alembic_config(connection: Connection) -> Config:
    from alembic.config import Config

    config = Config(attributes={"connection": connection, "metadata": metadata})
    config.set_main_option("script_location", str(files("penchant_migrations")).replace("%", "%%"))
    return config


def _check_encoding(connection: Connection) -> None:
    encoding = connection.exec_driver_sql("SHOW server_encoding").scalar_one()
    if encoding not in ("UTF8", "SQL_ASCII"):  # the second stores any bytes as they come
        raise Conflict(f"A {encoding} database cannot hold every text. Create one with ENCODING 'UTF8'.")


def _version(connection: Connection) -> str | None:
    if not inspect(connection).has_table(VERSION_TABLE):
        return None
    return connection.scalar(select(column("version_num")).select_from(table(VERSION_TABLE)))
