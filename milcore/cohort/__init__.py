"""Tables to bags: reading, matching to files, auditing and splitting."""

from milcore.cohort.choices import Columns, ImportChoices, Join, PredictionChoices
from milcore.cohort.flow import Exclusion, Flow
from milcore.cohort.from_tables import cohort_for, cohort_to_validate, read_cohort
from milcore.cohort.model import Cohort
from milcore.cohort.predictions.reading import predictions_from_frame, read_predictions

__all__ = [
    "Cohort",
    "Columns",
    "Exclusion",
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
