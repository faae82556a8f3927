"""A chart as plain shapes, which a page shows as SVG and a message as a PNG.

Coordinates are in points from the top left corner, and colours are keys of `COLOURS`.
"""

from collections.abc import Iterable
from typing import Literal, NamedTuple

import numpy as np
from markupsafe import Markup

from mihari.core.arrays import Floats

WIDTH = 388.8
HEIGHT = 151.2
# The plotting area. Margins are fixed: measuring the labels would take longer than drawing.
LEFT = 37.0
RIGHT = 377.0
TOP = 7.5
BOTTOM = 131.5
FONT_SIZE = 9.5
DASHES = (4, 2)
# Each has a variable of the same name in page.css, which gives its dark counterpart.
COLOURS = {
    "card": "#ffffff",
    "ink": "#1b2330",
    "quiet": "#5c6878",
    "line": "#e0e4ea",
    "band": "#d9e7fa",
    "expected": "#4c86d6",
    "trend": "#a87608",
    "alert": "#d1352b",
}


class Line(NamedTuple):
    """A line, broken wherever `y` is NaN."""

    x: Floats
    y: Floats
    stroke: str
    width: float
    dashed: bool = False


class Polygon(NamedTuple):
    x: Floats
    y: Floats
    fill: str
    stroke: str
    width: float
    opacity: float = 1.0


class Dots(NamedTuple):
    x: Floats
    y: Floats
    diameter: float
    fill: str
    stroke: str
    width: float


class Label(NamedTuple):
    """A line of text, centred on `y`. A bold one is set off from what lies behind it."""

    x: float
    y: float
    text: str
    anchor: Literal["start", "middle", "end"]
    bold: bool = False


Shape = Line | Polygon | Dots | Label


def draw_svg(shapes: Iterable[Shape]) -> Markup:
    """Draw shapes as an element that takes the page's font and its light or dark colours."""
    elements = "".join(map(_element, shapes))
    frame = f'viewBox="0 0 {WIDTH} {HEIGHT}" font-size="{FONT_SIZE}" fill="none"'
    return Markup(f"<svg {frame}>{elements}</svg>")


def unbroken_runs(known: Floats) -> list[slice]:
    """Find the runs of values between those that are not finite.

    >>> unbroken_runs(np.array([1, 2, np.nan, 4]))
    [slice(0, 2, None), slice(3, 4, None)]
    """
    edges = np.flatnonzero(np.diff(np.isfinite(known), prepend=False, append=False))
    return [slice(start, stop) for start, stop in edges.reshape(-1, 2).tolist()]


def _element(shape: Shape) -> str:
    if isinstance(shape, Label):
        bold = (
            "fill:var(--ink);font-weight:700;stroke:var(--card);stroke-width:3;paint-order:stroke"
        )
        place = f'x="{shape.x:.1f}" y="{shape.y:.1f}" dy=".35em" text-anchor="{shape.anchor}"'
        style = bold if shape.bold else "fill:var(--quiet)"
        return f'<text {place} style="{style}">{Markup.escape(shape.text)}</text>'
    style = f"stroke:var(--{shape.stroke});stroke-width:{shape.width}"
    # A tenth of a point is finer than a screen shows.
    points = [f"{x:.1f} {y:.1f}" for x, y in zip(shape.x.tolist(), shape.y.tolist(), strict=True)]
    if isinstance(shape, Line):
        path = "".join(f"M{' '.join(points[run])}" for run in unbroken_runs(shape.y))
        if shape.dashed:
            style += f";stroke-dasharray:{DASHES[0] * shape.width} {DASHES[1] * shape.width}"
    elif isinstance(shape, Polygon):
        path = f"M{' '.join(points)}z"
        style += f";fill:var(--{shape.fill});opacity:{shape.opacity}"
    else:
        radius = shape.diameter / 2
        arc = f"a{radius} {radius} 0 0 0"
        circle = f"m-{radius} 0{arc} {shape.diameter} 0{arc} -{shape.diameter} 0z"
        path = "".join(f"M{point}{circle}" for point in points)
        style += f";fill:var(--{shape.fill})"
    return f'<path d="{path}" style="{style}"/>' if path else ""
