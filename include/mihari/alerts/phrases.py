"""Every word of a message that does not come from a verdict, in English and Japanese."""

from dataclasses import replace

from mihari.config.monitor import Monitor
from mihari.core.text import Language, roughly
from mihari.incidents.incident import Incident
from mihari.incidents.returns import Return
from mihari.kinds.spec import find_quantity, find_signal, kind_of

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
    "several": ("{series} at once", "{series}で同時に発生"),
    "stake": ("about {amount} at stake", "影響は約{amount}"),
    "driver": ("{name} (about {amount})", "{name}（約{amount}）"),
    "why": ("Why: {text}", "要因: {text}"),
    "where": ("Where: {text}", "発生箇所: {text}"),
    "part where": ("{line}. {text}", "{line}。{text}"),
    "behind": ("Most at stake: {names}", "影響が大きいのは {names}"),
    "also behind": ("Also {names}", "ほかに {names}"),
    "changed": ("{n:,} changed", "変化 {n:,}件"),
    "changed title": ("Changed: {title}", "変化：{title}"),
    "was": ("{title} (was: {before})", "{title}（これまで：{before}）"),
    "then": ("{first}, then {title}", "{first}、その後に{title}"),
    "returned": ("{n:,} back towards an earlier level", "以前の水準へ回帰 {n:,}件"),
    "returned heading": ("Back towards an earlier level", "以前の水準へ回帰"),
    "returned level": (
        "{signal} is now about {after}; it was {before} before {time}",
        "{signal}は約{after}（{time}より前は約{before}）",
    ),
    "daily returned level": (
        "{signal} is now about {after} a day; it was {before} before {time}",
        "1日あたりの{signal}は約{after}（{time}より前は約{before}）",
    ),
    "new_level": ("{n:,} at a new level", "新しい水準に定着 {n:,}件"),
    "new_level heading": (
        "Not back to normal, but at a new level",
        "元には戻らず、新しい水準に定着",
    ),
    "level": (
        "{signal} is now about {after}; it was {before}",
        "{signal}は約{before}から約{after}に",
    ),
    "daily level": (
        "{signal} is now about {after} a day; it was {before}",
        "1日あたりの{signal}は約{before}から約{after}に",
    ),
    "threshold": ("{n:,} under a raised threshold", "しきい値の変更で終了 {n:,}件"),
    "threshold heading": (
        "Not back to normal, but under the raised threshold",
        "元には戻っていませんが、引き上げたしきい値を下回りました",
    ),
    "rule met": ("{span}, within the rule on {time}", "{span} に発生、{time} にルールの範囲内"),
    "in all": ("about {amount} at stake in all", "影響は合計で約{amount}"),
    "check": ("Check {what}", "確認先：{what}"),
    "since": ("since {time}", "{time} から"),
    "ended": ("back to normal on {time}", "{time} に正常化"),
    "resolved span": ("{span}, back to normal on {time}", "{span} に発生、{time} に正常化"),
    "again": ("{n:,} more time{s}", "ほかに{n:,}回"),
    "incident": ("Incident {n}", "インシデント {n}"),
    "listed heading": ("Also unusual, but less certain", "そのほかの兆候（確度は低め）"),
    "resolved heading": ("Resolved", "解消"),
    "withdrawn heading": ("Withdrawn: judged again, no alert", "取り下げ（再判定で異常なし）"),
    "corrected heading": ("Corrected: judged again", "訂正（再判定の結果）"),
    "corrected span": ("now {span}, not {before}", "{before} を {span} に訂正"),
    "failure heading": ("Failed tasks", "失敗したタスク"),
    "more": ("… and {n:,} more", "… ほか{n:,}件"),
    "chart": (
        "{signal} (black) against what was expected (blue).",
        "{signal}の実績（黒）と想定（青）。",
    ),
    "amount chart": (
        "{signal} (black) against what was expected for the {given} (blue).",
        "{signal}の実績（黒）と、{given}に見合う想定（青）。",
    ),
    "limit chart": (
        "{signal} (black) against the rule's limit (thick blue).",
        "{signal}の実績（黒）とルールの基準値（青の太線）。",
    ),
    "shaded key": (" This finding is shaded red.", "赤い網掛けは今回の検知の期間。"),
    "ongoing key": (" A ring marks a move that goes on.", "白抜きの丸は継続中の変動。"),
    "g": ("{signal} in grams", "{signal}（g）"),
    "run": ("Open the run in Airflow", "Airflow で実行を開く"),
    "see log": ("see the task's log", "タスクのログを確認してください"),
    "data_missing note": (
        "No series reported on {days}, so nothing was judged. "
        "Check the job that loads the source. The next run judges what has come by then.",
        "{days} はどの系列にもデータがなく、判定していません。"
        "データを取り込むジョブを確認してください。届いた分は次回の実行で判定します。",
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
    "given_up": ("{n:,} old incident{s} not announced", "未通知の過去インシデント {n:,}件"),
    "given_up note": (
        "Catching up found {n:,} incident{s} from {days}, too long ago to announce. "
        "See the page, or 'mihari incidents list {monitor} --all'.",
        "さかのぼって判定した結果、{days} に{n:,}件のインシデントがありましたが、古いため個別には"
        "通知しません。画面か「mihari incidents list {monitor} --all」で確認してください。",
    ),
    "undelivered": ("a message was not delivered", "届かなかった通知があります"),
    "undelivered note": (
        "The mail server did not take this message for {recipient}, and it is not tried again: "
        "{title}. Check the address and its mailbox.",
        "次の通知は {recipient} 宛てにメールサーバーが受け付けなかったため、再送しません：{title}。"
        "アドレスとメールボックスを確認してください。",
    ),
    "delayed": ("{n:,} notices about the pipeline", "パイプラインの通知 {n:,}件"),
    "delayed heading": ("Not all could be sent at the time", "当時送信できなかったものを含みます"),
    "labels_away": ("labels not read", "ラベルを読み込めません"),
    "labels_away note": (
        "The day was judged with the labels that were last read from the table.",
        "テーブルから最後に読み込めたラベルを使って判定しました。",
    ),
    "late note": (
        "Until the results are in, a fault may go unreported.",
        "結果がそろうまでは、通知がなくても正常とは限りません。",
    ),
    "unusual": ("Unusual", "異常"),
    "command note": (
        "Results and alerts may be missing. Mend the cause, and repeat 'mihari run {monitor}'.",
        "結果や通知が欠けている可能性があります。原因を取り除き、"
        "「mihari run {monitor}」をもう一度実行してください。",
    ),
    "rule": ("Rule broken: {name}", "ルールに該当：{name}"),
    "above": ("{name} above your limit", "{name}が上限を超過"),
    "below": ("{name} below your limit", "{name}が下限未満"),
}


