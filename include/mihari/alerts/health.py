"""Put trouble in the source into words: one message for each cause."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import pairwise
from typing import Literal

import numpy as np

from mihari.alerts.message import Message, one_line
from mihari.baseline.batches import stable_hash
from mihari.baseline.holds import Cause, Hold
from mihari.config.monitor import Monitor
from mihari.core.days import EPOCH, DayRange
from mihari.core.panel import Panel
from mihari.core.text import Phrase
from mihari.kinds.spec import kind_of
from mihari.sources.names import NUL_SIGN

_NAMED = 10
# Causes that strike one series at a time. Another series with the same cause is news.
_OWN_CAUSES = (Cause.currency, Cause.bad_rows, Cause.clock)

_HEADLINE = Phrase("data held back for {days}", "データを保留しました（{days}）")
_SET_ASIDE = Phrase("rows set aside", "行を除外しました")
_RENAMED = Phrase("names with a NUL character", "NUL 文字を含む名前")
_SPAN = Phrase("{first} to {last}", "{first}〜{last}")
_MORE = Phrase("{names} and {n} more", "{names} ほか{n}件")
_AFFECTED = Phrase("{series}: {names}.", "対象は{series}：{names}。")
_THE_REST = Phrase(
    "The rest is judged as usual, and this will be once the data is mended.",
    "ほかは通常どおり判定します。データが直れば、保留分も判定します。",
)
_CAUSES = {
    Cause.null_column: Phrase(
        "There are no values in {columns}, so the signals that need them are not judged. Either "
        "the column was renamed or not loaded, or all of it really fell to zero.",
        "{columns} に値がないため、これを使う指標は判定していません。"
        "列名の変更や取り込み漏れか、実際にゼロになったかのどちらかです。",
    ),
    Cause.currency: Phrase(
        "The currency is not that of earlier days, so cost and revenue are not judged. Convert "
        "them, or make the currency part of the series in source.columns.",
        "通貨が以前と異なるため、費用と売上は判定していません。"
        "換算するか、source.columns で通貨を系列に含めてください。",
    ),
    Cause.bad_rows: Phrase(
        "Some rows have a cell that cannot be read, so they were set aside. 'mihari check' shows "
        "the first.",
        "読み取れないセルのある行を除外しました。最初の行は「mihari check」で確認できます。",
    ),
    Cause.clock: Phrase(
        "Two stretches of readings lie over each other, as when a clock goes back, so use is not "
        "measured. Check the clock, and that no two mats share an id.",
        "時計が戻ったときのように計測値が重なっているため、使用量を測っていません。"
        "時計と、ID の重複を確認してください。",
    ),
    Cause.incomplete: Phrase(
        "Many series are short of their usual spend together. Either the load is "
        "incomplete, or delivery fell across the account: check both.",
        "多くの系列で、費用が一斉に少なくなっています。"
        "取り込みが未完了か、アカウント全体で配信が減っています。両方を確認してください。",
    ),
    Cause.extra_rows: Phrase(
        "There are about twice the usual rows, and far more spend. Either the day was loaded "
        "twice, or spend really rose: check both.",
        "行数が通常の約2倍で、費用も大きく増えています。"
        "二重に取り込まれたか、実際に費用が増えています。両方を確認してください。",
    ),
    Cause.copies: Phrase(
        "Every row has a copy, so it seems to have been loaded twice. Delete the copies.",
        "すべての行に重複があり、二重に取り込まれたようです。重複を削除してください。",
    ),
    Cause.absent: Phrase(
        "Many series have no rows. Either they are not loaded or they stopped: check both.",
        "多くの系列に行がありません。未取り込みか、停止しています。両方を確認してください。",
    ),
}
_UNPLACED = Phrase(
    "Rows without a valid time or series were set aside ({n}), and the rest is judged. "
    "The first: {fault}",
    "日時か系列が正しくない行（{n}行）を除外し、ほかを判定しました。最初の行：{fault}",
)
_DOUBLED = Phrase("history loaded twice", "履歴が二重に取り込まれました")
_DOUBLED_NOTE = Phrase(
    "Earlier days now have twice the rows and twice the figures that they had. Delete the copies. "
    "Until then, baselines are doubled too, and a day that is loaded once looks like a fall.",
    "過去の日の行数と数値が、以前の2倍になっています。重複を削除してください。"
    "それまでは予測値が2倍になり、1回だけ取り込まれた日は減少したように見えます。",
)
_NUL = Phrase(
    "A NUL character cannot be stored, so it is written as {sign} in these names: {names}.",
    "NUL 文字は保存できないため、次の名前では {sign} と表記します：{names}。",
)


@dataclass(frozen=True)
class Trouble:
    """A message about the source. Troubles of one `day` and `subjects` are told once."""

    day: date
    subjects: tuple[str, ...]
    headline: str
    notes: tuple[str, ...]
    topic: Literal["bad_data", "late"] = "bad_data"

    def message(self, monitor: Monitor) -> Message:
        return Message(monitor.name, monitor.language, self.headline, self.notes)


def describe_holds(
    monitor: Monitor,
    panel: Panel,
    holds: list[Hold],
    days: DayRange,
    lost_columns: Mapping[str, date],
) -> Iterator[Trouble]:
    """Describe what is held back on `days`, as their mornings would. `panel` has every series.

    A cause that lasts is told again every `alerts.repeat_days`.
    """
    dates = panel.periods.dates
    held = {day for hold in holds for day in dates[hold.cells.any(axis=0)] if day in days}
    for day in sorted(held):
        yield from _describe_day(monitor, panel, holds, day, lost_columns)


def _describe_day(
    monitor: Monitor, panel: Panel, holds: list[Hold], day: date, lost_columns: Mapping[str, date]
) -> Iterator[Trouble]:
    dates = panel.periods.dates
    judged = dates == day
    repeat = monitor.alerts.repeat_days
    for cause in Cause:
        own = [hold for hold in holds if hold.cause is cause and hold.cells[:, judged].any()]
        if not own:
            continue
        cells = np.any([hold.cells for hold in own], axis=0) & (dates <= day)
        held_days = sorted(set(dates[cells.any(axis=0)]))
        began = _start_of_last_run(held_days, repeat if cause in _OWN_CAUSES else 1)
        if cause is Cause.null_column and lost_columns:
            began = max(lost_columns.values())
            if day < began:
                continue
        series = panel.series[cells[:, dates >= began].any(axis=1)]
        columns = ", ".join(repr(name) for hold in own for name in hold.columns)
        which = [f"{stable_hash(repr(list(series))):x}" if cause in _OWN_CAUSES else ""]
        if cause is Cause.null_column:
            which = sorted({name for hold in own for name in hold.columns})
        several = kind_of(monitor.kind).several.say(monitor.language, n=len(series))
        names = list_names(monitor, series)
        yield Trouble(
            day=began + timedelta((day - began).days // repeat * repeat),
            subjects=tuple(f"{cause.code} {one}".strip() for one in which),
            headline=_HEADLINE.say(monitor.language, days=_span(monitor, began, day)),
            notes=(
                _CAUSES[cause].say(monitor.language, columns=columns),
                _AFFECTED.say(monitor.language, series=several, names=names)
                if series[1:].size
                else f"{names}.",
                _THE_REST.say(monitor.language),
            ),
            topic="late" if cause in (Cause.absent, Cause.incomplete) else "bad_data",
        )


def without_repeats(troubles: Iterable[Trouble]) -> list[Trouble]:
    """Keep the last wording of each trouble, which covers the most days."""
    return list({(one.day, one.subjects): one for one in troubles}.values())


def describe_unplaced(monitor: Monitor, counts: Counter[str], fault: str) -> Iterator[Trouble]:
    """Describe the rows that belong to no day. A series' are told again at ten times as many."""
    if counts:
        note = _UNPLACED.say(monitor.language, n=counts.total(), fault=one_line(fault, 400))
        names = list_names(monitor, [key for key, _ in counts.most_common() if key])
        yield Trouble(
            day=EPOCH,
            subjects=tuple(f"unplaced {len(str(n))} {key[:200]}" for key, n in counts.items()),
            headline=_SET_ASIDE.say(monitor.language),
            notes=(note, f"{names}.") if names else (note,),
        )


