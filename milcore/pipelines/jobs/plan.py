"""What a job is to do with the clean table that lies beside it."""

import json
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from milcore.cohort.choices import ImportChoices
from milcore.cohort.flow import Flow
from milcore.cohort.saving import saved_names
from milcore.errors import MilcoreError
from milcore.mil.recipe import Recipe


class JobPlan(BaseModel):
    format: Literal[2] = 2
    recipes: dict[str, Recipe]
    """The studies to train, by name."""
    validates: Path | None = None
    """Or the study whose locked models are to be applied."""
    choices: ImportChoices
    """How the clean table is read, with the folder of its scans."""
    flow: Flow | None = None
    """Who was left out of the user's own table, and why."""
    table: Path
    """Where the user's own table lay."""


def read_plan(path: Path) -> JobPlan:
    try:
        return JobPlan.model_validate(_upgraded(json.loads(path.read_bytes()), path.parent.name))
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise MilcoreError(
            f"{path.parent} is damaged, or from a newer milcore. Discard it and import the cohort again."
        ) from error


def _upgraded(document: dict[str, Any], job_name: str) -> dict[str, Any]:
    if document["format"] == 1:
        negative, positive = document["label_names"]
        choices = {"images": document["images"], "positive": saved_names((negative, positive))[1]}
        choices |= {"negative_name": negative, "positive_name": positive}
        return document | {"format": 2, "recipes": {job_name: document["recipe"]}, "choices": choices}
    return document
