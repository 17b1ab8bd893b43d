"""What the clinician already knows: a table's columns as variables, and the models fitted on them."""

from milcore.mil.clinical.columns import Description, candidates, describe, understand
from milcore.mil.clinical.models import ClinicalCase, ClinicalModels
from milcore.mil.clinical.variable import Variable

__all__ = [
    "ClinicalCase",
    "ClinicalModels",
    "Description",
    "Variable",
    "candidates",
    "describe",
    "understand",
]
