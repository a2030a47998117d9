"""What the migrations share. A change here must leave what each of them builds as it was."""

from typing import Any

import sqlalchemy as sa
from alembic import op

NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def serial(name: str) -> sa.Column[Any]:
    return sa.Column(
        name, sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True, autoincrement=False
    )


def required(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def optional(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind) for name in names]


def index_where(name: str, table: str, column: str, condition: str, *, unique: bool = True) -> None:
    where = sa.text(condition)
    op.create_index(name, table, [column], unique=unique, postgresql_where=where, sqlite_where=where)
