"""Declares the kind spec of ad campaigns, with the titles of its reasons and quantities."""

from mihari.core.text import Phrase, money
from mihari.kinds.ads import breakdown, diagnosis, faults, lag, signals, totals, wording
from mihari.kinds.ads.budget_changes import as_budget_change
from mihari.kinds.spec import CostlyMove, KindSpec, Quantity, Reason

# A load that is cut short can look just like a fall.
_DELIVERY = Phrase(
    "approvals, billing and budgets, and that the day is fully loaded",
    "審査状況、支払い、予算、データの取り込み状況",
)
REASONS = {
    "tracking_break": Reason(
        Phrase("Conversion tracking may be broken", "コンバージョン計測の停止の疑い"),
        Phrase("the tag and the checkout", "計測タグ、購入フロー"),
        critical=True,
        theme="conversions",
    ),
    "conversion_drop": Reason(
        Phrase("Conversions fell", "コンバージョンの減少"),
        Phrase("the landing page and stock", "ランディングページ、在庫"),
        theme="conversions",
    ),
    "roas_drop": Reason(
        Phrase("Revenue fell", "売上の減少"),
        Phrase("the value that the tag sends, and prices", "タグが送る金額、販売価格"),
        follows="conversions",
    ),
    "value_lost": Reason(Phrase("Revenue is no longer reported", "売上の計測停止")),
    "order_value_drop": Reason(Phrase("Orders are smaller", "注文単価の低下")),
    "new_spend": Reason(
        Phrase("New spend", "新たな費用の発生"),
        Phrase("that it was meant to start", "意図した配信開始か"),
        theme="spend",
    ),
    "conversion_surge": Reason(
        Phrase("Conversions surged", "コンバージョンの急増"),
        Phrase("whether the tag fires twice", "計測タグの二重発火"),
        good_news=True,
    ),
    "cpa_high": Reason(
        Phrase("CPA is high", "CPAの高騰"),
        Phrase("the landing page and stock", "ランディングページ、在庫"),
        theme="conversions",
    ),
    "cpc_spike": Reason(
        Phrase("CPC spiked", "CPCの高騰"),
        Phrase("bids and rivals", "入札単価、競合"),
        theme="spend",
    ),
    "cpc_drop": Reason(
        Phrase("CPC fell", "CPCの下落"), Phrase("the targeting", "ターゲティング"), good_news=True
    ),
    "ctr_drop": Reason(
        Phrase("CTR fell", "CTRの低下"), Phrase("the creative", "クリエイティブ"), theme="delivery"
    ),
    "click_flood": Reason(
        Phrase("Flood of clicks", "クリックの異常な増加"),
        Phrase("for bots and stray taps", "ボット、誤タップ"),
        theme="spend",
    ),
    "delivery_drop": Reason(
        Phrase("Delivery fell", "配信量の減少"),
        _DELIVERY,
        theme="delivery",
    ),
    "traffic_surge": Reason(
        Phrase("Traffic surged", "配信量の急増"),
        Phrase("the targeting", "ターゲティング"),
        good_news=True,
    ),
    "budget_squeeze": Reason(
        Phrase("Dearer clicks are using up the budget", "CPCの上昇による予算の圧迫"),
        Phrase("bids and rivals", "入札単価、競合"),
        theme="spend",
    ),
    "junk_placements": Reason(
        Phrase("Ads may be on poor placements", "質の低い配信面への露出の疑い"),
        Phrase("networks and placements", "配信ネットワーク、配信面"),
        theme="spend",
    ),
    "double_counting": Reason(
        Phrase("Conversions may be counted twice", "コンバージョンの重複計測の疑い")
    ),
    "cost_creep": Reason(Phrase("CPC is creeping up", "CPCの緩やかな上昇")),
    "overspend": Reason(
        Phrase("Overspend", "費用の超過"),
        Phrase("budgets and match types", "予算、マッチタイプ"),
        critical=True,
        theme="spend",
    ),
    "budget_raised": Reason(
        Phrase("Budget raised", "予算の増額"),
        Phrase("that the new budget was meant", "意図した予算変更か"),
        theme="spend",
    ),
    "budget_cut": Reason(
        Phrase("Budget cut", "予算の減額"),
        Phrase("that the new budget was meant", "意図した予算変更か"),
        theme="delivery",
    ),
    "stopped": Reason(
        Phrase("Delivery stopped", "配信の停止"),
        _DELIVERY,
        critical=True,
        theme="delivery",
    ),
}
QUANTITIES = {
    "impressions": Quantity(Phrase("Impressions", "表示回数")),
    "clicks": Quantity(Phrase("Clicks", "クリック数")),
    "cost": Quantity(Phrase("Cost", "費用")),
    "conversions": Quantity(Phrase("Conversions", "コンバージョン数")),
    "ctr": Quantity(Phrase("CTR", "CTR"), "%", ("clicks", "impressions")),
    "cpc": Quantity(Phrase("CPC", "CPC"), ratio=("cost", "clicks")),
    "cpa": Quantity(
        Phrase("CPA", "CPA"), ratio=("cost", "conversions"), inverse=True, counted_in="conversions"
    ),
    "conversion_rate": Quantity(
        Phrase("Conversion rate", "コンバージョン率"),
        "%",
        ("conversions", "clicks"),
        counted_in="conversions",
    ),
    "conversion_value": Quantity(Phrase("Revenue", "売上")),
    "roas": Quantity(
        Phrase("ROAS", "ROAS"), ratio=("conversion_value", "cost"), counted_in="conversions"
    ),
    "order_value": Quantity(
        Phrase("Order value", "注文単価"),
        ratio=("conversion_value", "conversions"),
        counted_in="conversions",
    ),
}

