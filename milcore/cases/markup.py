"""A case's risks and waterfall as HTML, for the screen and the printed report alike. Styles: case.css."""

import base64
import io
from dataclasses import dataclass
from html import escape
from itertools import pairwise
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.special import expit

from milcore.cases.case import Case, Risk
from milcore.cases.context import Peers
from milcore.methods import METHODS

STYLES = Path(__file__).parent / "case.css"

_PROVENANCE = {
    "kfold": "from a model that never saw this patient",
    "loco": "from a model that never saw this centre",
    "external": "from the locked models of another study",
}
_NEGLIGIBLE_STEP = 0.02
"""In log-odds. It moves a risk by half a percentage point at most."""
_STEPS_ALWAYS_SHOWN = 6


def percent(share: float | None) -> str:
    """Never 0% or 100%: no model is that sure."""
    if share is None or np.isnan(share):
        return "–"
    return "<1%" if share < 0.005 else ">99%" if share >= 0.995 else f"{share:.0%}"


def outcome_chip(label_names: tuple[str, str], label: int) -> str:
    return f'<span class="outcome {"positive" if label else "negative"}">{escape(label_names[label])}</span>'


def thumbnail(pixels: np.ndarray, *, size: int) -> str:
    """A data URL of a reduced copy, for recognising an image and not for reading it."""
    picture, file = Image.fromarray(pixels), io.BytesIO()
    picture.thumbnail((size, size))
    picture.save(file, "JPEG", quality=88)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"


def risk_card(case: Case, peers: Peers | None) -> str:
    names, method = case.study.manifest.label_names, METHODS[case.headline]
    risk = case.risk(method.name) if method.name in case.scores.methods else None
    source = "the average of the fold models" if case.label is None else _PROVENANCE[case.validation]
    lines = [f'<abbr title="{method.description}">{method.title}</abbr>, {source}.']
    if risk and len(risk.by_fold) > 1:
        low, high = escape(percent(min(risk.by_fold))), escape(percent(max(risk.by_fold)))
        lines.append(f'<span class="spread">The {len(risk.by_fold)} models give {low} to {high}.</span>')
    if case.recalibration and method.name in case.recalibration.methods:
        lines.append(escape(case.recalibration.description))
    changed = ""
    if case.left_out:
        whole = escape(percent(case.without(()).risk(method.name).value))
        changed = (
            f'<p class="changed">With {len(case.kept)} of {case.size} images. All together give {whole}.</p>'
        )
    doubtful = bool(case.unfamiliar - case.left_out)
    if doubtful:
        changed += '<p class="changed"><b>Not reliable:</b> it counts unfamiliar images.</p>'
    context = _peers(case, peers) if risk and not doubtful else ""
    return f"""<div class="risk-card{" doubtful" * doubtful}">
        <div class="headline">
          <div><p class="eyebrow">Risk of being {escape(names[1])}</p>
            <p class="risk">{escape(percent(risk.value if risk else None))}</p></div>
          {_outcome(case, risk)}
        </div>
        {changed}<p class="quiet">{" ".join(lines)}</p>{context}</div>"""


def _outcome(case: Case, risk: Risk | None) -> str:
    if case.label is None or risk is None:
        return ""
    verdict = "Model was right" if risk.positive == bool(case.label) else "<b>Model was wrong</b>"
    rule = f"A risk of {escape(percent(risk.threshold))} or more counts as a positive call"
    return f"""<div class="truth"><p class="eyebrow">Outcome</p>
        {outcome_chip(case.study.manifest.label_names, case.label)}
        <p class="quiet"><abbr title="{rule}">{verdict}</abbr></p></div>"""


def _peers(case: Case, peers: Peers | None) -> str:
    if peers is None:
        return '<p class="peers">No other held-out case was given a similar risk.</p>'
    share, raw = peers.share, " before recalibration" if case.recalibration else ""
    span = escape(f"{percent(peers.lowest)} to {percent(peers.highest)}{raw}")
    return f"""<p class="peers">Of the held-out cases given a similar risk ({span}),
        <b>{peers.events:,} of {peers.n:,}</b> were {escape(case.study.manifest.label_names[1])}:
        {share.estimate:.0%} <span class="quiet">(<abbr title="Wilson's 95% confidence interval">95% CI</abbr>
        {share.lower:.0%} to {share.upper:.0%})</span>.</p>"""


