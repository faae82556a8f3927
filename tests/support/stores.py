"""The results store on each database. A test that takes `settings` or `results` runs on all three:
on SQLite in `make test`, and on the servers in `make test-services`.
"""

from dataclasses import replace

import pytest

from mihari.config.settings import Settings


def on_a_server(*names):
    return [pytest.param(name, marks=pytest.mark.services) for name in names]


@pytest.fixture(scope="session")
def postgresql():
    from tests.support.servers import PostgreSQL

    with PostgreSQL.running() as server:
        yield server


@pytest.fixture(scope="session")
def mariadb():
    from tests.support.servers import MariaDB

    with MariaDB.running() as server:
        yield server


@pytest.fixture(params=["sqlite", *on_a_server("postgresql", "mariadb")])
def settings(request, tmp_path):
    embedded = Settings.at(tmp_path / "home")
    if request.param == "sqlite":
        return embedded
    return replace(embedded, results_url=request.getfixturevalue(request.param).new_database())


@pytest.fixture
def results(settings):
    from mihari.store.results import open_results

    return open_results(settings)
