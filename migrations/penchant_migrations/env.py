"""Runs the migrations on the connection that the store hands over, inside the store's transaction."""

from alembic import context

from penchant_migrations import VERSION_TABLE

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=context.config.attributes["metadata"],
    version_table=VERSION_TABLE,
    # The database may hold another program's tables too.
    include_name=lambda name, kind, _: kind != "table" or str(name).startswith("penchant_"),
)
context.run_migrations()
