"""A case on one printable page, as a single HTML file that needs nothing else."""

import math
from collections.abc import Sequence
from datetime import date
from html import escape
from pathlib import Path
from string import Template

import numpy as np

from milcore.cases import markup
from milcore.cases.case import Case
from milcore.cases.context import Peers
from milcore.imaging import Frame, crop_box
from milcore.methods import method_title, validation_title
from milcore.version import __version__

MOST_IMAGES = 48
_LONGEST_TEXT = 700
_MOST_WARNINGS = 6
_SHEET = Path(__file__).parent / "report.html"


def case_report(case: Case, frames: Sequence[Frame | None], peers: Peers | None, *, review: str = "") -> str:
    """`frames` holds None where an image's file is not at hand."""
    manifest = case.study.manifest
    simulated = ["Simulated data: no real patient."] if manifest.simulation and case.label is not None else []
    warnings = [*simulated, *case.warnings]
    if len(warnings) > _MOST_WARNINGS:
        warnings[_MOST_WARNINGS - 1 :] = [f"{len(warnings) - _MOST_WARNINGS + 1} more warnings: see the app."]
    shown = min(case.size, MOST_IMAGES)
    return Template(_SHEET.read_text(encoding="utf-8")).substitute(
        styles=markup.STYLES.read_text(encoding="utf-8"),
        name=escape(case.name),
        facts=_brief(case.description),
        warnings="".join(f'<p class="warning">{_brief(warning)}</p>' for warning in warnings),
        risk=markup.risk_card(case, peers),
        methods=markup.method_table(case),
        columns=max(3, math.ceil(math.sqrt(1.4 * shown))),
        images=_figures(case, frames),
        key=_key(case),
        review=f"<p><b>Review.</b> {_brief(review)}</p>" if review else "",
        model=escape(
            f"{case.study.name} (id {manifest.id}), encoder {manifest.encoder.name}, recipe "
            f"{manifest.recipe.name}, trained on {manifest.created}. {validation_title(case.validation)}."
        ),
        made=f"milcore {__version__}, {date.today()}",
    )


def _figures(case: Case, frames: Sequence[Frame | None]) -> str:
    """Past `MOST_IMAGES`, those with the highest probability."""
    scores = case.scores
    probabilities = case.per_image(scores.image_probabilities())
    attends = scores.attention_methods and scores.size > 1
    attention = case.per_image(scores.attention(scores.attention_methods[0])) if attends else None
    figures = []
    for image in sorted(np.argsort(-probabilities, kind="stable")[:MOST_IMAGES]):
        values = [probabilities[image]] if attention is None else [probabilities[image], attention[image]]
        text = "left out" if image in case.left_out else escape(" · ".join(map(markup.percent, values)))
        picture = ""
        if frame := frames[image]:
            # The model's crop leaves out the scanner's banner, which is where a name would be.
            scan = crop_box(frame, case.study.manifest.recipe.preprocessing).cut(frame.pixels)
            picture = f'<img alt="" src="{markup.thumbnail(scan, size=560)}">'
        figures.append(f"<figure>{picture}<figcaption><b>{image + 1}</b> {text}</figcaption></figure>")
    return "".join(figures)


def _key(case: Case) -> str:
    scores = case.scores
    key = "Under each image: its number and its probability on its own"
    if scores.attention_methods and scores.size > 1:
        key += (
            f", then its attention under {method_title(scores.attention_methods[0])} "
            f"(an equal share is {markup.percent(1 / scores.size)})"
        )
    more = f" The {MOST_IMAGES} most suspicious of {case.size} images are shown." * (case.size > MOST_IMAGES)
    return escape(f"{key}. These values are not diagnoses, and the images are cropped and reduced.{more}")


def _brief(text: str) -> str:
    return escape(text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}… (the rest is in the app)")
