"""The first tables."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def _serial(name: str) -> sa.Column[Any]:
    return sa.Column(
        name, sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True, autoincrement=False
    )


def _required(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def _optional(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind) for name in names]


def _index_where(name: str, table: str, column: str, condition: str, *, unique: bool = True) -> None:
    where = sa.text(condition)
    op.create_index(name, table, [column], unique=unique, postgresql_where=where, sqlite_where=where)


def upgrade() -> None:
    op.create_table(
        "penchant_identity", sa.Column("name", sa.Text, primary_key=True), *_required(sa.Text, "value")
    )
    op.create_table(
        "penchant_revisions",
        _serial("number"),
        *_required(sa.BigInteger, "stamp", "head", "users", "items", "catalogue", "erasure", "config"),
    )
    op.create_table(
        "penchant_users",
        _serial("key"),
        *_required(_NAME, "id"),
        *_required(sa.BigInteger, "stamp", "merged"),
        *_optional(sa.Text, "attributes"),
        *_optional(_NAME, "alias_of"),
    )
    _index_where(
        "penchant_users_by_alias", "penchant_users", "alias_of", "alias_of IS NOT NULL", unique=False
    )
    op.create_index("penchant_users_by_id", "penchant_users", ["id"], unique=True)
    op.create_table(
        "penchant_items",
        _serial("key"),
        *_required(_NAME, "id"),
        *_required(sa.BigInteger, "revision", "first_seen"),
        *_required(sa.Boolean, "deleted", "hidden"),
        *_optional(sa.BigInteger, "published_at", "expires_at"),
        *_optional(sa.Text, "category", "subcategory", "title", "text", "tags", "attributes"),
    )
    op.create_index("penchant_items_by_id", "penchant_items", ["id"], unique=True)
    op.create_index("penchant_items_by_revision", "penchant_items", ["revision"])
    op.create_table(
        "penchant_events",
        _serial("seq"),
        *_required(sa.BigInteger, "stamp", "user_key", "item_key", "time"),
        *_required(sa.Text, "type"),
        *_optional(sa.Double, "value", "revenue"),
        *_optional(_NAME, "id", "recommendation_id"),
    )
    op.create_index("penchant_events_by_user", "penchant_events", ["user_key", "seq"])
    op.create_index("penchant_events_by_item", "penchant_events", ["item_key"])
    _index_where("penchant_events_by_id", "penchant_events", "id", "id IS NOT NULL")
    op.create_table(
        "penchant_imports", sa.Column("digest", sa.Text, primary_key=True), *_required(sa.BigInteger, "time")
    )
    op.create_table(
        "penchant_keys",
        sa.Column("text", sa.Text, primary_key=True),
        *_required(sa.Text, "kind"),
        *_optional(sa.BigInteger, "expires_at"),
    )
    op.create_table(
        "penchant_erasures",
        sa.Column("digest", _NAME, primary_key=True),
        *_required(sa.BigInteger, "stamp", "time"),
    )
    op.create_table(
        "penchant_scenarios",
        sa.Column("name", _NAME, primary_key=True),
        *_required(_NAME, "run"),
        *_required(sa.JSON, "variants"),
        *_required(sa.BigInteger, "started_at"),
    )
    op.create_table(
        "penchant_seats",
        sa.Column("user_id", _NAME, primary_key=True),
        sa.Column("run", _NAME, primary_key=True),
        *_required(sa.Text, "variant"),
        *_required(sa.BigInteger, "head", "time", "lists"),
    )
    op.create_index("penchant_seats_by_run", "penchant_seats", ["run"])
    op.create_table(
        "penchant_jobs",
        sa.Column("id", sa.Text, primary_key=True),
        *_required(sa.Text, "model", "status"),
        *_required(sa.JSON, "params"),
        *_required(sa.Boolean, "scheduled"),
        *_required(sa.Double, "progress"),
        *_required(sa.Integer, "attempts"),
        *_required(sa.BigInteger, "revision", "head", "created_at"),
        *_optional(sa.BigInteger, "lease_until", "finished_at"),
        *_optional(sa.Text, "lease", "device", "version", "error"),
        *_optional(sa.Double, "tune_seconds"),
        *_optional(sa.JSON, "metrics"),
    )
    op.create_index("penchant_jobs_by_status", "penchant_jobs", ["status"])
    op.create_index("penchant_jobs_by_age", "penchant_jobs", ["created_at"])
    op.create_table(
        "penchant_versions",
        sa.Column("version", sa.Text, primary_key=True),
        *_required(sa.Text, "model"),
        *_required(sa.JSON, "params", "metrics"),
        *_required(sa.BigInteger, "revision", "head", "size", "trained_at", "switched_at"),
        *_required(sa.Boolean, "live", "rolled_back"),
        *_optional(sa.Text, "checksum"),
    )
    _index_where("penchant_versions_live", "penchant_versions", "model", "live")
