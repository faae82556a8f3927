"""The charts of an evaluation. No user's text is drawn, so any font does."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from markupsafe import Markup
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mihari.evaluation.comparison import Performance
from mihari.reports.drawing import COLOURS
from mihari.reports.figures import inline_svg, new_axes

# As the classes of the same names in page.css's legend.
_LINES: dict[str, dict[str, Any]] = {
    "observed": {"color": COLOURS["ink"], "linewidth": 1.3},
    "expected": {"color": COLOURS["expected"], "linewidth": 1.8},
    "trend": {"color": COLOURS["trend"], "linewidth": 1.3, "dashes": (4, 2)},
    "behind": {"color": COLOURS["quiet"], "linewidth": 0.8, "alpha": 0.4},
}
_WIDE = (5.4, 3.0)
_SMALL = (1.9, 1.9)


def roc_chart(one: Performance, behind: Sequence[Performance], small: bool = False) -> Markup:
    axes = _axes("False flag rate", "Recall", _SMALL if small else _WIDE)
    for curve, style in [*((other, "behind") for other in behind), (one, "expected")]:
        sweep = curve.sweep
        axes.plot([0, *sweep.false_rate], [0, *sweep.recall], clip_on=False, **_LINES[style])
    axes.plot([0, 1], [0, 1], color=COLOURS["line"], linewidth=0.8, zorder=1)
    _mark(axes, _false_rate(one), one.recall.value)
    return _shares(axes, small)


def precision_chart(one: Performance, behind: Sequence[Performance], small: bool = False) -> Markup:
    axes = _axes("Recall", "Precision", _SMALL if small else _WIDE)
    for curve, style in [*((other, "behind") for other in behind), (one, "expected")]:
        # Steps, because a straight line between two points promises more than any threshold gives.
        x = [0, *curve.sweep.recall]
        y = [curve.sweep.precision[0], *curve.sweep.precision]
        axes.step(x, y, where="pre", clip_on=False, **_LINES[style])
    _mark(axes, one.recall.value, one.precision.value)
    return _shares(axes, small)


def threshold_chart(verdict: Performance, threshold: float) -> Markup:
    axes = _axes("Threshold on the verdict's score", "Share")
    sweep = verdict.sweep
    known = np.isfinite(sweep.threshold)
    shares = {"expected": sweep.caught, "observed": sweep.precision, "trend": sweep.recall}
    for style, share in shares.items():
        axes.step(sweep.threshold[known], share[known], where="post", **_LINES[style])
    _vertical_line(axes, threshold)
    # No setting comes near a threshold of 10, though a fault can score in the hundreds.
    axes.set_xlim(0, np.clip(sweep.threshold[known].max(initial=0), threshold + 1, 10))
    _percent_y_axis(axes)
    return inline_svg(axes)


def cost_chart(verdict: Performance) -> Markup:
    axes = _axes("Alerts per 100 other days", "Incidents caught")
    sweep = verdict.sweep
    least = 0.01
    axes.step(100 * sweep.false_rate, sweep.caught, where="post", **_LINES["expected"])
    _mark(axes, max(100 * _false_rate(verdict), least), verdict.caught.value)
    _log_x_axis(axes, [least, 0.1, 1, 10, 100])
    axes.set_xlim(least, 100)
    _percent_y_axis(axes)
    return inline_svg(axes)


def tuning_chart(curve: Mapping[str, Any], x_label: str, y_label: str) -> Markup:
    axes = _axes(x_label, y_label[:1].upper() + y_label[1:])
    values = curve["values"]
    for name, style in (("earlier", "expected"), ("later", "trend")):
        axes.plot(values, np.array(curve[name], float), marker=".", **_LINES[style])
    _vertical_line(axes, curve["default"])
    if curve["chosen"] in values:
        _mark(axes, curve["chosen"], curve["earlier"][values.index(curve["chosen"])])
    _log_x_axis(axes, values)
    axes.yaxis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")
    return inline_svg(axes)


def learning_chart(lines: Sequence[Sequence[float]], best_round: int | None) -> Markup:
    axes = _axes("Round", "Error", (5.4, 2.4))
    for line, style in zip(lines, ("expected", "trend"), strict=False):
        axes.plot(np.arange(len(line)) + 1, line, **_LINES[style])
    if best_round:
        _mark(axes, best_round, lines[0][best_round - 1])
    axes.xaxis.set_major_locator(ticker.MaxNLocator(8, integer=True))
    axes.yaxis.set_major_locator(ticker.MaxNLocator(4, steps=[1, 2, 5, 10]))
    return inline_svg(axes)


def _axes(x_label: str, y_label: str, size: tuple[float, float] = _WIDE) -> Axes:
    axes = new_axes()
    width, height = size
    assert isinstance(axes.figure, Figure)
    axes.figure.set_size_inches(size)
    axes.set_position((0.68 / width, 0.52 / height, 1 - 0.84 / width, 1 - 0.64 / height))
    axes.set_xlabel(x_label, fontsize=9.5, color=COLOURS["quiet"])
    axes.set_ylabel(y_label, fontsize=9.5, color=COLOURS["quiet"])
    return axes


def _false_rate(one: Performance) -> float:
    return one.confusion.false_flags / (one.confusion.false_flags + one.confusion.quiet)


def _vertical_line(axes: Axes, x: float) -> None:
    axes.axvline(x, color=COLOURS["quiet"], linewidth=1, dashes=(1, 2))


def _mark(axes: Axes, x: float, y: float) -> None:
    style: dict[str, Any] = {"color": COLOURS["alert"], "markeredgecolor": COLOURS["card"]}
    axes.plot([x], [y], "o", markersize=7, clip_on=False, zorder=4, **style)


def _shares(axes: Axes, small: bool) -> Markup:
    ticks = np.linspace(0, 1, 3 if small else 5)
    labels = [f"{tick:g}" for tick in ticks]
    axes.set(xlim=(0, 1), ylim=(0, 1))
    axes.set_xticks(ticks, labels)
    axes.set_yticks(ticks, labels)
    return inline_svg(axes)


def _percent_y_axis(axes: Axes) -> None:
    axes.set_ylim(-0.02, 1.02)
    axes.set_yticks([0, 0.25, 0.5, 0.75, 1], ["0", "25%", "50%", "75%", "100%"])


def _log_x_axis(axes: Axes, ticks: Sequence[float]) -> None:
    axes.set_xscale("log")
    axes.set_xticks(ticks, [f"{tick:.3g}" for tick in ticks])
    axes.minorticks_off()
