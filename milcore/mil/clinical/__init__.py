"""What the clinician already knows: a table's columns as variables, and the models fitted on them."""

from milcore.mil.clinical.case import ClinicalCase, ClinicalStep
from milcore.mil.clinical.columns import candidates, understand
from milcore.mil.clinical.description import Description, describe
from milcore.mil.clinical.models import ClinicalModels
from milcore.mil.clinical.variable import CaseValue, Variable

__all__ = [
    "CaseValue",
    "ClinicalCase",
    "ClinicalModels",
    "ClinicalStep",
    "Description",
    "Variable",
    "candidates",
    "describe",
    "understand",
]
