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
    "largest": ("hit hardest: {name}, {stake}", "最大の影響：{name}、{stake}"),
    "since": ("since {time}", "{time} から"),
    "ended": ("back to normal on {time}", "{time} に正常化"),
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
    "overspend": ("Overspend", "費用の超過"),
    "stopped": ("Delivery stopped", "配信の停止"),
    "excess": ("Excess use", "使用量の過多"),
    "under": ("Low use", "使用量の減少"),
    "no_use": ("No use", "使用なし"),
    "days_without_use": ("Unused for too long", "長期間の未使用"),
    "offline": ("Mat offline", "マットの通信途絶"),
    "removed": ("Stock taken off the mat", "マットからの持ち出し"),
    "high": ("Unusually high", "通常より高い値"),
    "low": ("Unusually low", "通常より低い値"),
    "": ("Unusual", "異常"),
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


def signal_name(signal: str, language: Language) -> str:
    return _looked_up(_SIGNALS, signal, language)


def _looked_up(words: dict[str, tuple[str, str]], code: str, language: Language) -> str:
    return words[code][language == "ja"] if code in words else code.replace("_", " ").capitalize()
