"""`make up`: Airflow's UI on loopback, with this project's DAGs and the demo's runs."""

import math
import sys
from contextlib import suppress

from demo import run
from demo.home import FINISHED, HOME, PROJECT, environment
from demo.program import run_program
from demo.services import USER, free_port, running


def main() -> None:
    port = free_port(int(sys.argv[1]) if sys.argv[1:] else 8080)
    if not FINISHED.exists():
        run.main()
    print("Starting Airflow ...", flush=True)
    with running(environment(HOME, PROJECT), port) as airflow, suppress(KeyboardInterrupt):
        print(
            f"\n  Open      {airflow.url}/plugin/mihari\n"
            f"  User      {USER}\n"
            f"  Password  {airflow.password}\n\n"
            "The DAGs come from include/monitors. Unpause one to run it on its schedule.\n"
            f"For mihari commands to use the same data: export AIRFLOW_HOME={HOME}\n"
            "Ctrl-C stops everything.",
            flush=True,
        )
        airflow.wait_until(lambda: False, "Ctrl-C", seconds=math.inf)
    print("\nAirflow has stopped.")


if __name__ == "__main__":
    run_program(main)
