"""The demo's own Airflow home, kept apart from any Airflow that the user has."""

import fcntl
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.request import getproxies

from mihari.config.settings import Settings
from mihari.errors import MihariError

PROJECT = Path(__file__).parents[1]
HOME = PROJECT / ".airflow" / "demo"
# Written last, so that an interrupted demo is not taken for a finished one.
FINISHED = HOME / "finished"
# Not include/monitors: once edited, those may name a real warehouse and a real Slack channel.
MONITORS = PROJECT / "demo" / "monitors"


def settings_of(home: Path) -> Settings:
    """Locate the stores that tasks use under an Airflow home."""
    return Settings.at(home / "mihari")


def environment(home: Path, project: Path, programs: Path | None = None) -> dict[str, str]:
    """The user's own Airflow and Mihari settings are left out: they may point at production."""
    programs = programs or Path(sys.executable).parent
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("AIRFLOW", "MIHARI"))}
    return inherited | {
        "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
        "AIRFLOW_HOME": str(home),
        "AIRFLOW__CORE__DAGS_FOLDER": str(project / "dags"),
        "AIRFLOW__CORE__PLUGINS_FOLDER": str(project / "plugins"),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "AIRFLOW__CORE__PARALLELISM": "4",
        "AWS_EC2_METADATA_DISABLED": "true",
        # Tasks reach Airflow's API on loopback, which a company proxy cannot.
        "no_proxy": ",".join(filter(None, [getproxies().get("no"), "127.0.0.1"])),
    }


@contextmanager
def sole_use() -> Iterator[None]:
    HOME.parent.mkdir(exist_ok=True)
    with HOME.with_suffix(".lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise MihariError("'make demo' or 'make up' is running here; stop it first") from None
        yield
