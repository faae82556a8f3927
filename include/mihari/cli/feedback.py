"""mihari feedback"""

from datetime import UTC, datetime
from typing import Annotated

import typer

from mihari.cli.days import MonitorName
from mihari.cli.ledger import Author, print_table, retraction
from mihari.config.labels import MOST_STEPS
from mihari.config.loading import find_monitor
from mihari.config.monitor import Monitor
from mihari.config.settings import Settings
from mihari.errors import MihariError


def feedback(
    monitor: MonitorName,
    author: Author,
    series: Annotated[str | None, typer.Argument(metavar="[SERIES]")] = None,
    choice: Annotated[str | None, typer.Argument(metavar="[more|keep|less]")] = None,
    retract: Annotated[
        int | None, typer.Option("--retract", metavar="ID", help="Take one back.")
    ] = None,
) -> None:
    """Make one series alert more or less, from the next run on. Without a choice, list feedback."""
    from mihari.sources.labels import tidy
    from mihari.steps.labels import give_feedback, retract_feedback

    found, settings, now = find_monitor(monitor), Settings.from_environment(), datetime.now(UTC)
    series = series and tidy(series)
    if retract is not None and choice:
        raise MihariError("give either a choice or --retract, not both")
    if retract is not None:
        retract_feedback(found, settings, retract, author=author, now=now)
        print(f"Feedback {retract} is retracted.")
    elif series is not None and choice:
        number = give_feedback(found, settings, series, choice, author=author, now=now)
        print(f"From the next run, {series!r} alerts {_in_words(_steps(found, settings)[series])}.")
        print(f"To take it back: mihari feedback {found.name} --retract {number}")
    else:
        _list(found, settings, series)


def _list(monitor: Monitor, settings: Settings, series: str | None) -> None:
    from mihari.steps.labels import feedback_history

    steps = _steps(monitor, settings)
    rows = [
        [
            *(entry[name] for name in ("id", "series", "choice", "effective", "author")),
            retraction(entry),
            _in_words(steps[entry["series"]]),
        ]
        for entry in feedback_history(monitor, settings, series).to_dict("records")
    ]
    print_table(["Id", "Series", "Choice", "Effective", "Author", "Retracted", "Now alerts"], rows)
    if not rows:
        print(f"No feedback. Give some with 'mihari feedback {monitor.name} SERIES less'.")


def _steps(monitor: Monitor, settings: Settings) -> dict[str, int]:
    from mihari.steps.labels import feedback_of

    changes = feedback_of(monitor, settings)
    return dict(zip(changes["series"], changes["steps"], strict=True))


def _in_words(steps: int) -> str:
    """
    >>> _in_words(0), _in_words(1), _in_words(-3)
    ('as usual', '1 step more', '3 steps less (the limit)')
    """
    if not steps:
        return "as usual"
    words = f"{abs(steps)} step{'s' * (abs(steps) > 1)} {'more' if steps > 0 else 'less'}"
    return f"{words} (the limit)" if abs(steps) == MOST_STEPS else words
