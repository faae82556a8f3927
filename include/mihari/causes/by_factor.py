"""Explain a finding by its factors, and a total's also by its series."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from mihari.causes.factors import factor_parts, series_parts
from mihari.causes.parts import SERIES_SPLITS, Diagnosis, Part, Split
from mihari.causes.wording import Wording
from mihari.kinds.spec import BreakdownSpec, Product, find_quantity

_NAMED_SERIES = 8
# A factor matters from this share of all parts, and mix from this share of a ratio's change.
_MATTERS = 0.2
_PARTLY = 1 / 3
_MOSTLY = 2 / 3


def explain_by_factor(
    finding: Any,
    product: Product,
    members: pd.DataFrame | None,
    names: Mapping[str, str],
    wording: Wording,
) -> Diagnosis:
    """Split a verdict's product. `members` are the series of a total, and `names` name them."""
    change = product.observed - product.expected
    quantity = product.quantity
    whole = Part("whole", quantity, None, quantity, product.observed, product.expected, change)
    factors = [
        Part("factor", one.name, None, one.name, one.observed, one.expected, part)
        for one, part in zip(product.factors, factor_parts(product), strict=True)
    ]
    breakdown = wording.breakdown
    by_series = [] if members is None else list(_by_series(whole, members, names, breakdown))
    gross = sum(abs(one.effect or 0) for one in factors)
    mattering = {one.name for one in factors if abs(one.effect or 0) > _MATTERS * gross}
    sentences = []
    # A signal such as CPC is itself a factor, and some titles name one.
    if finding.signal == quantity and mattering - {breakdown.implied.get(finding.reason)}:
        sentences.append(wording.factors(whole, factors))
    for ratio in (whole, *factors):
        drives = ratio.name in (*mattering, quantity) and (ratio.effect or 0) * change > 0
        if drives and ratio.name == breakdown.rates[quantity]:
            sentences += _mix_sentence(ratio, by_series, wording)
    return Diagnosis(wording.full_stop.join(sentences) or None, None, (whole, *factors, *by_series))


def _by_series(
    whole: Part, members: pd.DataFrame, names: Mapping[str, str], breakdown: BreakdownSpec
) -> Iterator[Part]:
    """Yield the parts of the series that moved a total most, of all others, and the remainder."""
    rate = breakdown.rates[str(whole.quantity)]
    described = find_quantity(rate)
    _, exposure = described.amount_and_exposure
    sums = members.sum(numeric_only=True)
    if not (sums[["amount", "expected", "exposure", "expected_exposure"]] > 0).all():
        return
    members = members.set_index("series")
    parts = series_parts(members)
    if rate == whole.quantity:
        # From amounts to the ratio, which volume does not move.
        parts = parts.drop(columns="volume") / sums["exposure"]
        if described.inverse:
            parts *= (
                -sums["exposure"] / sums["amount"] * sums["expected_exposure"] / sums["expected"]
            )
    sizes = parts.abs().sum(axis=1).sort_index().sort_values(ascending=False, kind="stable")
    named = sizes.index[:_NAMED_SERIES]
    splits: list[Split] = [split for split in SERIES_SPLITS if split in parts]
    for series in named:
        own: Any = members.loc[series]
        effects: Any = parts.loc[series]
        for split in splits:
            part = Part(split, series, names.get(series, series), effect=effects[split])
            if split == "rate":
                observed, expected = (_rate(own[x], own.exposure, rate) for x in ("amount", "due"))
                yield part._replace(quantity=rate, observed=observed, expected=expected)
            else:
                usual = own.expected_exposure
                yield part._replace(quantity=exposure, observed=own.exposure, expected=usual)
    if len(others := parts.drop(index=named)):
        yield from (Part(split, effect=others[split].sum()) for split in splits)
    yield Part("remainder", effect=(whole.effect or 0) - parts.to_numpy().sum())


def _rate(amount: float, exposure: float, name: str) -> float | None:
    top, bottom = (exposure, amount) if find_quantity(name).inverse else (amount, exposure)
    return top / bottom if bottom > 0 else None


def _mix_sentence(ratio: Part, parts: list[Part], wording: Wording) -> list[str]:
    """Say that a total's ratio moved with the mix, if the series' parts show that it did."""
    mix, own, remainder = (
        sum(one.effect or 0 for one in parts if one.split == split)
        for split in ("mix", "rate", "remainder")
    )
    if abs(remainder) >= abs(mix + own) / 2 or (mix + own) * (ratio.effect or 0) <= 0:
        return []
    if (share := mix / (mix + own)) < _PARTLY:
        return []
    named = (one for one in parts if one.split == "mix" and one.name)
    main = max(named, key=lambda one: (one.effect or 0) * mix)
    return [wording.mix(str(ratio.name), main, mostly=share >= _MOSTLY)]
