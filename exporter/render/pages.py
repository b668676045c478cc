"""Documents laid out as HTML, and the scales of their charts. The templates draw those."""

import math
from datetime import UTC, datetime
from typing import NamedTuple

import jinja2

from exporter import __version__, words
from exporter.api.listing import loss
from exporter.logs import printable
from exporter.render import curve, listing
from exporter.units import millicores


class Axis(NamedTuple):
    """From zero to `end`."""

    end: float
    ticks: list[float]


def axis(largest: float, most_steps: int = 4) -> Axis:
    """The shortest axis with round ticks that holds `largest`."""
    magnitude = 10 ** math.floor(math.log10(largest / most_steps))
    step = next(s for s in (m * magnitude for m in (1, 2, 2.5, 5, 10)) if s * most_steps >= largest - 1e-9)
    steps = math.ceil(largest / step - 1e-9)
    return Axis(steps * step, [index * step for index in range(steps + 1)])


_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("exporter.render"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals.update(
    version=__version__, axis=axis, curve=curve, listing=listing, loss=loss, words=words
)
_templates.filters.update(
    percent=words.percent,
    cores=words.cores,
    millicores=millicores,
    duration=words.duration,
    printable=printable,
    share=lambda part, whole=1: f"{100 * min(1, (part or 0) / (whole or 1)):.2f}%",
    clock=lambda unix_time: f"{datetime.fromtimestamp(unix_time, UTC):%H:%M:%S} UTC",
)


def render(template: str, document: object, **more: object) -> str:
    """The template sees the document whole, and each of its fields by name."""
    return _templates.get_template(f"{template}.html").render(vars(document), document=document, **more)
