"""Budgets in a monitor, a file or a table, and a source's column of daily budgets."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

from mihari.config.planning import BudgetList, budgets_in
from mihari.config.settings import Settings
from mihari.errors import MihariError
from mihari.orchestration.connections import AirflowConnections
from mihari.sources.budgets import budgets_of, read_budget_file
from mihari.sources.rows import read_file
from mihari.steps.job import LABEL_COLUMNS
from mihari.training.trainer import model_version
from tests.support.histories import ending, noisy
from tests.support.judging import day, judge, monitor_of
from tests.support.plans import QUICK, march, spending
from tests.support.runs import write_rows


def read(tmp_path, text, **keys):
    (file := tmp_path / "budgets.csv").write_text(text)
    return read_budget_file(BudgetList(file=file, **keys), ["client"])


def test_a_file_holds_budgets_of_the_account_of_groups_and_of_campaigns(tmp_path):
    text = (
        'Month,Client,Campaign,Budget\n,,,"¥3,000,000"\n2026/3,Acme,,900\n2026-03-01,Acme,Brand,5\n'
    )
    budgets = read(tmp_path, text).refuse_problems()
    assert budgets_in(march(1), budgets) == {"∑:": 3e6, "∑:client=Acme": 900, "Brand": 5}


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("month,amount\n2026-03-15,5", "line 2: '2026-03-15' is no month"),
        ("month,amount\n2026-03,lots", "line 2: its amount is 'lots'"),
        ("month,amount\n2026-03,-5", "line 2: its amount is '-5'"),
        ("month,amount\n2026-03,5\n2026-03,6", "line 3: the account's budget in 2026-03 is given"),
        ('month,amount\n2026-03,"5,000"', "budgets_from.decimal"),
        ("month,brand,amount\n2026-03,Acme,5", "is 'brand' whose budget it is?"),
        ("campaign,amount\nBrand,5", "budgets have the columns month and amount"),
    ],
)
def test_a_budget_that_could_be_misread_is_refused(tmp_path, text, problem):
    with pytest.raises(MihariError) as refusal:
        read(tmp_path, text).refuse_problems()
    assert problem in str(refusal.value)


def test_a_tables_bad_row_is_left_out_and_the_monitors_own_budget_wins(tmp_path):
    with closing(sqlite3.connect(tmp_path / "warehouse.db")) as warehouse:
        warehouse.executescript(
            "create table plan (period text, campaign text, amount real);"
            "insert into plan values ('2026-03', 'a', 1), (null, 'b', 2), ('soon', 'c', 3)"
        )
    listed = {"table": "plan", "columns": {"month": "period"}}
    own = [{"campaign": "a", "amount": 9, "month": "2026-03"}]
    monitor = monitor_of("ads", budgets_from=listed, budgets=own)
    budgets = budgets_of(monitor, Settings.at(tmp_path), AirflowConnections())
    assert budgets_in(march(1), budgets) == {"a": 9, "b": 2}


@pytest.mark.parametrize(
    ("kind", "keys", "problem"),
    [
        ("mats", {"budgets": [{"amount": 1}]}, "only for the kind ads"),
        ("ads", {"budgets": [{"amount": 1}, {"amount": 2}]}, "account's budget is given twice"),
        ("ads", {"budgets": [{"amount": 1, "group": {"client": "A"}}]}, "'group_by' first"),
        ("ads", {"summaries": [{}, {}]}, "the name 'weekly' is taken"),
        ("mats", {"summaries": [{"group": {"sites": "A"}}]}, "did you mean 'site'"),
        ("mats", {"mats": {"by_id": {"a": {"unit_price": 5}}}}, "give 'unit_weight_g'"),
    ],
)
def test_a_monitor_is_refused_with_the_fix(kind, keys, problem):
    with pytest.raises(ValidationError, match=problem):
        monitor_of(kind, **keys)


def test_a_new_price_or_lead_time_trains_no_model_again():
    mats = [{"by_id": {"a": {"price_per_kg": x}}, "lead_days": x} for x in (1, 2)]
    labels = pd.DataFrame(columns=LABEL_COLUMNS)
    assert len({model_version(monitor_of("mats", mats=one), labels) for one in mats}) == 1


def test_only_a_budget_that_changes_with_the_move_makes_it_a_budget_change(tmp_path):
    # By campaign: its last day's spend as a multiple, and its latest budgets after 10,000.
    moves = {
        "raised": (4, [40_000]),
        "cut": (0.1, [1000, 1000]),
        "same on every row": (4, []),
        "changed long before": (4, [40_000] * 8),
        "changed the other way": (4, [5000]),
        "changed a little": (4, [11_000]),
    }
    cost = {name: ending(noisy(1e4, n), 1e4 * x) for n, (name, (x, _)) in enumerate(moves.items())}
    rows = spending(cost)
    rows["Budget"] = np.concatenate([ending(np.full(84, 1e4), *x) for _, x in moves.values()])
    monitor = monitor_of("ads")
    rows = read_file(write_rows(rows, "ads", tmp_path / "a.csv"), monitor.layout, monitor.timezone)
    verdicts = judge(rows, "ads", **QUICK).xs(day(0), level="time")
    renamed = {"raised": "budget_raised", "cut": "budget_cut"}
    assert verdicts["reason"].to_dict() == dict.fromkeys(moves, "overspend") | renamed
    assert verdicts.loc["cut", "summary"].endswith("its budget changed by −90% on 2026-03-14")
