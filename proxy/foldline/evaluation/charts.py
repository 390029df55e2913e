"""Line charts as SVG, and the templates that hold them. Every template escapes what it is given."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from jinja2 import Environment, PackageLoader, StrictUndefined

TEMPLATES = Environment(
    loader=PackageLoader("foldline.evaluation"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


@dataclass(frozen=True, slots=True)
class Line:
    name: str
    points: Sequence[tuple[float, float]]
    colour: int  # its place in the palette
    dashed: bool = False


@dataclass(frozen=True, slots=True)
class Chart:
    title: str
    x_title: str
    lines: Sequence[Line]
    label: Callable[[float], str]  # of a value on the upright axis
    top: float | None = None

    @property
    def x_ticks(self) -> list[float]:
        return _ticks(max((x for line in self.lines for x, _ in line.points), default=1), least_step=1)

    @property
    def y_ticks(self) -> list[float]:
        return _ticks(self.top or max((y for line in self.lines for _, y in line.points), default=1))


def _ticks(highest: float, least_step: float = 0) -> list[float]:
    """Round values from zero to `highest` or just beyond."""
    rough = max((highest or 1) / 6, least_step)
    unit = 10 ** math.floor(math.log10(rough))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
    return [n * step for n in range(max(math.ceil(highest / step), 1) + 1)]
