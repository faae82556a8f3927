"""One row for all scores of a series and period, behind a view; and each day's fingerprint."""

from typing import Any

import sqlalchemy as sa
from alembic import op

from mihari.store.types import Name

revision = "008"
down_revision = "007"

_CHARSET: dict[str, Any] = {"mysql_charset": "utf8mb4", "mariadb_charset": "utf8mb4"}
_SLOTS = range(30)

_NUMBER_DETECTORS = """
INSERT INTO mihari_detector_slots (monitor, slot, family, detector)
SELECT monitor, row_number() OVER (PARTITION BY monitor ORDER BY family, detector) - 1,
    family, detector
FROM (SELECT DISTINCT monitor, family, detector FROM mihari_scores) AS known
"""
_PACK = f"""
INSERT INTO mihari_packed_scores
SELECT s.monitor, s.series, s.time, s.day, sum(CASE WHEN s.flag THEN 1 << d.slot ELSE 0 END),
    {", ".join(f"max(CASE WHEN d.slot = {n} THEN s.score END)" for n in _SLOTS)}
FROM mihari_scores AS s JOIN mihari_detector_slots AS d
    ON d.monitor = s.monitor AND d.family = s.family AND d.detector = s.detector
GROUP BY s.monitor, s.day, s.series, s.time
"""
_SCORE = f"CASE d.slot {' '.join(f'WHEN {n} THEN p.score_{n}' for n in _SLOTS)} END"
_FLAG = "((p.flags >> d.slot) & 1) = 1"
_VIEW = f"""
CREATE VIEW mihari_scores AS
SELECT p.monitor, p.series, p.time, p.day, d.family, d.detector, {_SCORE} AS score, {_FLAG} AS flag
FROM mihari_packed_scores AS p JOIN mihari_detector_slots AS d ON d.monitor = p.monitor
WHERE {_SCORE} IS NOT NULL OR {_FLAG}
"""


def upgrade() -> None:
    op.add_column("mihari_publications", sa.Column("fingerprint", Name(64)))
    op.create_table(
        "mihari_detector_slots",
        sa.Column("monitor", Name(64), primary_key=True),
        sa.Column("slot", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("family", Name(32), nullable=False),
        sa.Column("detector", Name(64), nullable=False),
        **_CHARSET,
    )
    op.create_table(
        "mihari_packed_scores",
        sa.Column("monitor", Name(64), nullable=False),
        sa.Column("series", Name(512), nullable=False),
        sa.Column("time", Name(32), nullable=False),
        sa.Column("day", sa.Date, nullable=False),
        sa.Column("flags", sa.Integer, nullable=False),
        *(sa.Column(f"score_{n}", sa.Double) for n in _SLOTS),
        sa.PrimaryKeyConstraint("monitor", "day", "series", "time"),
        sqlite_with_rowid=False,
        **_CHARSET,
    )
    op.execute(_NUMBER_DETECTORS)
    op.execute(_PACK)
    op.drop_table("mihari_scores")
    op.execute(_VIEW)
