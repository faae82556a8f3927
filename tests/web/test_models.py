import re

import numpy as np
import pandas as pd
import pytest

from mihari.detectors.registry import DETECTORS
from mihari.evaluation.drill_summary import Catches, DetectorFigures, DrillSummary, FaultFigures
from mihari.reports.model_words import model_purpose, tuning_choice
from mihari.store.drills import record_drill
from mihari.store.models import DatabaseModelStore
from mihari.store.objects import open_objects
from mihari.store.triage import Judgement
from mihari.training.model_store import ModelRecord, StoredModel
from mihari.training.planting import summarise_delays
from mihari.training.validation import TuningCurve
from mihari.web.content.model_quality import over_time
from tests.support.page import NOW, PATHS, ago
from tests.support.verdicts import verdict

URL = PATHS.monitor("ads", "models")


def put(page, name, family, **fields):
    store = DatabaseModelStore(page.results, open_objects(page.settings.objects_url), "ads")
    record = ModelRecord(
        name, ago(27), family, ago(200), ago(28), 1500, version="v", fitted_at=NOW, **fields
    )
    store.put(StoredModel(b"", record))


def test_precision_counts_labelled_incidents_even_once_withdrawn(page):
    page.post(f"{page.incident('Past')}/label", label="false_alarm")
    page.post(f"{page.incident('Large')}/label", label="real")
    page.undo(page.post(f"{page.incident('Small')}/label", label="real"))
    page.post(PATHS.series("ads", "Calm", "missed"), day=str(ago(1)))
    page.publish(verdict("Past", ago(5)))

    text = page.read(URL)
    assert "50% real: 1 of 2 labelled incidents" in text
    assert "Also marked: 1 missed fault" in text
    assert re.search("The verdict .* – 1 of 2 IQR .* – 1 of 2 LOF .* – 0 of 1", text)


def test_precision_goes_by_weeks_and_then_by_months():
    judged = [Judgement(ago(n), real, None) for n, real in ((0, True), (6, False), (7, True))]
    weekly = over_time(judged, ago(0))
    assert [bar.precision for bar in weekly.bars[-3:]] == [None, 1, 0.5]

    older = [Judgement(ago(n), False, None) for n in (100, 500)]
    monthly = over_time(judged + older, ago(0))
    assert (monthly.unit, str(monthly.bars[0].start)) == ("month", "2025-04-01")
    assert [bar.labelled for bar in monthly.bars[-4:]] == [1, 0, 0, 3]
    assert monthly.total.precision == 0.5


@pytest.mark.parametrize(
    ("earlier", "chosen", "reason"),
    [
        ([0.5, 0.6], 14, "stays: no other did better on the earlier days (faults caught: 60.0%)"),
        ([0.6, 0.6], 14, "stays: no other did better"),
        ([0.7, 0.6], 14, "70.0% against 60.0%), but not clearly so on the later ones (55.0% aga"),
        ([0.7, 0.6], 7, "7 days won over the default, 14 days: it did best on the earlier days"),
    ],
)
def test_a_tuned_value_comes_with_its_reason(earlier, chosen, reason):
    curve = TuningCurve([7, 14], earlier, [0.55, 0.5], 14, chosen)._asdict()
    record = ModelRecord("tuning", ago(0), "ewm")
    assert reason in tuning_choice(record, curve, "day", "faults caught")


def test_every_detector_is_explained():
    assert [one.name for one in DETECTORS if not model_purpose(one.name)] == []


def test_fits_the_halflife_curve_and_the_latest_drill_are_shown(bare):
    curve = TuningCurve([7, 14, 28], [0.5, 0.6, 0.7], [0.5, 0.6, 0.8], 14, 28)
    put(bare, "tuning", "ewm", metrics={"curves": {"halflife": curve._asdict()}})
    put(bare, "lof", "neighbours", status="rejected", note="it flags 40% of normal rows")
    caught = summarise_delays(pd.DataFrame({"kind": ["overspend"] * 2}), np.array([1, np.inf]))
    drill = caught | {"false_alarms_per_100": 0.8, "by_detector": {"verdict": 0.51, "iqr": 0.25}}
    put(bare, "combiner", "verdict", metrics={"drill": drill})

    text = bare.read(URL)
    assert "a day counts half as much" in text
    assert "28 days won over the default, 14 days" in text
    assert all(axis in text for axis in ("Halflife in days", "Faults caught"))
    assert "51%" not in text
    assert f"{ago(200)} to {ago(28)} 1,500 Rejected it flags 40%" in text
    assert "Overspend 2 50% 1.0" in text
    assert f"IQR {model_purpose('iqr')} 25%" in text

    most = Catches(planted=10, caught=9, at_once=8, delay=0.2)
    rates = {"false_alarms_per_100": 1.1}
    asked = DrillSummary(
        **{"first": ago(55), "last": ago(0), "grain": "day", "series": 3, "series_days": 168},
        **{"alerts": most, "delivered": most, "false_deliveries_per_100": 0.1, **rates},
        by_fault=[FaultFigures(fault="cpc_spike", alerts=most, delivered=most, by_size=[])],
        by_detector=[
            DetectorFigures(
                detector="knn", family="", at_equal_cost=most, at_own_flag=most, **rates
            )
        ],
        caveats=["No combiner yet."],
    )
    record_drill(bare.results, "ads", asked, NOW)
    text = bare.read(URL)
    for said in ("9 of 10 faults", "CPC spiked 10 90% 0.2", "KNN", "No combiner yet."):
        assert said in text
