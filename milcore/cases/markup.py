"""A case as HTML, for the screen and the printed report alike. The templates are in templates/."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from milcore.analysis.percent import format_risk
from milcore.cases import explanation
from milcore.cases.case import Case
from milcore.cases.context import Peers
from milcore.mil.methods import ALL_METHODS, CLINICAL_METHODS

STYLES = Path(__file__).parent / "templates" / "case.css"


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
_TEMPLATES.filters |= {
    "percent": format_risk,
    "length_of": lambda share: f"{share:.2%}",
    "log_odds": _log_odds,
    "count": lambda number: f"{number:,}",
}

percent = format_risk


def render(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(f"{template}.html").render(values)


def risk_card(case: Case, peers: Peers | None) -> str:
    return render("risk", case=case, peers=peers)


def method_table(case: Case) -> str:
    """Each row has its method's name as `data-choice`."""
    return render("methods", case=case)


def reasons(case: Case) -> str:
    """How the method in charge reaches its risk."""
    if case.method in CLINICAL_METHODS:
        return clinical_reasons(case)
    if case.method == case.probability_method:
        highest = explanation.takes_highest(case.method)
        return render("votes", case=case, votes=explanation.votes(case), highest=highest)
    return render("contributions", case=case, steps=explanation.waterfall(case))


def clinical_reasons(case: Case) -> str:
    steps, neutral = explanation.clinical_waterfall(case), explanation.neutral_image_risk(case)
    return render("clinical", case=case, steps=steps, neutral=neutral)
