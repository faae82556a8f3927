"""Shows broken monitor files among Airflow's DAG import errors. The other monitors keep running."""

from pathlib import Path

from mihari.orchestration.loader import report_broken_monitors

report_broken_monitors(Path(__file__).parents[1] / "include" / "monitors")
