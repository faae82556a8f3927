"""Declares the kind spec of weight mats, with the titles of its reasons and quantities."""

from mihari.core.text import Phrase
from mihari.kinds.mats import faults, reduction, returns, signals, wording
from mihari.kinds.spec import KindSpec, Quantity, Reason

REASONS = {
    "excess": Reason(
        Phrase("Excess use", "使用量の過多"),
        Phrase("for waste, a leak or theft", "廃棄、漏れ、盗難"),
        critical=True,
    ),
    "under": Reason(
        Phrase("Low use", "使用量の減少"),
        Phrase("whether another box is in use", "別の在庫を使っていないか"),
        theme="slow",
    ),
    "no_use": Reason(
        Phrase("No use", "使用なし"),
        Phrase("whether another box is in use", "別の在庫を使っていないか"),
        theme="slow",
    ),
    "theft": Reason(Phrase("Stock may have been stolen", "盗難の疑い")),
    "rush": Reason(Phrase("A rush on the stock", "需要の急増")),
    "leak": Reason(Phrase("Stock may be leaking", "漏れや抜き取りの疑い")),
    "slowdown": Reason(Phrase("Use has slowed", "使用ペースの鈍化")),
    "fade": Reason(Phrase("Use is fading", "使用量の緩やかな減少")),
    "stall": Reason(Phrase("Use has stalled", "使用の停滞")),
    "days_without_use": Reason(Phrase("Unused for too long", "長期間の未使用")),
    "offline": Reason(
        Phrase("Mat offline", "マットの通信途絶"),
        Phrase("its battery and connection", "電池、通信状態"),
        critical=True,
    ),
    "removed": Reason(
        Phrase("Stock taken off the mat", "マットからの持ち出し"),
        Phrase("that the box was put back", "容器の戻し忘れ"),
    ),
    "empty": Reason(Phrase("Out of stock", "在庫切れ")),
    "zeroed": Reason(
        Phrase("Scale zeroed under load", "載せたままのゼロ点設定"),
        Phrase("its zero, with the box off", "容器を降ろした状態でのゼロ点"),
    ),
}
QUANTITIES = {
    "use": Quantity(Phrase("Use", "使用量"), "g"),
    "weight": Quantity(Phrase("Weight", "重量"), "g"),
}

SPEC = KindSpec(
    reduce=reduction.reduce,
    first_day_needed=reduction.first_day_needed,
    measure=reduction.measure,
    signal_specs=(signals.USE,),
    signals=signals.signals,
    # A mat looks for its nearest peers among these, and has only one signal to work out.
    reference_size=2000,
    faults=faults.FAULTS,
    conditions=signals.conditions,
    overtaken=returns.boxes_put_back,
    closure_signal="use",
    totals=signals.TOTALS,
    windowed=signals.windowed,
    stake=lambda signal, found: found[signal].amount - found[signal].expected,
    shown=signals.shown,
    explain=wording.explain,
    written=wording.written,
    past_limit=wording.past_limit,
    idle_stake=wording.idle_stake,
    stake_rate=wording.stake_rate,
    written_stake=wording.written_stake,
    several=Phrase("{n} mats", "マット{n}台"),
    reasons=REASONS,
    limit_reasons={"use": ("under", "excess")},
    quantities=QUANTITIES,
    causes=wording.CAUSES,
)
