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

# PostgreSQL ties views and grants to the table itself, where the others go by its name.
_USERS_VIEWS_AND_GRANTS = """
SELECT DISTINCT format(
    'CREATE OR REPLACE VIEW %s %s AS %s',
    v.oid::regclass, 'WITH (' || array_to_string(v.reloptions, ', ') || ')', pg_get_viewdef(v.oid)
)
FROM pg_depend AS d JOIN pg_rewrite AS r ON r.oid = d.objid JOIN pg_class AS v ON v.oid = r.ev_class
WHERE d.classid = 'pg_rewrite'::regclass AND d.refobjid = 'mihari_scores'::regclass
    AND v.relkind = 'v'
UNION ALL
SELECT 'GRANT SELECT ON mihari_scores TO '
    || CASE WHEN g.grantee = 0 THEN 'PUBLIC' ELSE g.grantee::regrole::text END
FROM pg_class AS t, aclexplode(t.relacl) AS g
WHERE t.oid = 'mihari_scores'::regclass AND g.privilege_type = 'SELECT'
"""


def upgrade() -> None:
    """Pack the scores. That can take long and MySQL undoes no DDL, so each step may be repeated."""
    inspector = sa.inspect(op.get_bind())
    if "fingerprint" not in (one["name"] for one in inspector.get_columns("mihari_publications")):
        op.add_column("mihari_publications", sa.Column("fingerprint", Name(64)))
    tables = inspector.get_table_names()
    if "mihari_scores" in tables:
        for name in {"mihari_detector_slots", "mihari_packed_scores"}.intersection(tables):
            op.drop_table(name)
        _create_tables()
        op.execute(_NUMBER_DETECTORS)
        op.execute(_PACK)
        _replace_table_with_view()
    elif "mihari_scores" not in inspector.get_view_names():
        op.execute(_VIEW)


def _replace_table_with_view() -> None:
    connection = op.get_bind()
    if connection.dialect.name != "postgresql":
        op.drop_table("mihari_scores")
        op.execute(_VIEW)
        return
    statements = connection.scalars(sa.text(_USERS_VIEWS_AND_GRANTS)).all()
    op.rename_table("mihari_scores", "mihari_unpacked_scores")
    op.execute(_VIEW)
    for statement in statements:
        connection.exec_driver_sql(statement, execution_options={"no_parameters": True})
    op.drop_table("mihari_unpacked_scores")


def _create_tables() -> None:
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
