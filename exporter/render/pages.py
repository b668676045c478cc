"""Documents laid out as HTML."""

from datetime import UTC, datetime

import jinja2

from exporter import __version__, words
from exporter.api.listing import loss
from exporter.logs import printable
from exporter.render import charts, curve, listing

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("exporter.render"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals.update(
    version=__version__, charts=charts, curve=curve, listing=listing, loss=loss, words=words
)
_templates.filters.update(
    percent=words.percent,
    cores=words.cores,
    duration=words.duration,
    printable=printable,
    share=lambda part, whole=1: f"{100 * min(1, (part or 0) / (whole or 1)):.2f}%",
    clock=lambda unix_time: f"{datetime.fromtimestamp(unix_time, UTC):%H:%M:%S} UTC",
)


def render(template: str, document: object, **more: object) -> str:
    """The template sees the document whole, and each of its fields by name."""
    return _templates.get_template(f"{template}.html").render(vars(document), document=document, **more)
