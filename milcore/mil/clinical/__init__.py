"""What the clinician already knows: a table's columns as variables, and the models fitted on them."""

from milcore.mil.clinical.case import ClinicalCase, ClinicalStep
from milcore.mil.clinical.columns import candidates, understand
from milcore.mil.clinical.description import Description, describe
from milcore.mil.clinical.models import ClinicalModels
from milcore.mil.clinical.variable import Value, Variable

__all__ = [
    "ClinicalCase",
    "ClinicalModels",
    "ClinicalStep",
    "Description",
    "Value",
    "Variable",
    "candidates",
    "describe",
    "understand",
]
