"""Alembic migrations of the store. They run when a database is opened."""
