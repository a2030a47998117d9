"""Keys that rotate, aliases, scenarios, and the counts behind the dashboard."""

import secrets
import time
from typing import Any

import sqlalchemy as sa
from alembic import op

from penchant_migrations.columns import NAME, index_where, optional, required

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    for table, name, kind, default in (
        ("revisions", "config", sa.BigInteger(), "0"),
        ("users", "merged", sa.BigInteger(), "0"),
        ("jobs", "repair", sa.Boolean(), "0"),
        ("versions", "curves", sa.JSON(), "{}"),
    ):
        op.add_column(f"penchant_{table}", sa.Column(name, kind, nullable=False, server_default=default))
    op.add_column("penchant_users", sa.Column("alias_of", NAME))
    index_where("penchant_users_by_alias", "penchant_users", "alias_of", "alias_of IS NOT NULL", unique=False)
    _create_tables()
    _move_keys()
    _tally_events()


def _create_tables() -> None:
    def create(name: str, key: list[sa.Column[Any]], *others: list[sa.Column[Any]]) -> None:
        primary = sa.PrimaryKeyConstraint(*(column.name for column in key))
        op.create_table(f"penchant_{name}", *key, *(column for some in others for column in some), primary)

    number = sa.BigInteger
    create("keys", required(sa.Text, "text"), required(sa.Text, "kind"), optional(number, "expires_at"))
    create("endings", required(NAME, "digest"), required(number, "stamp", "time", "grace_until"))
    create(
        "scenarios",
        required(NAME, "name"),
        required(NAME, "run"),
        required(sa.JSON, "variants"),
        required(number, "started_at"),
    )
    create(
        "seats",
        required(NAME, "user_id", "run"),
        required(sa.Text, "variant"),
        required(number, "head", "time", "lists"),
    )
    op.create_index("penchant_seats_by_run", "penchant_seats", ["run"])
    create(
        "tallies",
        required(number, "span", "start") + required(NAME, "kind", "name"),
        required(number, "count"),
    )
    create("workers", required(sa.Text, "name"), required(number, "seen_at"))


def _move_keys() -> None:
    """A database that has not been used has none, and gets them at its first start."""
    run = op.get_bind().execute
    old = run(
        sa.text("DELETE FROM penchant_identity WHERE name IN ('admin', 'api') RETURNING name, value")
    ).all()
    if old:
        keys = [*old, *((kind, f"{kind}_{secrets.token_hex(24)}") for kind in ("public", "tokens"))]
        rows = [{"kind": kind, "text": text} for kind, text in keys]
        run(sa.text("INSERT INTO penchant_keys (kind, text) VALUES (:kind, :text)"), rows)
        run(
            sa.text("INSERT INTO penchant_identity VALUES ('secret', :made)"), {"made": secrets.token_hex(24)}
        )


def _tally_events() -> None:
    """The whole blocks of 5,000 events by day, and those of the last three days by hour too."""
    recent = f"time >= {(int(time.time()) - 3 * 86_400) * 10**6}"
    for span, among in ((86_400, "TRUE"), (3_600, recent)):
        op.execute(f"""
            INSERT INTO penchant_tallies (span, start, kind, name, count)
            SELECT {span}, CASE WHEN time < 0 THEN -{span} ELSE time / {span * 10**6} * {span} END,
                CASE WHEN recommendation_id IS NULL THEN 'event' ELSE 'listed' END, type, count(*)
            FROM penchant_events
            WHERE {among} AND seq <= (SELECT max(head) / 5000 * 5000 FROM penchant_revisions)
            GROUP BY 2, 3, 4""")
