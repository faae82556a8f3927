"""Alembic migrations of the result tables, one file per revision under versions/."""
