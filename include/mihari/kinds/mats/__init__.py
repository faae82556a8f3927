"""Monitors weight mats: daily use, judged for excess, under-use and no use."""

from mihari.config.kinds import Layout

LAYOUT = Layout(
    kind="mats",
    time="measured_at",
    series="mat_id",
    lone_series="mat",
    numbers=("weight_g",),
    quantities=("use", "weight"),
    keys=("mats", "intraday", "currency"),
    pretrained=True,
)
