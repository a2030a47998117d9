"""The Alembic history of Penchant's database."""

HEAD = "0002"  # the newest migration, named here so that an up-to-date start need not load Alembic
VERSION_TABLE = "penchant_schema"