def method_table(case: Case) -> str:
    rows = []
    for name in case.all_scores.methods:
        method = METHODS[name]
        risk = case.risk(name) if name in case.scores.methods else None
        marks = _risk_marks(risk, method.colour) if risk else ""
        rows.append(
            f'<tr><th scope="row"><abbr title="{escape(method.description)}">{method.title}</abbr></th>'
            f'<td class="wide"><div class="track">{marks}</div></td>'
            f'<td class="number">{escape(percent(risk.value if risk else None))}</td></tr>'
        )
    spread = " Dots: the fold models." if len(case.folds) > 1 else ""
    return f"""<table class="methods"><caption class="eyebrow">Risk by method</caption>
        {"".join(rows)}</table><p class="quiet small">Line: the decision threshold.{spread}</p>"""


def _risk_marks(risk: Risk, colour: str) -> str:
    folds = [
        f'<i class="fold" style="left:{each:.1%}"></i>' for each in risk.by_fold if len(risk.by_fold) > 1
    ]
    return (
        f'<i class="bar" style="width:{risk.value:.1%};background:{colour}"></i>'
        f'<i class="mark" style="left:{risk.threshold:.1%}"></i>{"".join(folds)}'
    )


@dataclass(frozen=True)
class _Step:
    title: str
    size: float
    attention: float
    is_one_image: bool = True


def waterfall(case: Case, method: str) -> str:
    """From the head's bias to the bag's logit, an image at a time, the largest step first."""
    scores, steps = case.scores, _steps(case, method)
    levels = scores.bias(method) + np.cumsum([0, *(step.size for step in steps)])
    # The axis spans at least one logit, so that small steps look small.
    span = 1.06 * max(np.ptp(levels), 1)
    places = 0.5 + (levels - (levels.min() + levels.max()) / 2) / span
    attends = method in scores.attention_methods and scores.size > 1
    full = max(min(1, 4 / scores.size), scores.attention(method).max())

    def row(title: str, drawing: str, number: str, step: _Step | None = None) -> str:
        bar, share = "", escape(percent(step.attention)) if step else ""
        if step and step.is_one_image:
            bar = (
                f'<div class="track"><i class="bar" style="width:{step.attention / full:.1%}"></i>'
                f'<i class="mark" style="left:{1 / scores.size / full:.1%}"></i></div>'
            )
        attention = f'<td class="attention">{bar}</td><td class="number">{share}</td>' if attends else ""
        return (
            f'<tr class="{"" if step else "total"}"><th scope="row">{title}</th>{attention}'
            f'<td class="wide">{drawing}</td><td class="number">{number.replace("-", "−")}</td></tr>'
        )

    def total(title: str, at: int) -> str:
        level = f'<i class="level" style="left:{places[at]:.1%}"></i>'
        return row(f"{title}: {escape(percent(expit(levels[at])))}", level, f"{levels[at]:z.2f}")

    rows = [total("Start", 0)]
    for step, (start, end) in zip(steps, pairwise(places), strict=True):
        drawing = (
            f'<i class="step {"up" if step.size > 0 else "down"}" style="left:{min(start, end):.2%};'
            f'width:{abs(end - start):.2%}"></i><i class="link" style="left:{end:.2%}"></i>'
        )
        rows.append(row(step.title, drawing, f"{step.size:+z.2f}", step))
    return f"""<table class="waterfall"><thead><tr><th></th>{'<th colspan="2">Attention</th>' * attends}
        <th class="directions"><span class="down">← lowers</span> <span class="up">raises →</span></th>
        <th class="number"><abbr title="The logit: ln(risk / (1 − risk))">Log-odds</abbr></th>
        </tr></thead><tbody>{"".join(rows)}{total("Risk", -1)}</tbody></table>"""


def _steps(case: Case, method: str) -> list[_Step]:
    """In a long list, the negligible images make one last step together."""
    sizes, weights, numbers = case.scores.contributions(method), case.scores.attention(method), case.kept + 1
    order = np.argsort(-np.abs(sizes), kind="stable")
    apart = max(int(np.sum(np.abs(sizes) >= _NEGLIGIBLE_STEP)), _STEPS_ALWAYS_SHOWN)
    steps = [_Step(f"Image {numbers[image]}", sizes[image], weights[image]) for image in order]
    if len(rest := order[apart:]) < 2:
        return steps
    which = ", ".join(map(str, sorted(numbers[rest])))
    title = f'<abbr title="Images {which}: each under {_NEGLIGIBLE_STEP}">{len(rest)} other images</abbr>'
    return [*steps[:apart], _Step(title, sizes[rest].sum(), weights[rest].sum(), is_one_image=False)]
