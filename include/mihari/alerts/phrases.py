"""Every word of a message that does not come from a verdict, in English and Japanese."""

from mihari.config.monitor import Language, Monitor

_PHRASES = {
    "opened": ("{n:,} finding{s}", "検知 {n:,}件"),
    "worsened": ("{n:,} worsened", "悪化 {n:,}件"),
    "reminder": ("{n:,} still open", "継続中 {n:,}件"),
    "resolved": ("{n:,} resolved", "解消 {n:,}件"),
    "withdrawn": ("{n:,} withdrawn", "取り下げ {n:,}件"),
    "corrected": ("{n:,} corrected", "訂正 {n:,}件"),
    "data_missing": ("data missing", "データなし"),
    "missing_family": ("incomplete check", "一部の検査が未実施"),
    "failure": ("run failed", "実行に失敗"),
    "late": ("results are late", "結果が遅れています"),
    "headline": ("{what} for {days}", "{what}（{days}）"),
    "comma": (", ", "、"),
    "span": ("{first} to {last}", "{first}〜{last}"),
    "worsened title": ("Worse: {title}", "悪化：{title}"),
    "reminder title": ("Still open: {title}", "継続中：{title}"),
    "critical": ("Critical", "重大"),
    "warning": ("Warning", "注意"),
    "others": ("{names} and {n:,} more", "{names} ほか{n:,}件"),
    "largest": ("Hit hardest is {name}: {summary}", "最も影響が大きいのは {name}：{summary}"),
    "in all": ("about {amount} at stake in all", "影響は合計で約{amount}"),
    "check": ("Check {what}", "確認先：{what}"),
    "since": ("since {time}", "{time} から"),
    "ended": ("back to normal on {time}", "{time} に正常化"),
    "resolved span": ("{span}, back to normal on {time}", "{span} に発生、{time} に正常化"),
    "again": ("{n:,} more time{s}", "ほかに{n:,}回"),
    "detectors": ("seen by {names}", "検出器：{names}"),
    "incident": ("Incident {n}", "インシデント {n}"),
    "listed heading": ("Also unusual, but less certain", "そのほかの兆候（確度は低め）"),
    "resolved heading": ("Resolved", "解消"),
    "withdrawn heading": ("Withdrawn: judged again, no alert", "取り下げ（再判定で異常なし）"),
    "corrected heading": ("Corrected: judged again", "訂正（再判定の結果）"),
    "corrected span": ("now {span}, not {before}", "{before} を {span} に訂正"),
    "failure heading": ("Failed tasks", "失敗したタスク"),
    "more": ("… and {n:,} more", "… ほか{n:,}件"),
    "chart": (
        "{signal}, against the expected range (shaded)",
        "{signal}の推移（色付きの帯は想定範囲）",
    ),
    "grams": ("{signal} in grams", "{signal}（g）"),
    "run": ("Open the run in Airflow", "Airflow で実行を開く"),
    "see log": ("see the task's log", "タスクのログを確認してください"),
    "data_missing note": (
        "No series reported on {days}, so nothing was judged. "
        "Check the job that loads the source, then run the day again.",
        "{days} はどの系列にもデータがなく、判定していません。"
        "データを取り込むジョブを確認してから、その日を再実行してください。",
    ),
    "missing_family note": (
        "Judged without these detector families, which failed: {names}. "
        "Some faults may have been missed.",
        "次の検出器ファミリーは失敗したため、判定に使っていません：{names}。"
        "異常を見逃している可能性があります。",
    ),
    "failure note": (
        "Results and alerts may be missing. Open this run of {dag} in Airflow, "
        "mend the cause, and clear the failed tasks with those downstream.",
        "結果や通知が欠けている可能性があります。Airflow で {dag} の実行を開いて原因を取り除き、"
        "失敗したタスクを下流のタスクとともにクリアしてください。",
    ),
    "late note": (
        "Until the results are in, a fault may go unreported.",
        "結果がそろうまでは、通知がなくても正常とは限りません。",
    ),
    "rule": ("Rule broken: {name}", "ルールに該当：{name}"),
    "above": ("{name} above your limit", "{name}が上限を超過"),
    "below": ("{name} below your limit", "{name}が下限未満"),
}

