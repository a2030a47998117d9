"""The schema. Times are UTC microseconds, as SQLite has no time zones.

There are no foreign keys: writers take turns and hand out keys themselves, and a check for each row
would slow the event log severalfold.
"""

from datetime import datetime

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Dialect,
    Double,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    text,
)

from penchant.scalars import from_micros, to_micros

metadata = MetaData()

# SQLite makes a primary key the row's own address only if it is called INTEGER.
Serial = BigInteger().with_variant(Integer(), "sqlite")
Name = Text().with_variant(Text(collation="C"), "postgresql")


class Moment(TypeDecorator[datetime]):
    impl = BigInteger
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> int | None:
        return None if value is None else to_micros(value)

    def process_result_value(self, value: int | None, dialect: Dialect) -> datetime | None:
        return None if value is None else from_micros(value)


identity = Table(
    "penchant_identity",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
)

keys = Table(
    "penchant_keys",
    metadata,
    Column("text", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("expires_at", Moment),
)

# One row for each recent write. The newest says where everything stands.
revisions = Table(
    "penchant_revisions",
    metadata,
    Column("number", Serial, primary_key=True, autoincrement=False),
    Column("stamp", BigInteger, nullable=False),
    Column("head", BigInteger, nullable=False),
    Column("users", BigInteger, nullable=False),
    Column("items", BigInteger, nullable=False),
    Column("catalogue", BigInteger, nullable=False),
    Column("erasure", BigInteger, nullable=False),
    Column("config", BigInteger, nullable=False, server_default="0"),
)

users = Table(
    "penchant_users",
    metadata,
    Column("key", Serial, primary_key=True, autoincrement=False),
    Column("id", Name, nullable=False),
    Column("stamp", BigInteger, nullable=False),
    Column("attributes", Text),
    Column("merged", BigInteger, nullable=False, server_default="0"),
    Column("alias_of", Name),
    Index("penchant_users_by_id", "id", unique=True),
    Index(
        "penchant_users_by_alias",
        "alias_of",
        postgresql_where=text("alias_of IS NOT NULL"),
        sqlite_where=text("alias_of IS NOT NULL"),
    ),
)

# Hashes of the ids that were erased or merged away within the life of a token.
endings = Table(
    "penchant_endings",
    metadata,
    Column("digest", Name, primary_key=True),
    Column("stamp", BigInteger, nullable=False),
    Column("time", BigInteger, nullable=False),
    Column("grace_until", BigInteger, nullable=False),
)

items = Table(
    "penchant_items",
    metadata,
    Column("key", Serial, primary_key=True, autoincrement=False),
    Column("id", Name, nullable=False),
    Column("revision", BigInteger, nullable=False),
    Column("first_seen", BigInteger, nullable=False),
    Column("deleted", Boolean, nullable=False),
    Column("hidden", Boolean, nullable=False),
    Column("published_at", BigInteger),
    Column("expires_at", BigInteger),
    Column("category", Text),
    Column("subcategory", Text),
    Column("title", Text),
    Column("text", Text),
    Column("tags", Text),
    Column("attributes", Text),
    Index("penchant_items_by_id", "id", unique=True),
    Index("penchant_items_by_revision", "revision"),
)

events = Table(
    "penchant_events",
    metadata,
    Column("seq", Serial, primary_key=True, autoincrement=False),
    Column("stamp", BigInteger, nullable=False),
    Column("user_key", BigInteger, nullable=False),
    Column("item_key", BigInteger, nullable=False),
    Column("time", BigInteger, nullable=False),
    Column("type", Text, nullable=False),
    Column("value", Double),
    Column("revenue", Double),
    Column("id", Name),
    Column("recommendation_id", Name),
    Index("penchant_events_by_user", "user_key", "seq"),
    Index("penchant_events_by_item", "item_key"),
    Index(
        "penchant_events_by_id",
        "id",
        unique=True,
        postgresql_where=text("id IS NOT NULL"),
        sqlite_where=text("id IS NOT NULL"),
    ),
)

# The time given to a file's untimed rows, so that they get the same one if it is imported again.
imports = Table(
    "penchant_imports",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("time", BigInteger, nullable=False),
)

# A run is the life of one set of variants.
scenarios = Table(
    "penchant_scenarios",
    metadata,
    Column("name", Name, primary_key=True),
    Column("run", Name, nullable=False),
    Column("variants", JSON, nullable=False),
    Column("started_at", Moment, nullable=False),
)

# A user's variant in a run, with the log's head and the time at their first list.
seats = Table(
    "penchant_seats",
    metadata,
    Column("user_id", Name, primary_key=True),
    Column("run", Name, primary_key=True),
    Column("variant", Text, nullable=False),
    Column("head", BigInteger, nullable=False),
    Column("time", BigInteger, nullable=False),
    Column("lists", BigInteger, nullable=False),
    Index("penchant_seats_by_run", "run"),
)

# Counts for stretches of time. `span` and `start` are in seconds, and both 0 for all time.
tallies = Table(
    "penchant_tallies",
    metadata,
    Column("span", BigInteger, primary_key=True),
    Column("start", BigInteger, primary_key=True),
    Column("kind", Name, primary_key=True),
    Column("name", Name, primary_key=True),
    Column("count", BigInteger, nullable=False),
)

workers = Table(
    "penchant_workers",
    metadata,
    Column("name", Text, primary_key=True),
    Column("seen_at", Moment, nullable=False),
)

jobs = Table(
    "penchant_jobs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("model", Text, nullable=False),
    Column("params", JSON, nullable=False),
    Column("tune_seconds", Double),
    Column("scheduled", Boolean, nullable=False),
    Column("repair", Boolean, nullable=False, server_default="0"),
    Column("status", Text, nullable=False),
    Column("progress", Double, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("revision", BigInteger, nullable=False),
    Column("head", BigInteger, nullable=False),
    Column("lease", Text),
    Column("lease_until", Moment),
    Column("device", Text),
    Column("version", Text),
    Column("metrics", JSON),
    Column("error", Text),
    Column("created_at", Moment, nullable=False),
    Column("finished_at", Moment),
    Index("penchant_jobs_by_status", "status"),
    Index("penchant_jobs_by_age", "created_at"),
)

# A row is made before its bundle is written, and gets its checksum once the bundle is whole.
versions = Table(
    "penchant_versions",
    metadata,
    Column("version", Text, primary_key=True),
    Column("model", Text, nullable=False),
    Column("params", JSON, nullable=False),
    Column("metrics", JSON, nullable=False),
    Column("curves", JSON, nullable=False, server_default="{}"),
    Column("revision", BigInteger, nullable=False),
    Column("head", BigInteger, nullable=False),
    Column("checksum", Text),
    Column("size", BigInteger, nullable=False),
    Column("live", Boolean, nullable=False),
    Column("rolled_back", Boolean, nullable=False),
    Column("trained_at", Moment, nullable=False),
    Column("switched_at", Moment, nullable=False),
    Index(
        "penchant_versions_live",
        "model",
        unique=True,
        postgresql_where=text("live"),
        sqlite_where=text("live"),
    ),
)
