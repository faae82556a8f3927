"""Lay out what explains a finding as small tables: of segments, of factors and of series."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from mihari.alerts.phrases import say
from mihari.causes.parts import SERIES_SPLITS, Part
from mihari.causes.wording import Wording
from mihari.config.monitor import Monitor
from mihari.core.text import Phrase
from mihari.store.causes import read_diagnosis

PHRASES = {
    "heading": Phrase("Causes", "原因"),
    "factor": Phrase("Factor", "要素"),
    "segment": Phrase("Segment", "セグメント"),
    "series": Phrase("Campaign", "キャンペーン"),
    "segment caption": Phrase("{quantity} by segment", "セグメント別の{quantity}"),
    "factor caption": Phrase("{quantity} by factor", "要素別の{quantity}"),
    "series caption": Phrase(
        "Change in {quantity} by campaign", "キャンペーン別の{quantity}の変化"
    ),
    "expected": Phrase("Usual", "通常"),
    "observed": Phrase("Observed", "実績"),
    "effect": Phrase("Effect", "影響"),
    "volume": Phrase("Volume", "量"),
    "mix": Phrase("Mix", "構成比"),
    "rate": Phrase("Own {rate}", "自身の{rate}"),
    "rest": Phrase("All others", "その他"),
    "sum": Phrase("In all", "合計"),
    "series note": Phrase(
        "Mix is the effect of dearer or cheaper campaigns taking a larger share. A further "
        "{remainder} comes from the total having a baseline of its own.",
        "構成比は、効率の異なるキャンペーンの比重が変わった影響です。"
        "このほか{remainder}は、合計が独自の基準値を持つことによる差です。",
    ),
    "unclear": Phrase(
        "No segment stands out, and there is too little to say that the change is even.",
        "目立つセグメントはありませんが、偏りがないと言えるだけのデータもありません。",
    ),
    "unavailable": Phrase(
        "The segments could not be looked up. The log of the task 'explain' says why.",
        "セグメントを参照できませんでした。理由はタスク explain のログにあります。",
    ),
}


class Row(NamedTuple):
    label: str
    cells: Sequence[str]
    # The series that it links to.
    series: str | None = None


class Table(NamedTuple):
    caption: str
    head: Sequence[str]
    rows: Sequence[Row]
    total: Row | None = None
    note: str = ""


class CausesCard(NamedTuple):
    heading: str
    since: str
    sentences: Sequence[str]
    tables: Sequence[Table]
    notes: Sequence[str]


def causes_card(
    connection: Connection, monitor: Monitor, series: str, time: str
) -> CausesCard | None:
    """Read and lay out what explains a verdict. None if nothing does."""
    found = read_diagnosis(connection, monitor.name, series, time)
    if not found.parts:
        return None
    layout = _Layout(Wording(monitor), found.parts)
    said = {"where": found.segment, "why": found.why}
    return CausesCard(
        heading=layout.say("heading"),
        since=found.since or time,
        sentences=[
            say(monitor.language, phrase, text=text) for phrase, text in said.items() if text
        ],
        tables=[*layout.segments(), *layout.factors(), *layout.series()],
        notes=[layout.say(one.split) for one in layout.select("unclear", "unavailable")],
    )


class _Layout(NamedTuple):
    wording: Wording
    parts: Sequence[Part]

    def segments(self) -> Iterator[Table]:
        if parts := self.select("segment", "rest"):
            labels = [one.label or self.say("rest") for one in parts]
            yield self._table("segment", parts[0].quantity, labels, parts)

    def factors(self) -> Iterator[Table]:
        for whole in self.select("whole"):
            parts = [*self.select("factor"), whole]
            labels = [self.wording.title(one.name) for one in parts]
            table = self._table("factor", whole.quantity, labels, parts)
            yield table._replace(rows=table.rows[:-1], total=table.rows[-1])

    def series(self) -> Iterator[Table]:
        for remainder in self.select("remainder"):
            [whole] = self.select("whole")
            parts = self.select(*SERIES_SPLITS)
            splits = list(dict.fromkeys(one.split for one in parts))
            sums = [sum(one.effect or 0 for one in self.select(split)) for split in splits]
            *cells, further = self.wording.effects(
                [*(one.effect for one in parts), *sums, remainder.effect], whole.quantity
            )
            *lines, every = (
                cells[at : at + len(splits)] for at in range(0, len(cells), len(splits))
            )
            rate = self.wording.title(self.wording.breakdown.rates[str(whole.quantity)])
            yield Table(
                caption=self.say("series caption", quantity=self.wording.noun(whole.quantity)),
                head=[self.say(name, rate=rate) for name in ("series", *splits)],
                rows=[
                    Row(one.label or self.say("rest"), line, one.name)
                    for one, line in zip(self.select(splits[0]), lines, strict=True)
                ],
                total=Row(self.say("sum"), every),
                note=self.say("series note", remainder=further),
            )

    def select(self, *splits: str) -> list[Part]:
        return [one for one in self.parts if one.split in splits]

    def say(self, phrase: str, **values: object) -> str:
        return PHRASES[phrase].say(self.wording.monitor.language, **values)

    def _table(
        self, by: str, quantity: str | None, labels: Sequence[str], parts: Sequence[Part]
    ) -> Table:
        effects = self.wording.effects([one.effect for one in parts], quantity)
        figure = self.wording.figure
        rows = [
            Row(
                label,
                [figure(one.expected, one.quantity), figure(one.observed, one.quantity), text],
            )
            for label, one, text in zip(labels, parts, effects, strict=True)
        ]
        caption = self.say(f"{by} caption", quantity=self.wording.title(quantity))
        return Table(caption, list(map(self.say, (by, "expected", "observed", "effect"))), rows)
