"""What each measure is called on screen, what it means, and how its numbers are written."""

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
}  # fmt: skip

GEYSELS_TABLE = ("accuracy", "f1", "auroc", "ece", "brier")
RHODE_TABLE = ("auroc", "auprc", "f1")
THRESHOLD_MEASURES = ("sensitivity", "specificity", "ppv", "npv")
CALIBRATION_MEASURES = ("slope", "intercept_in_the_large", "intercept", "oe_ratio", "ece")


def format_number(value: float, digits: int = 3) -> str:
    """With a real minus sign, and never a negative zero."""
    return f"{value:z.{digits}f}".replace("-", "−")


def format_interval(result: Estimate, digits: int = 3) -> str:
    if result.lower is None or result.upper is None:
        return ""
    return f"{format_number(result.lower, digits)} to {format_number(result.upper, digits)}"


def format_estimate(result: Estimate, digits: int = 3) -> str:
    if result.estimate is None:
        return "undefined"
    interval = format_interval(result, digits)
    return format_number(result.estimate, digits) + (f" ({interval})" if interval else "")
