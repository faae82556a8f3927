"""The steps from extract to publish, in one process."""

from collections.abc import Callable

from mihari.steps.baselines import publish_baselines
from mihari.steps.decide import decide
from mihari.steps.detect import detect
from mihari.steps.extract import extract
from mihari.steps.publish import publish
from mihari.steps.retrain import retrain_all
from mihari.steps.run import Run
from mihari.steps.workspace import Workspace

STEPS: dict[str, Callable[[Run], None]] = {
    "extract": extract,
    "retrain": retrain_all,
    "detect": lambda run: detect(run, *run.monitor.families),
    "decide": decide,
    "publish": publish,
    "baselines": publish_baselines,
}


def replay(run: Run, on_step: Callable[[str], None] = lambda name: None) -> None:
    try:
        for name, step in STEPS.items():
            on_step(name)
            step(run)
    finally:
        Workspace(run).clear()
