"""The page inside Airflow: see what was found, judge it, and teach the monitor."""
