"""Why findings happened: two sentences in each verdict, and their figures in a table."""

import sqlalchemy as sa
from alembic import op

from mihari.store.types import Name

revision = "007"
down_revision = "006"


def upgrade() -> None:
    for table in ("mihari_verdicts", "mihari_totals", "mihari_running_alerts"):
        op.add_column(table, sa.Column("why", sa.UnicodeText))
        op.add_column(table, sa.Column("segment", sa.UnicodeText))
    op.create_table(
        "mihari_causes",
        sa.Column("monitor", Name(64), nullable=False),
        sa.Column("series", Name(512), nullable=False),
        sa.Column("time", Name(32), nullable=False),
        sa.Column("day", sa.Date, nullable=False),
        sa.Column("number", sa.Integer, nullable=False, autoincrement=False),
        sa.Column("split", Name(32), nullable=False),
        sa.Column("name", sa.UnicodeText),
        sa.Column("label", sa.UnicodeText),
        sa.Column("quantity", Name(64)),
        sa.Column("observed", sa.Double),
        sa.Column("expected", sa.Double),
        sa.Column("effect", sa.Double),
        sa.PrimaryKeyConstraint("monitor", "day", "series", "time", "number"),
        mysql_charset="utf8mb4",
        mariadb_charset="utf8mb4",
    )