def describe_doubled_history(monitor: Monitor, day: date) -> Trouble:
    """Describe a second load of every day, which the run for `day` has noticed."""
    note = _DOUBLED_NOTE.say(monitor.language)
    return Trouble(day, ("doubled history",), _DOUBLED.say(monitor.language), (note,))


def describe_mended_names(monitor: Monitor, series: Iterable[str]) -> Iterator[Trouble]:
    """Describe the series whose names could not be kept as they are. Each is told once."""
    if mended := [key for key in series if NUL_SIGN in key]:
        yield Trouble(
            day=EPOCH,
            subjects=tuple(f"nul {key[:200]}" for key in mended),
            headline=_RENAMED.say(monitor.language),
            notes=(_NUL.say(monitor.language, sign=NUL_SIGN, names=list_names(monitor, mended)),),
        )


def list_names(monitor: Monitor, series: Iterable[str]) -> str:
    """Name the first few series, and count the others."""
    keys = list(series)
    names = ", ".join(one_line(monitor.name_of(key), 60) for key in keys[:_NAMED])
    more = len(keys) - _NAMED
    return _MORE.say(monitor.language, names=names, n=more) if more > 0 else names


def _start_of_last_run(days: list[date], longest_step: int) -> date:
    starts = (b for a, b in pairwise(days) if (b - a).days > longest_step)
    return max(starts, default=days[0])


def _span(monitor: Monitor, first: date, last: date) -> str:
    return str(last) if first == last else _SPAN.say(monitor.language, first=first, last=last)
