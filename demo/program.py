"""How the demo's programs start and end."""

import signal
import sys
from collections.abc import Callable

from demo.home import sole_use
from mihari.errors import MihariError


def run_program(main: Callable[[], None]) -> None:
    # A closed terminal or a `kill` must stop Airflow just as Ctrl-C does.
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, signal.default_int_handler)
    try:
        with sole_use():
            main()
    except MihariError as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
