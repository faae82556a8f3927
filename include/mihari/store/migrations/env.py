"""Run by Alembic, on the connection and within the transaction that `migrate` hands it."""

from alembic import context

# Test and documentation tools import every module; only Alembic sets a config.
if hasattr(context, "config"):
    context.configure(**context.config.attributes)
    context.run_migrations()
