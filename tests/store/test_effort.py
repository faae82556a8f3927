"""Counts SQLite's instructions, which unlike seconds are the same on every run."""

from contextlib import contextmanager

from sqlalchemy import Engine, event

from tests.support.timeline import Timeline, bad, fine

SERIES = [f"Campaign {n}" for n in range(60)]


@contextmanager
def counting_instructions():
    hundreds = []

    def watch(driver, record):
        driver.set_progress_handler(lambda: hundreds.append(1), 100)

    event.listen(Engine, "connect", watch)
    try:
        yield hundreds
    finally:
        event.remove(Engine, "connect", watch)


def effort_of_two_mornings(timeline, history):
    """Ten series alert on one morning, and are back to normal on the next."""
    timeline.daily(*(fine(name, -n) for name in SERIES for n in range(1, history + 1)))
    with counting_instructions() as hundreds:
        timeline.daily(*(bad(name, 0) for name in SERIES[:10]), *(fine(x, 0) for x in SERIES[10:]))
        timeline.daily(*(fine(name, 1) for name in SERIES))
    assert len(timeline.incidents.find(["open", "resolved"])) == 10
    return len(hundreds)


def test_publishing_and_notifying_take_no_more_work_after_a_long_history(tmp_path):
    short = effort_of_two_mornings(Timeline.at(tmp_path / "short"), 40)
    long = effort_of_two_mornings(Timeline.at(tmp_path / "long"), 400)
    assert 0 < long < 1.5 * short
