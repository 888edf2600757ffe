"""Alembic's entry point. `open_database` passes it a connection that holds the migration lock."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], transactional_ddl=True)
with context.begin_transaction():
    context.run_migrations()
