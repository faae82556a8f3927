"""`make up`: Airflow's UI on loopback, with this project's DAGs and the demo's runs."""

import math
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from demo import run
from demo.home import FINISHED, HOME, MONITORS, PROJECT, environment, settings_of
from demo.outbox import DEFAULT_PORT, relink
from demo.program import run_program
from demo.services import USER, Airflow, free_port, running
from mihari.cli.init import STARTER
from mihari.config.loading import monitor_files


def main() -> None:
    port = free_port(int(sys.argv[1]) if sys.argv[1:] else DEFAULT_PORT)
    if not FINISHED.exists():
        run.main()
    print("Starting Airflow ...", flush=True)
    own = PROJECT / "include" / "monitors"
    with serving(HOME, port, own, {}) as airflow, suppress(KeyboardInterrupt):
        print(
            f"\n  Open      {airflow.url}/plugin/mihari\n"
            f"  User      {USER}\n"
            f"  Password  {airflow.password}\n\n"
            f"The messages in {settings_of(HOME).outbox.relative_to(PROJECT)} link to it.\n"
            "The DAGs are the demo's, and any that you have added or changed in include/monitors.\n"
            "Unpause one to run it on its schedule. For mihari commands to use the same data:\n"
            f"  export AIRFLOW_HOME={HOME} MIHARI_MONITORS={HOME / 'monitors'}\n"
            "Ctrl-C stops everything.",
            flush=True,
        )
        airflow.wait_until(lambda: False, "Ctrl-C", seconds=math.inf)
    print("\nAirflow has stopped.")


@contextmanager
def serving(home: Path, port: int, own: Path, variables: dict[str, str]) -> Iterator[Airflow]:
    """Serve a finished demo with the user's `own` monitors, and point its messages at that port."""
    relink(settings_of(home).outbox, port)
    link_monitors(home / "monitors", own)
    variables = variables | {"MIHARI_MONITORS": str(home / "monitors")}
    with running(environment(home, PROJECT) | variables, port) as airflow:
        yield airflow


def link_monitors(folder: Path, own: Path) -> None:
    """Fill a folder with links to the user's monitors. The demo's replace unedited starters."""
    starters = {path.read_bytes() for path in monitor_files(STARTER / "include" / "monitors")}
    edited = [path for path in monitor_files(own) if path.read_bytes() not in starters]
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for path in {path.stem: path for path in (*monitor_files(MONITORS), *edited)}.values():
        (folder / path.name).symlink_to(path)


if __name__ == "__main__":
    run_program(main)
