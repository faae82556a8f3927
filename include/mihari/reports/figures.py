"""Matplotlib's part in charts: the style of its own, as inline SVG, and drawn shapes as a PNG."""

import io
import re
from collections.abc import Iterable
from typing import Any

from markupsafe import Markup
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mihari.reports import drawing
from mihari.reports.drawing import COLOURS, FONT_SIZE, HEIGHT, WIDTH, Label, Line, Polygon, Shape

# In inches, of 72 points.
_SIZE = (WIDTH / 72, HEIGHT / 72)
_ALIGNMENTS = {"start": "left", "middle": "center", "end": "right"}


def new_axes() -> Axes:
    """Create an empty chart that reads well from a phone's width to half a laptop's."""
    figure = Figure(figsize=_SIZE)
    figure.subplots_adjust(
        left=drawing.LEFT / WIDTH,
        right=drawing.RIGHT / WIDTH,
        bottom=1 - drawing.BOTTOM / HEIGHT,
        top=1 - drawing.TOP / HEIGHT,
    )
    axes = figure.add_subplot()
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0, pad=6, labelsize=FONT_SIZE, labelcolor=COLOURS["quiet"])
    axes.grid(axis="y", color=COLOURS["line"], linewidth=0.6)
    axes.set_axisbelow(True)
    return axes


def inline_svg(axes: Axes) -> Markup:
    """Convert a chart to an element that takes the page's font and light or dark colours."""
    file = io.StringIO()
    assert isinstance(axes.figure, Figure)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "mihari"}):
        axes.figure.savefig(file, format="svg", transparent=True)
    svg = file.getvalue()
    svg = svg[svg.index("<svg") :]
    svg = re.sub(r"<(metadata|style)\b.*?</\1>|(?<=<g) id=\"[^\"]*\"", "", svg, flags=re.S)
    svg = re.sub(r' xmlns(:\w+)?="[^"]*"|font-family: [^;"]*;?', "", svg)
    # A tenth of a point is finer than a screen, and halves the size.
    svg = re.sub(r' d="[^"]*"', lambda path: re.sub(r"(\.\d)\d+", r"\1", path[0]), svg)
    for name, colour in COLOURS.items():
        svg = svg.replace(colour, f"var(--{name})")
    return Markup(" ".join(svg.split()))


def draw_png(shapes: Iterable[Shape]) -> bytes:
    """Draw shapes in the light colours, each over those before it."""
    figure = Figure(figsize=_SIZE)
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, WIDTH), ylim=(HEIGHT, 0))
    axes.set_axis_off()
    for shape in shapes:
        _add_shape(axes, shape)
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=200)
    return file.getvalue()


def _add_shape(axes: Axes, shape: Shape) -> None:
    if isinstance(shape, Label):
        axes.text(
            shape.x,
            shape.y,
            shape.text,
            color=COLOURS["ink" if shape.bold else "quiet"],
            fontsize=FONT_SIZE,
            fontweight="bold" if shape.bold else "normal",
            horizontalalignment=_ALIGNMENTS[shape.anchor],
            verticalalignment="center_baseline",
            bbox={"color": COLOURS["card"], "pad": 1} if shape.bold else None,
        )
        return
    stroke = COLOURS[shape.stroke]
    if isinstance(shape, Line):
        dashes = (0, drawing.DASHES) if shape.dashed else "-"
        axes.plot(shape.x, shape.y, color=stroke, linewidth=shape.width, linestyle=dashes, zorder=1)
        return
    style: dict[str, Any] = {
        "facecolor": COLOURS[shape.fill],
        "edgecolor": stroke,
        "linewidth": shape.width,
    }
    if isinstance(shape, Polygon):
        axes.fill(shape.x, shape.y, alpha=shape.opacity, **style)
    else:
        axes.scatter(shape.x, shape.y, shape.diameter**2, **style)
