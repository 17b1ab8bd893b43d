"""A case as HTML, for the screen and the printed report alike. The templates are in templates/."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from milcore.analysis.percent import format_beside, format_risk, format_rule, zone_limits
from milcore.cases import explanation
from milcore.cases.case import Case
from milcore.cases.context import Peers
from milcore.cases.regions import FrameRegions
from milcore.cases.thumbnails import Thumbnail, data_url
from milcore.imaging import Region
from milcore.mil.methods import ALL_METHODS, CLINICAL_METHODS, validation_title
from milcore.stats.triage import ZONE_TITLES
from milcore.version import __version__

STYLES = Path(__file__).parent / "templates" / "case.css"
MOST_IMAGES = 48
PICTURE_SIZE = 560
_MOST_WARNINGS = 6


def _log_odds(value: float, sign: str = "") -> str:
    return f"{value:{sign}z.2f}".replace("-", "−")


_TEMPLATES = Environment(
    loader=FileSystemLoader(STYLES.parent),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals |= {"METHODS": ALL_METHODS, "CLINICAL_METHODS": CLINICAL_METHODS, "axis": explanation.axis}
_TEMPLATES.globals |= {"ZONE_TITLES": ZONE_TITLES, "other_methods": explanation.other_methods}
_TEMPLATES.filters |= {
    "percent": format_risk,
    "beside": format_beside,
    "rule": format_rule,
    "limits": zone_limits,
    "length_of": lambda share: f"{share:.2%}",
    "log_odds": _log_odds,
    "count": lambda number: f"{number:,}",
}


def render(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(f"{template}.html").render(values)


def risk_card(case: Case, peers: Peers | None) -> str:
    return render("risk", case=case, peers=peers)


def method_table(case: Case) -> str:
    """List every method, folded behind the others' range. Each has its name as `data-choice`."""
    return render("methods", case=case, unfolded=False)


def reasons(case: Case) -> str:
    """How the lead method reaches its risk."""
    if case.method in CLINICAL_METHODS:
        return clinical_reasons(case)
    if case.method == case.probability_method:
        highest = explanation.takes_highest(case.method)
        return render("votes", case=case, votes=explanation.votes(case), highest=highest)
    return render("contributions", case=case, steps=explanation.waterfall(case))


def lesion_reasons(case: Case) -> str:
    """How much of the images' risk comes from the lesion. Empty where that does not arise."""
    steps = explanation.lesion_waterfall(case)
    return (
        render("lesion", case=case, steps=steps, sentence=explanation.lesion_in_words(case)) if steps else ""
    )


def with_regions(
    picture: Thumbnail, regions: FrameRegions | None, outline: Region | None = None
) -> Thumbnail:
    if not (picture.url and regions):
        return picture
    drawing = _TEMPLATES.get_template("overlay.svg").render(picture=picture, regions=regions, outline=outline)
    return replace(picture, url=data_url("svg+xml", drawing.encode()))


def clinical_reasons(case: Case) -> str:
    steps, neutral = explanation.clinical_waterfall(case), explanation.neutral_image_risk(case)
    return render("clinical", case=case, steps=steps, neutral=neutral)


def case_report(
    case: Case, picture: Callable[[int], Thumbnail], peers: Peers | None, *, review: Sequence[str] = ()
) -> str:
    """Put a case on one printable page that needs no other file. `picture` gives an image by its place."""
    simulated = case.study.manifest.simulation and case.label is not None
    warnings = [*(["Simulated data: no real patient."] if simulated else []), *case.warnings, *case.notes]
    if len(warnings) > _MOST_WARNINGS:
        warnings[_MOST_WARNINGS - 1 :] = [f"{len(warnings) - _MOST_WARNINGS + 1} more warnings: see the app."]
    rows = [case.per_image(case.shown_probabilities)]
    if case.attention_method:
        rows.append(case.per_image(case.scores.attention(case.attention_method)))
    risks = case.per_image(case.image_risks[case.kept])
    most_suspicious = np.argsort(-risks, kind="stable")[:MOST_IMAGES].tolist()
    pictures = {image: picture(image) for image in sorted(most_suspicious)}
    return render(
        "report",
        case=case,
        peers=peers,
        warnings=warnings,
        pictures={
            image: with_regions(plain, case.regions.get(image, {}).get(plain.frame))
            for image, plain in pictures.items()
        },
        lesion=explanation.lesion_in_words(case),
        per_image=np.column_stack(rows).tolist(),
        columns=max(3, math.ceil(math.sqrt(1.4 * len(most_suspicious)))),
        counted=explanation.which_counted(case),
        review=review,
        validation=validation_title(case.validation),
        version=__version__,
        today=date.today(),
    )
