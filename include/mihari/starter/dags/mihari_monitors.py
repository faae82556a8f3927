"""One Airflow DAG, `<monitor>_daily`, for each YAML file in include/monitors."""

from pathlib import Path

from mihari.orchestration.loader import build_dags

for dag in build_dags(Path(__file__).parents[1] / "include" / "monitors"):
    globals()[dag.dag_id] = dag
