"""Sum up some days of a monitor or a group, in words that can go to a client as they are.

It holds nothing of other groups, no link that needs a login, and no word of the pipeline.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date

from mihari.alerts.message import Item, Listing, Message, one_line
from mihari.alerts.pacing_words import pacing_listings
from mihari.alerts.phrases import say, title
from mihari.alerts.stock_words import stock_listings
from mihari.config.monitor import Monitor
from mihari.config.planning import WeeklySummary
from mihari.core.days import DayRange
from mihari.core.groups import belongs_to, is_total
from mihari.core.text import Phrase
from mihari.incidents.incident import Incident
from mihari.kinds.spec import kind_of, series_name
from mihari.planning.pacing import Pace
from mihari.planning.plans import STATUSES
from mihari.planning.stock import SUMMARISED, Cover
from mihari.reports.incident_words import stake_words
from mihari.reports.period_totals import PeriodTotals, add_up
from mihari.reports.plan_panels import plan_panel, totals_panel
from mihari.reports.render import render_page
from mihari.store.plans import PlanTable
from mihari.store.results import Results, read_day_counts
from mihari.store.summaries import CostedIncident, incidents_within

_PHRASES = {
    "headline": Phrase("summary for {days}", "サマリー（{days}）"),
    "subtitle": Phrase("Summary for {days}", "サマリー（{days}）"),
    "totals": Phrase("Totals", "実績"),
    "compared": Phrase("Totals, against {days}", "実績（{days} との比較）"),
    "change": Phrase("{change} from {before}", "{before}から{change}"),
    "was": Phrase("was {before}", "前期間は{before}"),
    "missing": Phrase(
        "There are no results for {days}. The totals, and what they are compared with, leave "
        "out {n:day}.",
        "{days} の結果がないため、実績と比較対象から{n}日分を除いています。",
    ),
    "partial": Phrase(
        "Not known for {days}, and so given and compared without {n:day}: {figures}.",
        "{figures}は {days} の値が不明なため、実績と比較対象から{n}日分を除いています。",
    ),
    "unmeasured": Phrase(
        "Use leaves out {now:day} on which a mat could not be measured, against {before} in the "
        "period before.",
        "使用量は、マットを計測できなかった延べ{now}日分を含みません（前期間は{before}日分）。",
    ),
    "lag": Phrase(
        "Conversions are reported late, so those of the last days may still rise.",
        "コンバージョンは遅れて計上されるため、直近の数値は今後増えることがあります。",
    ),
    "incidents": Phrase("{n:incident}", "インシデント {n}件"),
    "costing": Phrase("{what}, with about {amount} at stake", "{what}（影響は合計で約{amount}）"),
    "none": Phrase("Incidents", "インシデント"),
    "nothing found": Phrase("None was found.", "ありませんでした。"),
    "recovered": Phrase("back to normal on {day}", "{day} に正常化"),
    "new_level": Phrase("settled at a new level", "新しい水準に定着"),
    "open": Phrase("ongoing since {day}", "{day} から継続中"),
    "stock": Phrase("Stock", "在庫"),
    "pacing": Phrase("Budgets", "予算"),
    "in stock": Phrase("Nothing needs ordering.", "発注が必要なものはありません。"),
    "as of": Phrase("{what}, as of {day}", "{what}（{day} 時点）"),
    "separator": Phrase("; ", "、"),
}
_NAMED_DAYS = 5
_ECHOED_SHARE = 2 / 3
# Most conversions arrive within so many days.
_GROWING_DAYS = 7


@dataclass(frozen=True)
class Summary:
    # In the summary's language.
    monitor: Monitor
    title: str
    # The key of the total that it is about.
    total: str
    totals: PeriodTotals
    incidents: list[CostedIncident]
    # As of the last day that has any. Of the covers, those that need attention.
    paces: list[Pace]
    covers: list[Cover]
    has_stock: bool
    # Whether conversions are still arriving for its last days.
    is_growing: bool

    def message(self) -> Message:
        """Write it for Slack and email."""
        figures = tuple(
            Item(one_line(one.title, 120), one.written, self._comparison(one.change, one.before))
            for one in self.totals.figures
        )
        listings = (Listing(self._totals_heading, figures), self._incidents, *self._plan())
        return Message(
            monitor=self.title,
            language=self.monitor.language,
            headline=self._say("headline", days=self._span(self.totals.days)),
            notes=tuple(self._notes()),
            listings=tuple(one for one in listings if one.items),
            in_full=True,
        )

    def page(self) -> str:
        """Write it as one HTML file, which loads nothing from anywhere."""
        rows = self.paces or self.covers
        plan = self._say(str(self.monitor.plan)) if self.monitor.plan else ""
        return render_page(
            "summary.html",
            title=self.title,
            language=self.monitor.language,
            subtitle=self._say("subtitle", days=self._span(self.totals.days)),
            notes=list(self._notes()),
            totals_heading=self._totals_heading,
            totals=totals_panel(self.totals, self.monitor),
            listings=[self._incidents, *([] if rows else self._plan())],
            plan_heading=self._say("as of", what=plan, day=rows[0].day) if rows else "",
            plan=plan_panel(rows, self.monitor),
        )

    @property
    def _totals_heading(self) -> str:
        compared = any(one.before for one in self.totals.figures)
        days = self._span(self.totals.days_before)
        return self._say("compared" if compared else "totals", days=days)

    @property
    def _incidents(self) -> Listing:
        if not self.incidents:
            return Listing(self._say("none"), (Item("", self._say("nothing found")),))
        heading = self._say("incidents", n=len(self.incidents))
        if amount := stake_words(self._stake_in_all(), self.monitor):
            heading = self._say("costing", what=heading, amount=amount)
        return Listing(heading, tuple(map(self._incident, self.incidents)))

    def _incident(self, costed: CostedIncident) -> Item:
        incident = costed.incident
        language = self.monitor.language
        last = self.totals.days.last
        text = [title(incident.reason, self.monitor)]
        if not self._is_good_news(costed) and (amount := stake_words(costed.stake, self.monitor)):
            text.append(say(language, "stake", amount=amount))
        when = [self._span(DayRange(incident.first_day, min(incident.last_day, last)))]
        if incident.ended_day is None or incident.ended_day > last:
            when = [self._say("open", day=incident.first_day)]
        elif incident.ending in ("recovered", "new_level"):
            when.append(self._say(str(incident.ending), day=incident.ended_day))
        of_total = is_total(incident.series)
        name = series_name(self.monitor, incident.series) if of_total else incident.name
        comma = say(language, "comma")
        return Item(one_line(name, 120), comma.join(text), self._say("separator").join(when))

    def _stake_in_all(self) -> float:
        """Add up the stakes. A total holds its series, so the larger of the two sums counts."""
        losses = [one for one in self.incidents if not self._is_good_news(one)]
        own = sum(one.stake for one in losses if one.incident.series == self.total)
        return max(own, sum(one.stake for one in losses if not is_total(one.incident.series)))

    def _is_good_news(self, costed: CostedIncident) -> bool:
        reason = kind_of(self.monitor.kind).reasons.get(costed.incident.reason or "")
        return bool(reason and reason.good_news)

    def _plan(self) -> list[Listing]:
        if self.has_stock and not self.covers:
            return [Listing(self._say("stock"), (Item("", self._say("in stock")),))]
        return pacing_listings(self.paces, self.monitor) + stock_listings(self.covers, self.monitor)

    def _notes(self) -> Iterator[str]:
        if missing := self.totals.missing_days:
            yield self._say("missing", days=self._days(missing), n=len(missing))
        partial = self.totals.partial_figures
        for days in dict.fromkeys(one.missing_days for one in partial):
            titles = (one.title for one in partial if one.missing_days == days)
            figures = say(self.monitor.language, "comma").join(titles)
            yield self._say("partial", figures=figures, days=self._days(days), n=len(days))
        now, before = self.totals.unmeasured
        if now != before:
            yield self._say("unmeasured", now=now, before=before)
        if self.is_growing:
            yield self._say("lag")

    def _days(self, days: Sequence[date]) -> str:
        language = self.monitor.language
        named = say(language, "comma").join(map(str, days[:_NAMED_DAYS]))
        more = len(days[_NAMED_DAYS:])
        return say(language, "others", names=named, n=more) if more else named

    def _comparison(self, change: str, before: str) -> str:
        return before and self._say("change" if change else "was", change=change, before=before)

    def _span(self, days: DayRange) -> str:
        if len(days) == 1:
            return str(days.first)
        return say(self.monitor.language, "span", first=days.first, last=days.last)

    def _say(self, phrase: str, **values: object) -> str:
        return _PHRASES[phrase].say(self.monitor.language, **values)


def summarise(results: Results, monitor: Monitor, wanted: WeeklySummary, days: DayRange) -> Summary:
    """Read the figures, incidents and plan of some days, for a summary's group."""
    monitor = monitor.model_copy(update={"language": wanted.language or monitor.language})
    kind = kind_of(monitor.kind)
    total = wanted.total
    with results.database.reading() as connection:
        totals = add_up(connection, monitor, total, days)
        judged = max(read_day_counts(connection, monitor.name), default=days.last)
        pacing = PlanTable(connection, monitor.name, Pace)
        stock = PlanTable(connection, monitor.name, Cover)
        paced = pacing.latest_day(days) if monitor.plan == "pacing" else None
        weighed = stock.latest_day(days)
        paces = pacing.on(paced, STATUSES[Pace], total) if paced else []
        covers = stock.on(weighed, SUMMARISED, total) if weighed else []
    late = any(one.quantity in kind.late_columns for one in totals.figures)
    return Summary(
        monitor=monitor,
        title=one_line(wanted.title or next(iter(wanted.group.values()), monitor.name), 80),
        total=total,
        totals=totals,
        incidents=_without_echoes(incidents_within(results, monitor.name, total, days), monitor),
        paces=[_in_language(one, monitor) for one in paces],
        covers=covers,
        has_stock=weighed is not None and weighed not in totals.missing_days,
        is_growing=late and (judged - days.last).days < _GROWING_DAYS,
    )


def _without_echoes(found: list[CostedIncident], monitor: Monitor) -> list[CostedIncident]:
    """Leave out a total's incident if those of its series at that time hold most of its stake."""
    theme = kind_of(monitor.kind).theme

    def is_echo(total: Incident, stake: float) -> bool:
        behind = [
            own
            for one, own in found
            if not is_total(one.series) and belongs_to(one.groups, total.series)
            if theme(one.reason) == theme(total.reason)
            if one.first_day <= total.last_day and total.first_day <= one.last_day
        ]
        return bool(behind) and sum(behind) >= _ECHOED_SHARE * stake

    return [one for one in found if not (is_total(one.incident.series) and is_echo(*one))]


def _in_language(pace: Pace, monitor: Monitor) -> Pace:
    return pace._replace(name=series_name(monitor, pace.series)) if is_total(pace.series) else pace
