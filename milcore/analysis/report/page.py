"""The report as one HTML file, which has no script and asks for nothing else."""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from milcore.analysis.report.document import SIMULATED, Figure, ReportTable, Section
from milcore.analysis.report.methods_text import selection_sentence
from milcore.analysis.report.scope import Scope
from milcore.analysis.tables import in_sections
from milcore.stats.recalibration import KIND_TITLES
from milcore.version import __version__

_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).parent),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def html_page(
    scope: Scope,
    *,
    summary: Section,
    methods: Sequence[Section],
    results: Sequence[Section],
    drawings: Mapping[str, bytes],
) -> str:
    """`drawings` holds each figure's SVG, by its name."""
    blocks = [block for section in (summary, *results) for block in section.blocks]
    numbers = {
        block: f"{block.kind} {number}"
        for kind in (ReportTable, Figure)
        for number, block in enumerate((each for each in blocks if isinstance(each, kind)), 1)
    }
    return _TEMPLATES.get_template("page.html").render(
        dataset=scope.dataset,
        simulated=SIMULATED if scope.dataset.simulated else "",
        cautions=cautions(scope),
        made=f"milcore {__version__}, {date.today()}",
        summary=summary,
        methods=methods,
        results=results,
        numbers=numbers,
        drawings={name: _inline(svg) for name, svg in drawings.items()},
        in_sections=in_sections,
    )


def cautions(scope: Scope) -> Iterator[str]:
    yield from scope.dataset.cautions(recalibrated=scope.recalibration is not None)
    if scope.recalibration:
        yield f"All risks in this report are recalibrated ({KIND_TITLES[scope.recalibration].lower()})."
    if restriction := selection_sentence(scope):
        yield restriction


def _inline(svg: bytes) -> Markup:
    """Matplotlib has escaped the text. It numbers its groups alike in every figure, so their ids go."""
    text = svg.decode()
    return Markup(re.sub(r'<g id="[\w.]+"', "<g", text[text.index("<svg") :]))
