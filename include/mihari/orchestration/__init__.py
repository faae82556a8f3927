"""The DAG builder and Airflow's connections."""
