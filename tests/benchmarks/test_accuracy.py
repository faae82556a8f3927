"""A comparison is only worth its peers and its sensor."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from benchmarks.public_data import on_mats
from benchmarks.recipes import PEERS
from tests.support.histories import DAYS, ad_rows, altered, campaign, dates
from tests.support.judging import final_days, panel_of


@pytest.mark.parametrize("name", PEERS)
def test_a_peer_sees_a_gross_fault_and_never_looks_ahead(name):
    rows = ad_rows({"a": campaign(), "copy of a": altered(campaign(), cost=[400_000] * 3)})
    whole, earlier = (
        PEERS[name](replace(panel_of(rows, "ads", days), origin=np.array([0, 0])))
        for days in (final_days(DAYS), replace(final_days(DAYS), last=dates()[-3].date()))
    )
    assert_allclose(whole[:, :-2], earlier)
    assert whole[1, -3:].min() > 2 * np.nanmax(whole[0])


def test_the_simulated_mat_gives_back_the_demand():
    demand = pd.DataFrame({"rolls": np.random.default_rng(0).poisson(80, DAYS)}, dates())
    values = panel_of(on_mats(demand), "mats", final_days(DAYS)).values
    error = values["use"][0] / (60 * demand["rolls"]) - 1
    assert np.quantile(np.abs(error[7:]), 0.9) < 0.03
