"""Alembic's entry point. The store supplies the connection, inside its own transaction.

SQLite's foreign keys are never switched on, so a batch migration cannot cascade into child rows.
"""

from alembic import context

context.configure(connection=context.config.attributes["connection"], render_as_batch=True)
context.run_migrations()
