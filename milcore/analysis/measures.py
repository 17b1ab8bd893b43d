"""What each measure is called on screen, what it means, and how its numbers are written."""

from collections.abc import Mapping
from dataclasses import dataclass

from milcore.stats.estimate import Estimate


@dataclass(frozen=True)
class Measure:
    title: str
    meaning: str
    ideal: float
    """What a perfect model would show."""


MEASURES = {
    "auroc": Measure("AUROC", "How often a case with the outcome gets a higher risk than one without. "
                     "0.5 is chance. Area under the ROC curve; ties count half.", 1),
    "slope": Measure("Slope", "Between 0 and 1 the risks are too extreme; above 1, too close to the "
                     "average. At 0 they say nothing, and below it they point the wrong way. "
                     "Unpenalised logistic regression of the outcome on the logit of the risk.", 1),
    "intercept_in_the_large": Measure("Intercept in the large", "Above 0 the risks are too low on average; "
                                      "below 0, too high. The intercept with the slope fixed at 1.", 0),
    "intercept": Measure("Intercept with slope", "The intercept fitted together with the slope, as "
                         "rms::val.prob prints it. 0 is ideal.", 0),
    "oe_ratio": Measure("O:E", "Events observed for each event expected. Above 1 the risks are too low.", 1),
    "brier": Measure("Brier", "The mean squared gap between risk and outcome. Lower is better.", 0),
    "scaled_brier": Measure("Scaled Brier", "The gain in Brier over giving everyone the prevalence.", 1),
    "log_loss": Measure("Log loss", "The penalty for being confident and wrong. Lower is better.", 0),
    "auprc": Measure("AUPRC", "How pure the flagged cases stay as more of those with the outcome are found. "
                     "Chance is the prevalence. Step-wise average precision.", 1),
    "accuracy": Measure("Accuracy", "The share of cases called correctly at the threshold.", 1),
    "f1": Measure("F1", "The harmonic mean of sensitivity and PPV at the threshold.", 1),
    "sensitivity": Measure("Sensitivity", "Of the cases with the outcome, the share called positive.", 1),
    "specificity": Measure("Specificity", "Of the cases without the outcome, the share called negative.", 1),
    "ppv": Measure("PPV", "Of the cases called positive, the share with the outcome.", 1),
    "npv": Measure("NPV", "Of the cases called negative, the share without the outcome.", 1),
    "ece": Measure("ECE", "The average gap between risk and observed frequency. Expected calibration error "
                   "of the positive class, in 10 right-closed bins of equal width.", 0),
    "ici": Measure("ICI", "The average gap between a risk and the flexible calibration curve. "
                   "Integrated calibration index.", 0),
    "e50": Measure("E50", "Half of the risks lie closer than this to the flexible calibration curve.", 0),
    "e90": Measure("E90", "Nine in ten risks lie closer than this to the flexible calibration curve.", 0),
    "emax": Measure("Emax", "The largest gap between a risk and the flexible calibration curve.", 0),
    "pdi": Measure("PDI", "Among one case of each class, how often a class's own case gets the highest risk "
                   "of it. Chance is 1 in the number of classes. Polytomous discrimination index.", 1),
}  # fmt: skip

GEYSELS_TABLE = ("accuracy", "f1", "auroc", "ece", "brier")
RHODE_TABLE = ("auroc", "auprc", "f1")
THRESHOLD_MEASURES = ("sensitivity", "specificity", "ppv", "npv")
RANK_MEASURES = ("auroc", "auprc")
CALL_MEASURES = (*THRESHOLD_MEASURES, "accuracy", "f1")
CALIBRATION_MEASURES = ("slope", "intercept_in_the_large", "intercept", "oe_ratio", "ece")


def clear_sign(difference: Estimate) -> int:
    """Return 1 if the whole interval lies above 0, -1 if below it, and otherwise 0."""
    return 1 if (difference.lower or 0) > 0 else -1 if (difference.upper or 0) < 0 else 0


def format_number(value: float, digits: int = 3) -> str:
    """With a real minus sign, and never a negative zero."""
    return f"{value:z.{digits}f}".replace("-", "−")


@dataclass(frozen=True)
class Quantity:
    """A table's cell. It keeps its numbers, so that a page can style them and a CSV file can hold them."""

    estimate: Estimate
    digits: int = 3
    percent: bool = False

    @classmethod
    def of(cls, value: float | None, digits: int = 3) -> "Quantity":
        """One that has no interval."""
        return cls(Estimate(value), digits)

    @property
    def value(self) -> str:
        return "undefined" if self.estimate.estimate is None else self._write(self.estimate.estimate)

    @property
    def interval(self) -> str:
        lower, upper = self.estimate.lower, self.estimate.upper
        return "" if lower is None or upper is None else f"{self._write(lower)} to {self._write(upper)}"

    def __str__(self) -> str:
        return f"{self.value} ({self.interval})" if self.interval else self.value

    def _write(self, number: float) -> str:
        if self.percent:
            return f"{format_number(100 * number, self.digits)}%"
        return format_number(number, self.digits)


class PValue(Quantity):
    def _write(self, number: float) -> str:
        return "< 0.001" if number < 0.001 else format_number(number)


def cells(estimates: Mapping[str, Estimate], digits: int = 3) -> dict[str, Quantity]:
    """Turn estimates, by measure, into a table's cells, by title."""
    return {MEASURES[name].title: Quantity(estimate, digits) for name, estimate in estimates.items()}


def format_interval(result: Estimate, digits: int = 3) -> str:
    return Quantity(result, digits).interval


def format_estimate(result: Estimate, digits: int = 3) -> str:
    return str(Quantity(result, digits))
