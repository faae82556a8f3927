import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_t, spearmanr

from mihari.core.rolling import trailing_ewm
from mihari.scoring.likelihood.effects import Effects
from mihari.scoring.likelihood.forecast import forecast_errors
from mihari.scoring.likelihood.ratios import likelihood_ratios
from mihari.scoring.likelihood.traffic import Errors, traffic_ratios
from tests.support import histories as h
from tests.support.judging import baselines_of, final_days

SOUND = {f"sound {n}": h.campaign(n) for n in range(4)}


def beside_sound(campaigns):
    return baselines_of(h.ad_rows(campaigns | SOUND), "ads", final_days(1))


def odds_of(campaigns):
    """Of a known fault and of any other, on the last day."""
    baselines = beside_sound(campaigns)
    rows = np.arange(len(baselines.panel.series))
    found = likelihood_ratios(baselines, (rows, np.full(len(rows), baselines.start)))
    return pd.DataFrame(found.T, baselines.panel.series, ["known", "other"])


def changed(days=1, **factors):
    usual = h.campaign(9)
    return h.altered(usual, **{name: usual[name][-days:] * f for name, f in factors.items()})


def test_the_weighted_mean_matches_pandas_and_leaves_out_its_own_period():
    values = np.random.default_rng(0).normal(size=(1, 40))
    values[0, [0, 7, 8]] = np.nan
    wanted = pd.Series(values[0]).ewm(halflife=3, ignore_na=True).mean().shift()
    assert trailing_ewm(values, 3.0)[0] == pytest.approx(wanted.to_numpy(), nan_ok=True)


def test_a_forecast_is_wider_for_a_wilder_campaign():
    rng = np.random.default_rng(0)
    wild = h.campaign(9)
    wild["clicks"] = (wild["clicks"] * rng.lognormal(0, 0.5, len(wild))).round()
    baselines = beside_sound({"a wild one": wild})
    error, width = forecast_errors(baselines.named["clicks"], 5, 0)
    assert width[0, -28:].mean() > 2 * width[1:, -28:].mean()
    assert 0.4 < np.median(np.abs(error / width)[:, -28:]) < 1


def test_traffic_odds_are_a_ratio_of_scipys_densities():
    correlation = np.array([[1, 0.3, -0.4], [0.3, 1, 0], [-0.4, 0, 1]])
    error, width, shift = np.array([[0.5, 0.1, -0.2], [0.2, 0.1, 0.3], [1.0, 0, 0]])
    today = Errors(error[None], width[None])
    unknown = Errors(*np.full((2, 1, 3), np.nan))
    found = traffic_ratios(today, unknown, correlation[None], shift[None], np.zeros((2, 1, 1)))
    healthy = multivariate_t(shape=correlation * np.outer(width, width), df=5)
    assert found.item() == pytest.approx(healthy.logpdf(error - shift) - healthy.logpdf(error))


def test_effects_come_from_the_faults_own_planting():
    baselines = beside_sound({})
    names = [baseline.signal.spec.name for baseline in baselines.by_signal]
    shifts, priors = Effects.from_faults(baselines)
    place = [fault.name for fault in baselines.kind.faults].index("delivery_drop")
    drop = pd.DataFrame(shifts[16 * place : 16 * place + 16], columns=names)
    assert (drop["clicks"] < np.log(1 / 2)).all()
    assert (drop[["ctr", "cpc", "conversion_rate"]] == 0).all(axis=None)
    assert priors.sum(axis=1) == pytest.approx([1, 1])


def test_odds_rise_with_a_fault_far_beyond_any_drilled_size():
    sizes = [1.5, 2, 3, 5, 10, 100, 10_000]
    found = odds_of({f"fault {n}": changed(cost=size) for n, size in enumerate(sizes)})["known"]
    assert spearmanr(found.filter(like="fault"), sizes).statistic == pytest.approx(1)
    assert found.filter(like="sound").max() < 2 < found["fault 2"]


def test_days_without_conversions_add_up():
    found = odds_of({f"{days} days": changed(days, conversions=0) for days in (1, 3)})["known"]
    assert found["3 days"] > found["1 days"] > found.filter(like="sound").max()


def test_a_fault_that_no_drill_plants_has_odds_as_some_other_fault():
    found = odds_of({"lost impressions": changed(impressions=0.2)}).loc["lost impressions"]
    assert found["other"] > max(found["known"], 5)
