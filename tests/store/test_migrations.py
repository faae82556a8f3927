"""Scores that were stored one to a row come through packing whole, on each database."""

from contextlib import contextmanager
from datetime import date

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import Engine, event

from mihari.store import schema
from mihari.store.database import ResultsDatabase
from mihari.store.migrate import VERSION_TABLE
from mihari.store.results import open_results
from tests.support.servers import sql

DAY = date(2026, 3, 9)
SCORES = [
    ["Café", "ewm", "ewm_hotelling", 0.1 + 0.2, False],
    ["Café", "statistical", "iqr", 4.0, True],
    ["cafe", "statistical", "iqr", -1.5, False],
]
NAMES = ["series", "family", "detector", "score", "flag"]


@pytest.fixture
def unpacked(settings):
    """The settings of a store at revision 007, in which two monitors have scores."""
    config = Config()
    config.set_main_option("script_location", "mihari.store:migrations")
    with ResultsDatabase(settings.results_url).writing("test") as connection:
        config.attributes.update(connection=connection, version_table=VERSION_TABLE)
        command.upgrade(config, "007")
        for monitor, scores in {"ads": SCORES, "mats": SCORES[1:]}.items():
            shared = {"monitor": monitor, "time": str(DAY), "day": DAY}
            rows = [dict(zip(NAMES, row, strict=True)) | shared for row in scores]
            connection.execute(schema.scores.insert(), rows)
    return settings


@contextmanager
def dying_at(words):
    def die(connection, cursor, statement, *rest):
        if words in statement:
            raise SystemExit

    event.listen(Engine, "before_cursor_execute", die)
    try:
        with pytest.raises(SystemExit):
            yield
    finally:
        event.remove(Engine, "before_cursor_execute", die)


@pytest.mark.parametrize("step", ["INSERT INTO mihari_packed", "CREATE VIEW", "version_num='008'"])
def test_scores_are_packed_whole_though_the_first_try_is_killed(unpacked, step):
    with dying_at(step):
        open_results(unpacked)
    results = open_results(unpacked)
    assert results.scores("ads")[NAMES].to_numpy().tolist() == SCORES
    assert results.scores("mats")[NAMES].to_numpy().tolist() == SCORES[1:]


def test_a_users_view_of_the_scores_goes_on_working(unpacked):
    url = unpacked.results_url
    view = "select series, score from mihari_scores where flag and monitor like 'a%'"
    sql(url, f"create view flagged as {view}")
    open_results(unpacked)
    assert sql(url, "select * from flagged") == [("Café", 4.0)]
    sql(url, "delete from mihari_packed_scores")
    assert sql(url, "select * from flagged") == []


@pytest.mark.services
@pytest.mark.parametrize("settings", ["postgresql"], indirect=True)
def test_whoever_could_read_the_scores_still_can(unpacked):
    url = unpacked.results_url
    sql(url, 'create role "BI tool"')
    sql(url, 'grant select on mihari_scores to "BI tool"')
    open_results(unpacked)
    assert sql(url, "select has_table_privilege('BI tool', 'mihari_scores', 'select')") == [(True,)]
