"""The first tables."""

import sqlalchemy as sa
from alembic import op

from penchant_migrations.columns import NAME, index_where, optional, required, serial

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "penchant_identity", sa.Column("name", sa.Text, primary_key=True), *required(sa.Text, "value")
    )
    op.create_table(
        "penchant_revisions",
        serial("number"),
        *required(sa.BigInteger, "stamp", "head", "users", "items", "catalogue", "erasure"),
    )
    op.create_table(
        "penchant_users",
        serial("key"),
        *required(NAME, "id"),
        *required(sa.BigInteger, "stamp"),
        *optional(sa.Text, "attributes"),
    )
    op.create_index("penchant_users_by_id", "penchant_users", ["id"], unique=True)
    op.create_table(
        "penchant_items",
        serial("key"),
        *required(NAME, "id"),
        *required(sa.BigInteger, "revision", "first_seen"),
        *required(sa.Boolean, "deleted", "hidden"),
        *optional(sa.BigInteger, "published_at", "expires_at"),
        *optional(sa.Text, "category", "subcategory", "title", "text", "tags", "attributes"),
    )
    op.create_index("penchant_items_by_id", "penchant_items", ["id"], unique=True)
    op.create_index("penchant_items_by_revision", "penchant_items", ["revision"])
    op.create_table(
        "penchant_events",
        serial("seq"),
        *required(sa.BigInteger, "stamp", "user_key", "item_key", "time"),
        *required(sa.Text, "type"),
        *optional(sa.Double, "value", "revenue"),
        *optional(NAME, "id", "recommendation_id"),
    )
    op.create_index("penchant_events_by_user", "penchant_events", ["user_key", "seq"])
    op.create_index("penchant_events_by_item", "penchant_events", ["item_key"])
    index_where("penchant_events_by_id", "penchant_events", "id", "id IS NOT NULL")
    op.create_table(
        "penchant_imports", sa.Column("digest", sa.Text, primary_key=True), *required(sa.BigInteger, "time")
    )
    op.create_table(
        "penchant_jobs",
        sa.Column("id", sa.Text, primary_key=True),
        *required(sa.Text, "model", "status"),
        *required(sa.JSON, "params"),
        *required(sa.Boolean, "scheduled"),
        *required(sa.Double, "progress"),
        *required(sa.Integer, "attempts"),
        *required(sa.BigInteger, "revision", "head", "created_at"),
        *optional(sa.BigInteger, "lease_until", "finished_at"),
        *optional(sa.Text, "lease", "device", "version", "error"),
        *optional(sa.Double, "tune_seconds"),
        *optional(sa.JSON, "metrics"),
    )
    op.create_index("penchant_jobs_by_status", "penchant_jobs", ["status"])
    op.create_index("penchant_jobs_by_age", "penchant_jobs", ["created_at"])
    op.create_table(
        "penchant_versions",
        sa.Column("version", sa.Text, primary_key=True),
        *required(sa.Text, "model"),
        *required(sa.JSON, "params", "metrics"),
        *required(sa.BigInteger, "revision", "head", "size", "trained_at", "switched_at"),
        *required(sa.Boolean, "live", "rolled_back"),
        *optional(sa.Text, "checksum"),
    )
    index_where("penchant_versions_live", "penchant_versions", "model", "live")
