"""The pipeline's steps. Airflow tasks and commands call the same functions."""