_TITLES = {
    "tracking_break": ("Conversion tracking may be broken", "コンバージョン計測の停止の疑い"),
    "conversion_drop": ("Conversions fell", "コンバージョンの減少"),
    "conversion_surge": ("Conversions surged", "コンバージョンの急増"),
    "cpa_high": ("CPA is high", "CPAの高騰"),
    "cpc_spike": ("CPC spiked", "CPCの高騰"),
    "cpc_drop": ("CPC fell", "CPCの下落"),
    "ctr_drop": ("CTR fell", "CTRの低下"),
    "click_flood": ("Flood of clicks", "クリックの異常な増加"),
    "delivery_drop": ("Delivery fell", "配信量の減少"),
    "traffic_surge": ("Traffic surged", "配信量の急増"),
    "budget_squeeze": ("Dearer clicks are using up the budget", "CPCの上昇による予算の圧迫"),
    "junk_placements": ("Ads may be on poor placements", "質の低い配信面への露出の疑い"),
    "double_counting": ("Conversions may be counted twice", "コンバージョンの重複計測の疑い"),
    "cost_creep": ("CPC is creeping up", "CPCの緩やかな上昇"),
    "overspend": ("Overspend", "費用の超過"),
    "stopped": ("Delivery stopped", "配信の停止"),
    "excess": ("Excess use", "使用量の過多"),
    "under": ("Low use", "使用量の減少"),
    "no_use": ("No use", "使用なし"),
    "theft": ("Stock may have been stolen", "盗難の疑い"),
    "rush": ("A rush on the stock", "需要の急増"),
    "leak": ("Stock may be leaking", "漏れや抜き取りの疑い"),
    "slowdown": ("Use has slowed", "使用ペースの鈍化"),
    "fade": ("Use is fading", "使用量の緩やかな減少"),
    "stall": ("Use has stalled", "使用の停滞"),
    "days_without_use": ("Unused for too long", "長期間の未使用"),
    "offline": ("Mat offline", "マットの通信途絶"),
    "removed": ("Stock taken off the mat", "マットからの持ち出し"),
    "high": ("Unusually high", "通常より高い値"),
    "low": ("Unusually low", "通常より低い値"),
    "spike": ("A brief spike or dip", "一時的な急変"),
    "shift": ("A shift in level", "水準の変化"),
    "drift": ("A steady drift", "緩やかな変化"),
    "dropout": ("Dropped to zero", "ゼロへの低下"),
    "": ("Unusual", "異常"),
}

_CHECKS = {
    "tracking_break": ("the tag and the checkout", "計測タグ、購入フロー"),
    "conversion_drop cpa_high": ("the landing page and stock", "ランディングページ、在庫"),
    "conversion_surge": ("whether the tag fires twice", "計測タグの二重発火"),
    "overspend": ("budgets and match types", "予算、マッチタイプ"),
    "cpc_spike budget_squeeze": ("bids and rivals", "入札単価、競合"),
    "click_flood": ("for bots and stray taps", "ボット、誤タップ"),
    "junk_placements": ("networks and placements", "配信ネットワーク、配信面"),
    "traffic_surge cpc_drop": ("the targeting", "ターゲティング"),
    "delivery_drop stopped": ("approvals, billing and budgets", "審査状況、支払い、予算"),
    "ctr_drop": ("the creative", "クリエイティブ"),
    "excess": ("for waste, a leak or theft", "廃棄、漏れ、盗難"),
    "under no_use": ("whether another box is in use", "別の在庫を使っていないか"),
    "offline": ("its battery and connection", "電池、通信状態"),
    "removed": ("that the box was put back", "容器の戻し忘れ"),
}

# The others are their code, with spaces.
_DETECTORS = {
    "z_score": "z-score",
    "one_class_svm": "one-class SVM",
    "ewm_hotelling": "EWM Hotelling",
    **{name: name.upper() for name in ("iqr", "knn", "lof", "pca", "rbm", "alocc")},
    **{name: name.title() for name in ("hotelling", "mahalanobis")},
}

_SIGNALS = {
    "impressions": ("Impressions", "表示回数"),
    "clicks": ("Clicks", "クリック数"),
    "cost": ("Cost", "費用"),
    "conversions": ("Conversions", "コンバージョン数"),
    "ctr": ("CTR", "CTR"),
    "cpc": ("CPC", "CPC"),
    "cpa": ("CPA", "CPA"),
    "conversion_rate": ("Conversion rate", "コンバージョン率"),
    "use": ("Use", "使用量"),
    "weight": ("Weight", "重量"),
    "value": ("Value", "値"),
}


def say(language: Language, phrase: str, **values: object) -> str:
    """
    >>> say("en", "opened", n=1), say("en", "opened", n=2), say("ja", "opened", n=2)
    ('1 finding', '2 findings', '検知 2件')
    """
    plural = "" if values.get("n") == 1 else "s"
    return _PHRASES[phrase][language == "ja"].format(s=plural, **values)


def title(reason: str | None, monitor: Monitor) -> str:
    """The likely fault, for any reason code."""
    code, language = reason or "", monitor.language
    rule = next((rule for rule in monitor.rules if rule.reason == code), None)
    if rule and rule.name:
        return say(language, "rule", name=code.replace("_", " "))
    if rule and rule.signal:
        side = "below" if rule.above is None else "above"
        return say(language, side, name=signal_name(rule.signal, language))
    return _looked_up(_TITLES, code, language)


def advice(reason: str | None, language: Language) -> str:
    """Where to look first.

    >>> advice("cpa_high", "en"), advice("high", "en")
    ('Check the landing page and stock', '')
    """
    found = (what for reasons, what in _CHECKS.items() if reason in reasons.split())
    return next((say(language, "check", what=what[language == "ja"]) for what in found), "")


def detector_name(code: str) -> str:
    return _DETECTORS.get(code, code.replace("_", " "))


def signal_name(signal: str, language: Language) -> str:
    return _looked_up(_SIGNALS, signal, language)


def _looked_up(words: dict[str, tuple[str, str]], code: str, language: Language) -> str:
    return words[code][language == "ja"] if code in words else code.replace("_", " ").capitalize()
