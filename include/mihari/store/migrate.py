"""Bring the result tables up to date whenever the store is opened."""

import logging
import threading
from functools import cache
from pathlib import Path

from sqlalchemy import column, inspect, select, table

from mihari.errors import MihariError
from mihari.store.database import ResultsDatabase

log = logging.getLogger(__name__)

# Airflow, or anything else that shares the database, has Alembic's default table.
VERSION_TABLE = "mihari_version"
_MIGRATIONS = Path(__file__).with_name("migrations")

# Alembic keeps the running migration in module globals.
_one_thread = threading.Lock()


def migrate(database: ResultsDatabase) -> None:
    current, latest = _revisions(database)
    if current == latest:
        return
    # Every task opens the store, and Alembic is slow to import.
    from alembic import command
    from alembic.config import Config

    config = Config()
    config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
    # Alembic reads the revision again, so a task that waited for the lock finds nothing to do.
    with _one_thread, database.writing("migrations") as connection:
        config.attributes.update(connection=connection, version_table=VERSION_TABLE)
        command.upgrade(config, "head")
    log.info("The tables of %s are at revision %s", database, latest)


def check_results(url: str) -> str:
    """Describe the state of the store in one line, without changing it."""
    database = ResultsDatabase(url)
    current, latest = (None, "") if database.is_yet_to_be_made() else _revisions(database)
    if current is None:
        return f"{database}: the first run will create its tables"
    upgrade = f"; the next run will migrate it to {latest}" if current != latest else ""
    return f"{database}: at revision {current}{upgrade}"


@cache
def _known_revisions() -> list[str]:
    """List the revisions, the latest first. A file is named after its own, as in `r001_...py`."""
    return sorted((file.name[1:4] for file in _MIGRATIONS.glob("versions/r*.py")), reverse=True)


def _revisions(database: ResultsDatabase) -> tuple[str | None, str]:
    """Return the store's revision, and the latest one."""
    known = _known_revisions()
    with database.reading() as connection:
        query = select(table(VERSION_TABLE, column("version_num")))
        current = connection.scalar(query) if inspect(connection).has_table(VERSION_TABLE) else None
    if current is not None and current not in known:
        raise MihariError(
            f"{database}: a newer Mihari has migrated these tables to revision {current}. "
            "Upgrade Mihari here too"
        )
    return current, known[0]
