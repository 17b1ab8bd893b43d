"""Tables to bags: reading, matching to files, auditing and splitting."""

from milcore.cohort.columns import Columns
from milcore.cohort.importing import read_cohort
from milcore.cohort.model import Cohort
from milcore.cohort.predictions import read_predictions

__all__ = ["Cohort", "Columns", "read_cohort", "read_predictions"]
