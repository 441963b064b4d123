"""Alembic's entry point. `autotune.store.location` hands it a connection inside a transaction."""

from alembic import context

from autotune.store.schema import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
with context.begin_transaction():
    context.run_migrations()
