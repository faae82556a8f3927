"""Monitors ad campaigns: volumes, and ratios judged as counts given their exposure."""

from mihari.config.kinds import Layout

LAYOUT = Layout(
    kind="ads",
    time="date",
    series="campaign",
    series_id="campaign_id",
    numbers=("impressions", "clicks", "cost", "conversions", "conversion_value"),
    numbers_optional=("impressions", "conversions", "conversion_value"),
    quantities=(
        "impressions",
        "clicks",
        "cost",
        "conversions",
        "ctr",
        "cpc",
        "conversion_rate",
        "cpa",
        "conversion_value",
        "roas",
        "order_value",
    ),
    dated=True,
    lone_series="account",
    lone_with_other_columns=True,
    context=("currency", "daily_budget"),
    keys=("currency", "group_by", "budgets", "budgets_from", "dimensions", "lookup_seconds"),
    pretrained=True,
    pretrained_suffices=True,
)
