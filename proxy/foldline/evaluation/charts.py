"""Line charts as SVG, and the templates that hold them. Every template escapes what it is given."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from jinja2 import Environment, PackageLoader, StrictUndefined

RED = 7  # its place in the palette of `chart.svg`
MOST_STEPS = 6  # between the ticks of an axis

TEMPLATES = Environment(
    loader=PackageLoader("foldline.evaluation"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


@dataclass(frozen=True, slots=True)
class ChartLine:
    name: str
    points: Sequence[tuple[float, float]]
    colour: int  # its place in the palette
    dashed: bool = False


@dataclass(frozen=True, slots=True)
class Chart:
    title: str
    x_title: str
    lines: Sequence[ChartLine]
    label: Callable[[float], str]  # of a value on the upright axis
    top: float | None = None  # of that axis; by default the highest value

    @property
    def x_ticks(self) -> list[float]:
        return _ticks(max((x for x, _ in self._points), default=1), least_step=1)

    @property
    def y_ticks(self) -> list[float]:
        return _ticks(self.top or max((y for _, y in self._points), default=1))

    @property
    def _points(self) -> Iterator[tuple[float, float]]:
        for line in self.lines:
            yield from line.points


def _ticks(highest: float, least_step: float = 0) -> list[float]:
    """Round values from zero to `highest` or just beyond."""
    rough = max((highest or 1) / MOST_STEPS, least_step)
    unit = 10 ** math.floor(math.log10(rough))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
    return [n * step for n in range(max(math.ceil(highest / step), 1) + 1)]
