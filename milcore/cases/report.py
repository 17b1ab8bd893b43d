"""A case on one printable page, as a single HTML file that needs nothing else."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np

from milcore.analysis.percent import format_risk
from milcore.cases import markup
from milcore.cases.case import Case
from milcore.cases.context import Peers
from milcore.cases.explanation import which_counted
from milcore.cases.thumbnails import Thumbnail
from milcore.mil.methods import validation_title
from milcore.version import __version__

MOST_IMAGES = 48
PICTURE_SIZE = 560
_MOST_WARNINGS = 6


@dataclass(frozen=True)
class _Figure:
    title: str
    scores: str
    picture: Thumbnail


def case_report(
    case: Case, picture: Callable[[int], Thumbnail], peers: Peers | None, *, review: Sequence[str] = ()
) -> str:
    """`picture` gives an image by its place, cut to the model's crop."""
    simulated = case.study.manifest.simulation and case.label is not None
    warnings = [*(["Simulated data: no real patient."] if simulated else []), *case.warnings, *case.notes]
    if len(warnings) > _MOST_WARNINGS:
        warnings[_MOST_WARNINGS - 1 :] = [f"{len(warnings) - _MOST_WARNINGS + 1} more warnings: see the app."]
    figures = _figures(case, picture)
    return markup.render(
        "report",
        case=case,
        peers=peers,
        warnings=warnings,
        figures=figures,
        columns=max(3, math.ceil(math.sqrt(1.4 * len(figures)))),
        counted=which_counted(case),
        review=review,
        validation=validation_title(case.validation),
        version=__version__,
        today=date.today(),
    )


def _figures(case: Case, picture: Callable[[int], Thumbnail]) -> list[_Figure]:
    """Past `MOST_IMAGES`, those with the highest probability."""
    rows = [case.per_image(case.scores.image_probabilities())]
    if case.attention_method:
        rows.append(case.per_image(case.scores.attention(case.attention_method)))
    figures = []
    for image in sorted(np.argsort(-rows[0], kind="stable")[:MOST_IMAGES]):
        values = "left out" if image in case.left_out else " · ".join(format_risk(row[image]) for row in rows)
        figures.append(_Figure(case.title(image).removeprefix("Image "), values, picture(image)))
    return figures
