"""Statistics for SQLite's query planner, which gathers none by itself.

Without them it takes a monitor to have ten rows, and reads its whole history to find a few series.
"""

import sqlalchemy as sa
from alembic import op

revision = "009"
down_revision = "008"

# All rows, and then those that share the first column of an index, the first two, and so on.
_BY_DAY = "1000000 1000000 10000 1 1"
_BY_SERIES = "1000000 1000000 100 1"


def upgrade() -> None:
    connection = op.get_bind()
    if connection.dialect.name != "sqlite":
        return
    # This only creates the table of statistics.
    op.execute("ANALYZE sqlite_master")
    statistics = sa.table("sqlite_stat1", *map(sa.column, ("tbl", "idx", "stat")))
    for table in ("mihari_verdicts", "mihari_totals"):
        op.execute(statistics.delete().where(statistics.c.tbl == table))
        for index, rows in ((table, _BY_DAY), (f"{table}_by_series", _BY_SERIES)):
            op.execute(statistics.insert().values(tbl=table, idx=index, stat=rows))
