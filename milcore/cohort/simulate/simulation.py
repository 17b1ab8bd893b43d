"""The few values that name a simulated cohort, and so fix every pixel of it."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, model_validator

from milcore.errors import MilcoreError

# Studies store no simulated images, only this record. Any change to the pixels needs a new version.
GENERATOR_VERSION = 1
FULL_SIZE = {"ovarian": 1457, "cornea": 150}


class Simulation(BaseModel):
    """`patients` keeps the first N only; a patient's images are the same whatever N is."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    kind: Literal["ovarian", "cornea"]
    seed: int = 0
    patients: int | None = None
    version: int = GENERATOR_VERSION

    @property
    def size(self) -> int:
        return FULL_SIZE[self.kind] if self.patients is None else self.patients

    @model_validator(mode="after")
    def _can_be_generated(self) -> Self:
        if self.version != GENERATOR_VERSION:
            raise MilcoreError(
                f"These images came from version {self.version} of the {self.kind} generator, and this "
                f"milcore has version {GENERATOR_VERSION}. Use the release of milcore that made them."
            )
        if not 1 <= self.size <= FULL_SIZE[self.kind]:
            raise MilcoreError(
                f"The simulated {self.kind} cohort cannot have {self.size} patients. "
                f"Ask for 1 to {FULL_SIZE[self.kind]}."
            )
        if self.seed < 0:
            raise MilcoreError(f"The seed {self.seed} is negative. Use 0 or more.")
        return self
