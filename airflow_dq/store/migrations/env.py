"""Alembic's entry point. `schema.upgrade` holds the lock and the transaction."""

from alembic import context

from airflow_dq.store.schema import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
