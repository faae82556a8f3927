"""The detector families. Each is one task group of a monitor's DAG."""

FAMILIES: tuple[str, ...] = ("statistical", "forecast", "ewm")
