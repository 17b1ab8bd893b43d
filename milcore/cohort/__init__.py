"""Tables to bags: reading, matching to files and auditing."""

from milcore.cohort.choices import ImportChoices, Join, PredictionChoices
from milcore.cohort.importing import cohort_for, cohort_to_validate, read_cohort
from milcore.cohort.model import Cohort, Flow
from milcore.cohort.predictions.reading import predictions_from_frame, read_predictions

__all__ = [
    "Cohort",
    "Flow",
    "ImportChoices",
    "Join",
    "PredictionChoices",
    "cohort_for",
    "cohort_to_validate",
    "predictions_from_frame",
    "read_cohort",
    "read_predictions",
]