# The others are their code, with spaces.
_DETECTORS = {
    "z_score": "z-score",
    "one_class_svm": "one-class SVM",
    "ewm_hotelling": "EWM Hotelling",
    **{name: name.upper() for name in ("iqr", "knn", "lof", "pca", "rbm", "alocc")},
    **{name: name.title() for name in ("hotelling", "mahalanobis")},
}


def say(language: Language, phrase: str, **values: object) -> str:
    """Fill in a phrase in the given language.

    >>> say("en", "opened", n=1), say("en", "opened", n=2), say("ja", "opened", n=2)
    ('1 finding', '2 findings', '検知 2件')
    """
    plural = "" if values.get("n") == 1 else "s"
    return _PHRASES[phrase][language == "ja"].format(s=plural, **values)


def title(reason: str | None, monitor: Monitor) -> str:
    """Name the likely fault, for any reason code."""
    code = reason or ""
    language = monitor.language
    rule = next((rule for rule in monitor.rules if rule.reason == code), None)
    if rule and rule.name:
        return say(language, "rule", name=code.replace("_", " "))
    if rule and rule.signal:
        side = "below" if rule.above is None else "above"
        return say(language, side, name=signal_name(rule.signal, language))
    if known := kind_of(monitor.kind).reasons.get(code):
        return known.title.say(language)
    return code.replace("_", " ").capitalize() or say(language, "unusual")


def advice(reason: str | None, monitor: Monitor) -> str:
    """Say where to look first, or nothing if the reason has no advice."""
    kind = kind_of(monitor.kind)
    for rule in monitor.rules:
        if rule.reason == reason and rule.signal in kind.limit_reasons:
            reason = kind.limit_reasons[rule.signal][rule.above is not None]
            break
    known = kind.reasons.get(reason or "")
    if not known or not known.advice:
        return ""
    return say(monitor.language, "check", what=known.advice.say(monitor.language))


def new_level(incident: Incident, monitor: Monitor, language: Language) -> str:
    """Give the figures before and after, for an incident that ended at a new level."""
    return _levels("level", incident, monitor, language)


def earlier_level(found: Return, monitor: Monitor) -> str:
    """Give the figure of a series that has left a new level, and the one from before that."""
    incident = replace(found.settled, level_after=found.figure)
    return _levels("returned level", incident, monitor, monitor.language)


def _levels(phrase: str, incident: Incident, monitor: Monitor, language: Language) -> str:
    signal = str(incident.level_signal)
    before, after = (
        kind_of(monitor.kind).written(signal, roughly(level or 0), monitor, incident.series)
        for level in (incident.level_before, incident.level_after)
    )
    spec = find_signal(signal)
    daily = spec and spec.is_count and not find_quantity(signal).ratio
    name = signal_name(signal, language)
    phrase = f"daily {phrase}" if daily else phrase
    return say(language, phrase, signal=name, before=before, after=after, time=incident.since[:10])


def detector_name(code: str) -> str:
    return _DETECTORS.get(code, code.replace("_", " "))


def signal_name(signal: str, language: Language) -> str:
    return find_quantity(signal).title.say(language)
