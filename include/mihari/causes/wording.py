"""Put factors, mix and segments into words."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from mihari.causes.parts import Part
from mihari.causes.segments import Localisation
from mihari.config.monitor import Monitor
from mihari.core.text import Phrase, over, percent_change, roughly
from mihari.kinds.spec import BreakdownSpec, find_quantity, kind_of

PHRASES = {
    "comma": Phrase(", ", "、"),
    "semicolon": Phrase("; ", "。"),
    "full stop": Phrase(". ", "。"),
    "and": Phrase("{first} and {last}", "{first}、{last}"),
    "move": Phrase("{name} {usual} → {seen}", "{name} {usual} → {seen}"),
    "part": Phrase("{move} ({change})", "{move}（{change}）"),
    "named part": Phrase("{move} ({name} {change})", "{move}（{name} {change}）"),
    "ratio": Phrase("{move}, from {parts}", "{move}。内訳は{parts}"),
    "spanned": Phrase("{move}{span}", "{span}{move}"),
    "mostly": Phrase(
        "{rate} moved mostly with the mix: {shift}", "{rate}の変化は主に構成比によるもの（{shift}）"
    ),
    "partly": Phrase(
        "{rate} moved partly with the mix: {shift}",
        "{rate}の変化の一部は構成比によるもの（{shift}）",
    ),
    "rose": Phrase("{exposure} rose in {name}", "{name}の{exposure}が増加"),
    "fell": Phrase("{exposure} fell in {name}", "{name}の{exposure}が減少"),
    "even": Phrase("Spread evenly across {names}", "{names}による偏りなし"),
    "within": Phrase("{inner} in {outer}", "{outer}の{inner}"),
    "of series": Phrase("{segment} ({series})", "{segment}（{series}）"),
    "valued": Phrase("{dimension} {value}", "{dimension} {value}"),
    "no value": Phrase("no {dimension}", "{dimension}なし"),
    "located": Phrase("{segment}{span}: {figures}", "{segment}は{span}{figures}"),
    "rest normal": Phrase("the rest is normal", "その他は通常どおり"),
    "rest": Phrase("the rest: {figures}", "その他は{figures}"),
    "rest by": Phrase("the rest changed by {percent}", "その他は{percent}"),
}
# From the narrowest to the widest, which is the order of "Mobile in Kitchen".
_DIMENSIONS = {
    "hour": Phrase("hour", "時間帯"),
    "age": Phrase("age", "年齢"),
    "gender": Phrase("gender", "性別"),
    "device": Phrase("device", "デバイス"),
    "placement": Phrase("placement", "配置"),
    "network": Phrase("network", "ネットワーク"),
    "platform": Phrase("platform", "プラットフォーム"),
    "region": Phrase("region", "地域"),
    "country": Phrase("country", "国"),
    "keyword": Phrase("keyword", "キーワード"),
    "ad": Phrase("ad", "広告"),
    "ad_group": Phrase("ad group", "広告グループ"),
    "series": Phrase("campaign", "キャンペーン"),
}
# The values of these mean little by themselves.
_NEED_THEIR_TITLE = ("hour", "age", "gender", "keyword", "ad")
_LONGEST_VALUE = 60


@dataclass(frozen=True)
class Wording:
    monitor: Monitor

    @property
    def breakdown(self) -> BreakdownSpec:
        found = kind_of(self.monitor.kind).breakdown
        assert found is not None
        return found

    @property
    def full_stop(self) -> str:
        return self._say("full stop")

    def factors(self, finding: Any, whole: Part, factors: Sequence[Part]) -> str:
        """Say how each factor moved and what that did to the whole, the largest part first."""
        ranked = sorted(factors, key=lambda one: -abs(one.effect or 0))
        effects = self.effects([one.effect for one in ranked], whole.quantity)
        is_ratio = find_quantity(str(whole.quantity)).ratio
        # With no currency sign and no ratio before it, an effect would read as its factor's change.
        part = "part" if self.monitor.currency or is_ratio else "named part"
        parts = self._say("comma").join(
            self._say(part, move=self._move(one), name=self.noun(whole.quantity), change=effect)
            for one, effect in zip(ranked, effects, strict=True)
        )
        # A finding's own sentence has the figures of an amount, but not those of a ratio.
        span = self._span(finding)
        if is_ratio:
            move = self._say("spanned", move=self._move(whole), span=span)
            return self._say("ratio", move=move, parts=parts)
        return self._say("spanned", move=parts, span=span)

    def mix(self, rate: str, main: Part, mostly: bool) -> str:
        """Say that a ratio moved with the mix of series, and name the one that shifted it most."""
        shift = self._say(
            "rose" if (main.observed or 0) > (main.expected or 0) else "fell",
            exposure=self.noun(main.quantity),
            name=_shortened(str(main.label)),
        )
        return self._say("mostly" if mostly else "partly", rate=self.title(rate), shift=shift)

    def even(self, dimensions: Sequence[str]) -> str:
        *others, last = map(self._dimension, dimensions)
        first = self._say("comma").join(others)
        return self._say("even", names=self._say("and", first=first, last=last) if first else last)

    def segment(self, segment: Mapping[str, str], names: Mapping[str, str]) -> str:
        """Name a segment, as in "Mobile in Kitchen". `names` has those of the series."""
        order = {name: at for at, name in enumerate(_DIMENSIONS)}
        finer = sorted(segment.keys() - {"series"}, key=lambda name: (order.get(name, -1), name))
        words = [self._value(name, segment[name]) for name in finer]
        while words[1:]:
            words[:2] = [self._say("within", inner=words[0], outer=words[1])]
        if "series" not in segment:
            return words[0]
        series = _shortened(names.get(segment["series"], segment["series"]))
        return self._say("of series", segment=words[0], series=series) if words else series

    def located(self, finding: Any, found: Localisation, labels: Sequence[str]) -> str:
        """Say what each of a verdict's segments had and was due, and how the rest did."""
        span = self._span(finding)
        *figures, rest = (
            self.breakdown.shortfall(
                finding.signal, one.amount, one.expected, one.exposure, self.monitor
            )
            for one in (*found.causes, found.rest)
        )
        clauses = [
            self._say("located", segment=label, span=span, figures=own)
            for label, own in zip(labels, figures, strict=True)
        ]
        if found.rest_is_normal:
            clauses.append(self._say("rest normal"))
        elif percent := percent_change(found.rest.amount, found.rest.expected):
            clauses.append(self._say("rest by", percent=percent))
        else:
            clauses.append(self._say("rest", figures=rest))
        return self._say("semicolon").join(clauses)

    def title(self, quantity: str | None) -> str:
        return find_quantity(str(quantity)).title.say(self.monitor.language)

    def figure(self, value: float | None, quantity: str | None) -> str:
        """Write a figure to three significant digits, with its unit."""
        if value is None:
            return "–"
        rounded = float(f"{value:.3g}") if abs(value) < 100 else round(value)
        return kind_of(self.monitor.kind).written(str(quantity), rounded, self.monitor, "")

    def effects(self, effects: Sequence[float | None], quantity: str | None) -> list[str]:
        """Write effects with their signs, all rounded to the third digit of the largest."""
        values = [effect or 0.0 for effect in effects]
        decimals = 2 - math.floor(math.log10(max(map(abs, values)) or 1))
        rounded = (round(value, min(decimals, 2)) for value in values)
        return [("+" * (x > 0) + "−" * (x < 0)) + self.figure(abs(x), quantity) for x in rounded]

    def _span(self, finding: Any) -> str:
        """Write the days of a rule's evidence, as its sentence may be about the last alone."""
        if finding.reason in kind_of(self.monitor.kind).reasons:
            return ""
        days = (date.fromisoformat(finding.time) - date.fromisoformat(finding.since)).days + 1
        return over(days, self.monitor.language)

    def _move(self, part: Part) -> str:
        is_share = find_quantity(str(part.quantity)).unit == "%"
        # The parts have to add up to the difference between a whole's two figures.
        expected = part.expected if part.split == "whole" else roughly(part.expected or 0)
        usual = self.figure(expected, part.quantity)
        seen = self.figure(
            roughly(part.observed or 0) if is_share else part.observed, part.quantity
        )
        return self._say("move", name=self.noun(part.quantity), usual=usual, seen=seen)

    def noun(self, quantity: str | None) -> str:
        """Name a quantity within a sentence."""
        title = self.title(quantity)
        return title if title.isupper() else title.lower()

    def _dimension(self, name: str) -> str:
        return _DIMENSIONS.get(name, Phrase("{name}", "{name}")).say(
            self.monitor.language, name=name
        )

    def _value(self, name: str, value: str) -> str:
        dimension = self._dimension(name)
        if not value:
            return self._say("no value", dimension=dimension)
        speaks = name in _DIMENSIONS and name not in _NEED_THEIR_TITLE and not value.isdigit()
        value = _shortened(value)
        return value if speaks else self._say("valued", dimension=dimension, value=value)

    def _say(self, phrase: str, **values: object) -> str:
        return PHRASES[phrase].say(self.monitor.language, **values)


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_VALUE else f"{text[: _LONGEST_VALUE - 1]}…"
