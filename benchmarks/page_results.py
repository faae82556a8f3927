"""A year of made-up results for the page's benchmark, written by SQLite itself.

Their values mean nothing. What matters is their number, their size and how they lie on disk.
"""

import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime, timedelta

import numpy as np

from mihari.config.judging import FAMILIES
from mihari.config.kinds import layout_of
from mihari.config.monitor import Monitor
from mihari.config.settings import Settings
from mihari.core.days import DayRange
from mihari.orchestration.connections import AirflowConnections
from mihari.simulation.mats import simulate_mats
from mihari.store.bands import FIGURES, packed
from mihari.store.models import DatabaseModelStore
from mihari.store.objects import open_objects
from mihari.store.results import open_results, write_day_counts
from mihari.store.schema import SCORE_SLOTS
from mihari.store.source_table import load_rows
from mihari.training.model_store import ModelRecord, StoredModel
from mihari.training.validation import TuningCurve

SCORED_DAYS = 7
READ_DAYS = 14

# One series-day in a hundred alerts, and never two running.
_STATEMENTS = f"""
insert into mihari_verdicts (monitor, series, time, day, score, threshold, alert, status, reason,
    signal, observed, expected, low, high, since, summary, leads, stake, at_stake, detectors, name)
select :monitor, name, day, day,
    iif(bad, 2.4 + n % 40 / 10.0, (n * 7 + d * 13) % 460 / 100.0 - 2.3),
    2.33, bad, iif(bad, 'alert', 'ok'), iif(bad, iif(n % 2, 'cpc_spike', 'overspend'), null),
    'cpc', 40 + d % 9, 42.5, 30.25, 55.75, iif(bad, day, null),
    iif(bad, 'CPC 69.27 on ' || n || ' clicks; about 25 expected', null), bad,
    iif(bad, n * 31 % 9000, null), iif(bad, 'about 27,000 of extra cost', null),
    iif(bad, 'z_score,iqr,hotelling,lof', null), name
from (select *, (n + 37 * d) % 100 = 0 as bad from days cross join names);

insert into mihari_bands select :monitor, name, day, day, :signals, figures
from days cross join names;

insert into mihari_detector_slots select :monitor, rowid - 1, family, detector from detectors;

insert into mihari_packed_scores
select :monitor, name, day, day, n % 9, {", ".join(["n % 17 / 3.0"] * SCORE_SLOTS)}
from days cross join names where day > :scored;

insert into mihari_incidents (monitor, id, series, state, first, last, ended, first_day, last_day,
    ended_day, since, alerts, leads, worsened, name, reason, signal, score, summary, stake,
    at_stake, detectors)
select monitor, row_number() over (), series, iif(day = :last, 'open', 'resolved'), day, day,
    iif(day = :last, null, date(day, '+1 day')), day, day,
    iif(day = :last, null, date(day, '+1 day')), day, 1, 1, 0, name, reason, signal, score, summary,
    stake, at_stake, detectors
from mihari_verdicts where monitor = :monitor and alert;

insert into mihari_deliveries (monitor, channel, id, day, topic, subject, incident, run,
    delivered_at)
select monitor, channel, id, last_day, 'opened', series, id, 'run', :now
from mihari_incidents, (select 'slack' as channel union select 'email') where monitor = :monitor;

insert into mihari_labels (monitor, id, series, first, last, label, note, author, effective,
    recorded_at)
select monitor, id, series, first, last, iif(id % 3, 'real', 'false_alarm'), '', 'aiko', last, :now
from mihari_incidents where monitor = :monitor and id % 7 = 0;

insert into mihari_acknowledgements (monitor, id, incident, author, recorded_at)
select monitor, id, id, 'aiko', :now from mihari_incidents where monitor = :monitor and id % 17 = 0;

insert into mihari_feedback (monitor, id, series, choice, author, effective, recorded_at)
select :monitor, n + 1, name, 'less', 'aiko', :last, :now from names where n % 20 = 0;

insert into mihari_silences (monitor, id, series, exact, first, last, reason, author, recorded_at)
select :monitor, n + 1, name, 1, :last, :last, 'Sale', 'aiko', :now from names where n % 100 = 0
"""


def name_of(number: int) -> str:
    return f"Campaign {number:06} / Brand search"


def write_results(settings: Settings, monitor: str, series: int, days: DayRange) -> None:
    results = open_results(settings)
    signals = layout_of("ads").quantities[1:]
    figures = np.random.default_rng(0).uniform(20, 60, (len(days), len(signals), len(FIGURES)))
    figures[:, :, -1] = 0
    bands = packed(signals, figures)
    values = {
        "monitor": monitor,
        "signals": bands["signals"],
        "last": str(days.last),
        "scored": str(days.last - timedelta(SCORED_DAYS)),
        "now": f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S.%f}",
    }
    with closing(_connect(settings, "results.db", series)) as db, db:
        db.execute("create temp table days (d, day, figures)")
        rows = zip(range(len(days)), map(str, days), bands["figures"], strict=True)
        db.executemany("insert into days values (?, ?, ?)", rows)
        db.execute("create temp table detectors (family, detector)")
        detectors = [(family, f"{family}_{n}") for family in sorted(FAMILIES) for n in range(3)]
        db.executemany("insert into detectors values (?, ?)", detectors)
        for statement in _STATEMENTS.split(";\n"):
            db.execute(statement, values)
    with results.database.writing("benchmark") as connection:
        write_day_counts(connection, monitor, days, "run")
    _write_models(DatabaseModelStore(results, open_objects(settings.objects_url), monitor), days)


def write_readings(settings: Settings, monitor: Monitor, mats: int, last: date) -> None:
    """Every mat has the same simulated readings, an hour apart."""
    rows = simulate_mats(DayRange(last - timedelta(READ_DAYS - 1), last), mats=1).rows
    load_rows(monitor, rows.assign(series="model"), settings, AirflowConnections())
    with closing(_connect(settings, "warehouse.db", mats)) as db, db:
        db.execute("create temp table model as select * from mats order by measured_at")
        columns = [row[1] for row in db.execute("pragma table_info(model)")]
        copied = ", ".join("name" if column == "mat_id" else column for column in columns)
        db.execute(f"insert into mats select {copied} from model cross join names")


def _connect(settings: Settings, file: str, series: int) -> sqlite3.Connection:
    db = sqlite3.connect(settings.home / file)
    db.executescript("pragma synchronous = off; pragma cache_size = -800000")
    db.execute("create temp table names (n, name)")
    db.executemany("insert into names values (?, ?)", [(n, name_of(n)) for n in range(series)])
    return db


def _write_models(store: DatabaseModelStore, days: DayRange) -> None:
    curve = TuningCurve([2, 4, 7, 14, 28, 56], [0.5, 0.6, 0.7, 0.8, 0.7, 0.6], [0.6] * 6, 14, 14)
    metrics = {"curves": {"halflife": curve._asdict()}}
    for block in days.split(28):
        for name in ("tuning", *(f"model_{n}" for n in range(10))):
            record = ModelRecord(name, block.first, "ewm", days.first, block.first, metrics=metrics)
            store.put(StoredModel(b"", record))