# Causes come before their effects: a jump in spend also raises CPA, and that lowers ROAS.
COSTLY_MOVES = (
    CostlyMove("cost", 1, "overspend", factor=2.5, total_factor=1.75, longest=3),
    CostlyMove("cost", -1, "delivery_drop", factor=6, total_factor=2.5, longest=3),
    CostlyMove("cpa", -1, "cpa_high", factor=2, total_factor=1.75, longest=7),
    CostlyMove("roas", -1, "roas_drop", factor=4, total_factor=2.5, longest=7),
)

SPEC = KindSpec(
    measure=signals.measure,
    settling_days=lag.MATURE_DAYS,
    # Platforms take back a few invalid clicks for weeks.
    restatement_tolerance=0.005,
    has_conversion_lag=True,
    late_columns=tuple(signals.ARRIVED),
    money_columns=("cost", "conversion_value"),
    adds_rows=lambda monitor: True,
    signal_specs=signals.SPECS,
    signals=signals.signals,
    faults=faults.FAULTS,
    conditions=signals.conditions,
    optional_specs=signals.REVENUE_SPECS,
    optional_signals=signals.revenue_signals,
    optional_faults=faults.REVENUE_FAULTS,
    totals=totals.TOTALS,
    breakdown=breakdown.BREAKDOWN,
    spend="cost",
    costly_moves=COSTLY_MOVES,
    limit_reasons=diagnosis.LIMIT_REASONS,
    least_value=signals.least_value,
    windowed=signals.windowed,
    figures=signals.figures,
    stake=wording.stake,
    quantity=signals.quantity,
    shown=signals.shown,
    explain=lambda departures, subject, reason: as_budget_change(
        wording.explain(departures, subject, reason), departures, subject
    ),
    written=wording.written,
    past_limit=wording.past_limit,
    written_stake=lambda stake, monitor: money(stake, monitor.currency, monitor.language),
    several=Phrase("{n} campaigns", "{n}件のキャンペーン"),
    reasons=REASONS,
    quantities=QUANTITIES,
    headline=("cost", "clicks", "conversions", "cpa", "conversion_value", "roas"),
    causes=wording.CAUSES,
)
