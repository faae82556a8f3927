import csv
from datetime import date

import numpy as np
import pandas as pd
import pytest

from mihari.core.spreadsheet import write_csv


@pytest.mark.parametrize("dtype", [object, str, "category"])
def test_only_cells_that_would_run_are_changed(tmp_path, dtype):
    risky = ["=1+1", " @SUM(A1)", "-2+3", "\tx"]
    plain = ["a=b", "-5", "a\r=1+1", "夏", None]
    frame = pd.DataFrame({"series": pd.Series(risky + plain, dtype=dtype), "day": date(2026, 3, 9)})
    before = frame.copy()
    write_csv(frame, tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(newline="", encoding="utf-8") as text:
        cells = [row["series"] for row in csv.DictReader(text)]
    assert [cell.replace("\n", "\r") for cell in cells] == [
        *(f"'{cell}" for cell in risky),
        *(cell or "" for cell in plain),
    ]
    assert frame.equals(before)


def test_numbers_have_fifteen_digits_and_an_unknown_one_is_blank(tmp_path):
    numbers = [0.1 + 0.2, 3.0, None, 1e-7, 3.0]
    frame = pd.DataFrame({"a": numbers, "b": pd.array(numbers, "Float64")}, index=[4, 4, 2, 1, 0])
    write_csv(frame, tmp_path / "out.csv")
    lines = (tmp_path / "out.csv").read_text().splitlines()
    assert lines == ["a,b", "0.3,0.3", "3,3", ",", "1e-07,1e-07", "3,3"]


@pytest.mark.parametrize("digits", [1, 3, 9, 14])
def test_a_number_of_any_size_is_written_as_it_was_typed(tmp_path, digits):
    random = np.random.default_rng(digits)
    sizes = random.choice([-1, 1], 5000) * 10 ** random.uniform(-12, 18, 5000)
    numbers = [float(f"{size:.{digits}g}") for size in sizes]
    write_csv(pd.DataFrame({"a": numbers}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().split()[1:] == [f"{x:.15g}" for x in numbers]


def test_any_text_is_read_back_as_the_same_cells(tmp_path):
    random = np.random.default_rng(0)
    cells = [["x" + "".join(random.choice(list('a,"\n 夏'), 4)) for _ in "ab"] for _ in range(300)]
    write_csv(pd.DataFrame(cells, columns=["a,b", '"c"']), tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(newline="", encoding="utf-8") as text:
        assert list(csv.reader(text)) == [["a,b", '"c"'], *cells]


def test_a_row_whose_only_cell_is_unknown_is_still_a_row(tmp_path):
    write_csv(pd.DataFrame({"a": [1.0, None]}), tmp_path / "out.csv")
    assert len(pd.read_csv(tmp_path / "out.csv")) == 2
