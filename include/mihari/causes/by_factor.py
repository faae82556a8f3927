"""Explain a finding by its factors, and a total's also by its series."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from mihari.causes.factors import FIGURES, factor_parts, series_parts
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
        sentences.append(wording.factors(finding, whole, factors))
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
    figures = {name: members[name].to_numpy(float) for name in FIGURES}
    sums = {name: values.sum() for name, values in figures.items() if name != "due"}
    if not all(total > 0 for total in sums.values()):
        return
    parts = series_parts(figures)
    if rate == whole.quantity:
        # From amounts to the ratio, which volume does not move.
        to_ratio = 1 / sums["exposure"]
        if described.inverse:
            to_ratio *= (
                -sums["exposure"] / sums["amount"] * sums["expected_exposure"] / sums["expected"]
            )
        parts = {split: to_ratio * parts[split] for split in ("mix", "rate")}
    keys = members["series"].tolist()
    sizes = np.abs(list(parts.values())).sum(axis=0)
    ranked = sorted(range(len(keys)), key=lambda at: (-sizes[at], keys[at]))
    splits: list[Split] = [split for split in SERIES_SPLITS if split in parts]
    for at in ranked[:_NAMED_SERIES]:
        own = {name: values[at] for name, values in figures.items()}
        for split in splits:
            part = Part(split, keys[at], names.get(keys[at], keys[at]), effect=parts[split][at])
            if split == "rate":
                seen, usual = (_rate(own[x], own["exposure"], rate) for x in ("amount", "due"))
                yield part._replace(quantity=rate, observed=seen, expected=usual)
            else:
                usual = own["expected_exposure"]
                yield part._replace(quantity=exposure, observed=own["exposure"], expected=usual)
    if others := ranked[_NAMED_SERIES:]:
        yield from (Part(split, effect=parts[split][others].sum()) for split in splits)
    yield Part("remainder", effect=(whole.effect or 0) - np.sum(list(parts.values())))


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
