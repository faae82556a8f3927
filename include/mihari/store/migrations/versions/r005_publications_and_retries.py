"""The log of published days, its readers' cursors, and messages that wait for another try."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.mysql import LONGTEXT

from mihari.store.types import Name

revision = "005"
down_revision = "004"

_CHARSET: dict[str, Any] = {"mysql_charset": "utf8mb4", "mariadb_charset": "utf8mb4"}


def upgrade() -> None:
    _enter_published_days(
        op.create_table(
            "mihari_publications",
            sa.Column("monitor", Name(64), primary_key=True),
            sa.Column("day", sa.Date, primary_key=True),
            sa.Column("serial", sa.Integer, nullable=False),
            sa.Column("incomplete", sa.Boolean, nullable=False),
            sa.Column("published_on", sa.Date),
            sa.Column("judged_on", sa.Date),
            sa.Column("owed_serial", sa.Integer),
            sa.Column("overdue", sa.Boolean, nullable=False),
            **_CHARSET,
        )
    )
    op.create_table(
        "mihari_cursors",
        sa.Column("monitor", Name(64), primary_key=True),
        sa.Column("reader", Name(64), primary_key=True),
        sa.Column("serial", sa.Integer, nullable=False),
        **_CHARSET,
    )
    op.create_table(
        "mihari_retries",
        sa.Column("monitor", Name(64), primary_key=True),
        sa.Column("channel", Name(64), primary_key=True),
        sa.Column("key", Name(64), primary_key=True),
        sa.Column("recipient", sa.UnicodeText),
        sa.Column(
            "content", sa.UnicodeText().with_variant(LONGTEXT(), "mysql", "mariadb"), nullable=False
        ),
        sa.Column("queued_at", sa.DateTime, nullable=False),
        **_CHARSET,
    )


def _enter_published_days(publications: sa.Table) -> None:
    days = sa.table(
        "mihari_days", *map(sa.column, ("monitor", "day", "with_data", "missing_families"))
    )
    incomplete = (days.c.with_data == 0) | days.c.missing_families.is_not(None)
    serial = sa.func.row_number().over(partition_by=days.c.monitor, order_by=days.c.day)
    rows = sa.select(days.c.monitor, days.c.day, serial, incomplete, sa.false())
    names = ["monitor", "day", "serial", "incomplete", "overdue"]
    op.execute(publications.insert().from_select(names, rows))
