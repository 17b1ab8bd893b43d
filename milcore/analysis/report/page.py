"""The report as one HTML file, which has no script and asks for nothing else."""

import re
from collections.abc import Mapping
from datetime import date
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from milcore.analysis.report.contents import Report
from milcore.version import __version__

_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).parent),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def html_page(report: Report, drawings: Mapping[str, bytes]) -> str:
    """`drawings` holds each figure's SVG, by its name."""
    return _TEMPLATES.get_template("page.html").render(
        report=report,
        made=f"milcore {__version__}, {date.today()}",
        drawings={name: _inline(svg) for name, svg in drawings.items()},
    )


def _inline(svg: bytes) -> Markup:
    """Matplotlib has escaped the text. It numbers its groups alike in every figure, so their ids go."""
    text = svg.decode()
    return Markup(re.sub(r'<g id="[\w.]+"', "<g", text[text.index("<svg") :]))
