"""Model records, labels, feedback and drills."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.mysql import LONGTEXT

from mihari.store.types import Name

revision = "002"
down_revision = "001"

_OPTIONS: dict[str, Any] = {"mysql_charset": "utf8mb4", "mariadb_charset": "utf8mb4"}
_LONG_TEXT = sa.UnicodeText().with_variant(LONGTEXT(), "mysql", "mariadb")


def upgrade() -> None:
    op.create_table(
        "mihari_models",
        sa.Column("monitor", Name(64), primary_key=True),
        sa.Column("name", Name(64), primary_key=True),
        sa.Column("boundary", sa.Date, primary_key=True),
        sa.Column("version", Name(64), primary_key=True),
        sa.Column("family", Name(32), nullable=False),
        sa.Column("trained_from", sa.Date),
        sa.Column("trained_to", sa.Date),
        sa.Column("rows", sa.Integer, nullable=False),
        sa.Column("parameters", _LONG_TEXT, nullable=False),
        sa.Column("metrics", _LONG_TEXT, nullable=False),
        sa.Column("status", Name(32), nullable=False),
        sa.Column("note", sa.UnicodeText, nullable=False),
        sa.Column("checksum", Name(64), nullable=False),
        sa.Column("libraries", sa.UnicodeText, nullable=False),
        sa.Column("fitted_at", sa.DateTime, nullable=False),
        **_OPTIONS,
    )
    _create_ledger(
        "mihari_labels",
        sa.Column("first", sa.Date, nullable=False),
        sa.Column("last", sa.Date, nullable=False),
        sa.Column("label", Name(32), nullable=False),
        sa.Column("note", sa.UnicodeText, nullable=False),
    )
    _create_ledger("mihari_feedback", sa.Column("choice", Name(32), nullable=False))
    op.create_table(
        "mihari_drills",
        sa.Column("monitor", Name(64), primary_key=True),
        sa.Column("drilled_at", sa.DateTime, nullable=False),
        sa.Column("summary", sa.UnicodeText, nullable=False),
        **_OPTIONS,
    )


def _create_ledger(name: str, *own: sa.Column[Any]) -> None:
    op.create_table(
        name,
        sa.Column("monitor", Name(64), primary_key=True),
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("series", Name(512), nullable=False),
        *own,
        sa.Column("author", sa.UnicodeText, nullable=False),
        sa.Column("effective", sa.Date, nullable=False),
        sa.Column("recorded_at", sa.DateTime, nullable=False),
        sa.Column("retracted_by", sa.UnicodeText),
        sa.Column("retracted_at", sa.DateTime),
        sa.Column("retracted_from", sa.Date),
        sa.Index(f"{name}_by_series", "monitor", "series"),
        **_OPTIONS,
    )
