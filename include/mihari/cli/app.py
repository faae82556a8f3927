"""The entry point: lists the commands and turns errors into plain messages."""

import logging
import sys
from functools import partial
from typing import Annotated

import typer

from mihari.cli.check import check
from mihari.cli.drill import drill
from mihari.cli.evaluate import evaluate
from mihari.cli.incidents import incidents
from mihari.cli.init import init
from mihari.cli.labels import feedback, labels
from mihari.cli.load import load
from mihari.cli.read import read
from mihari.cli.report import report
from mihari.cli.run import run
from mihari.cli.scan import scan
from mihari.cli.serve import serve
from mihari.cli.silence import silence
from mihari.core.process import tune_process
from mihari.errors import MihariError, redacted_traceback

app = typer.Typer(
    help="Find what went wrong in ad metrics, mat readings and other numbers.",
    no_args_is_help=True,
    add_completion=False,
    # Typer's own tracebacks can print local variables, and those can hold secrets.
    pretty_exceptions_enable=False,
)
app.command()(init)
app.command()(check)
app.command()(read)
app.command()(load)
app.command()(run)
app.command()(scan)
app.command()(report)
app.command()(serve)
app.command()(evaluate)
app.command()(drill)
app.command()(feedback)
app.add_typer(labels, name="labels")
app.add_typer(incidents, name="incidents")
app.add_typer(silence, name="silence")


@app.callback()
def _prepare(
    context: typer.Context,
    verbose: Annotated[bool, typer.Option("--verbose", help="Log each step's work.")] = False,
) -> None:
    # The server runs for good, and sets up its own log.
    if context.invoked_subcommand == "serve":
        return
    tune_process()
    if verbose:
        logging.basicConfig(level=logging.INFO, format="%(message)s")
    else:
        # Airflow turns every library's log on as it is imported, so no level would hold.
        logging.disable(logging.INFO)
        context.call_on_close(partial(logging.disable, logging.NOTSET))


def main() -> None:
    try:
        app()
    except MihariError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1)
    except Exception as error:
        print(redacted_traceback(error), file=sys.stderr, end="")
        sys.exit(1)
