"""The Models view: what was fitted, how well it catches faults, and how often it was right."""

import threading
from functools import lru_cache

from fastapi import APIRouter
from fastapi.responses import HTMLResponse

from mihari.reports.evaluation import ModelChart, tuning_charts
from mihari.store.drills import latest_drill
from mihari.store.models import DatabaseModelStore
from mihari.store.objects import open_objects
from mihari.store.triage import Triage
from mihari.training.model_store import ModelRecord
from mihari.web.content.model_quality import Share, by_detector, last_drill, over_time
from mihari.web.context import MonitorReader

router = APIRouter()

# Matplotlib's settings are the process's, and requests are answered in threads.
_drawing = threading.Lock()
# An S3 client is slow to make.
_objects = lru_cache(maxsize=1)(open_objects)


@router.get("/monitors/{monitor}/models")
def models(context: MonitorReader) -> HTMLResponse:
    name = context.monitor.name
    results = context.results
    objects = _objects(context.host.settings.objects_url)
    records = DatabaseModelStore(results, objects, name).records()
    with results.database.reading() as connection:
        triage = Triage(connection, name)
        judgements = triage.judgements()
        precision = over_time(judgements, context.yesterday)
        missed = triage.missed_since(precision.total.start)
    latest = {record.name: record for record in records}
    drill = last_drill(latest_drill(results, name), records)
    return context.page(
        "models.html",
        latest=sorted(latest.values(), key=lambda record: (record.family, record.name)),
        halflife=_halflife(records),
        drill=drill,
        precision=precision,
        missed=missed,
        compared=_compared(
            drill.detectors if drill else {}, by_detector(judgements, precision.total.start)
        ),
    )


def _compared(
    caught: dict[str, float | None], labelled: dict[str, Share]
) -> list[tuple[str, float | None, Share | None]]:
    """List the verdict, then the detectors that catch the most."""
    rows = [(name, caught.get(name), labelled.get(name)) for name in {*caught, *labelled}]
    return sorted(rows, key=lambda row: (row[0] != "verdict", -(row[1] or 0), row[0]))


def _halflife(records: list[ModelRecord]) -> ModelChart | None:
    with _drawing:
        return next(tuning_charts([one for one in records if one.name == "tuning"]), None)
