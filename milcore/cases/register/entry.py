"""What the register keeps of a case."""

import datetime
import json
import sqlite3
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Literal, Self

from milcore.cases.case import Case, Risk
from milcore.errors import MilcoreError, explained
from milcore.imaging.bags import BagWarning, Instance
from milcore.study import layout
from milcore.tables.cells import identity
from milcore.tables.names import matching

Blinding = Literal["open", "call", "silent"]
"""When a new case's risk shows: at once, after the clinician's call, or not while its outcome is pending."""
LONGEST_CODE = 100
IMAGES = "register"
"""The part of the home folder that holds the kept images."""
_AS_JSON = ("columns", "risks", "thresholds", "warnings")


class RefusedError(MilcoreError):
    """One case may not enter the register. Others still may."""


@dataclass(frozen=True, kw_only=True)
class Entry:
    code: str
    """The study code of the case."""
    patient: str
    date: str
    """Of the scan, as 2026-03-06."""
    center: str = ""
    columns: Mapping[str, str] = field(default_factory=dict)
    """The clinical values, and whatever else a table said of the case."""
    call: str = ""
    """The side of the study's view that the clinician expected, by name."""
    method: str
    """Whose risk came first."""
    risks: Mapping[str, Mapping[str, Mapping[str, float]]]
    """By method, then `raw` or `shown`, then by the name of each class."""
    zone: str = ""
    thresholds: Mapping[str, Any] = field(default_factory=dict)
    """`positive` by method, and under `triage` those behind the zone."""
    build: str
    recalibration: str = ""
    """Its description."""
    images: int
    unfamiliar: int = 0
    """How many of the images."""
    warnings: Sequence[str] = ()
    """Their kinds alone, since their messages name files, and a file's name may be the patient's."""
    simulated: bool = False
    author: str = ""

    def __post_init__(self) -> None:
        if not 0 < len(self.code.strip()) <= LONGEST_CODE:
            raise RefusedError(f"Give the case a study code of up to {LONGEST_CODE} characters, and no name.")

    @classmethod
    def of(
        cls,
        case: Case,
        *,
        code: str,
        day: datetime.date,
        warnings: Sequence[BagWarning],
        patient: str = "",
        **known: Any,
    ) -> Self:
        """Freeze a case as it is shown."""
        names, lead = case.study.manifest.outcome.classes, case.risk()
        shown = {method: case.risk(method) for method in case.methods}

        def by_class(risk: Risk) -> dict[str, float]:
            return dict(zip(names, risk.classes.tolist(), strict=True))

        return cls(
            code=code.strip(),
            patient=(patient or code).strip(),
            date=day.isoformat(),
            columns=dict(case.columns),
            method=case.method,
            risks={
                method: {"raw": by_class(case.raw_risk(method)), "shown": by_class(risk)}
                for method, risk in shown.items()
            },
            zone=lead.zone or "",
            thresholds={
                "positive": {method: risk.threshold for method, risk in shown.items()},
                "triage": asdict(lead.zones) if lead.zones else None,
            },
            build=case.study.manifest.build,
            recalibration=case.recalibration.description if case.recalibration else "",
            images=len(case.kept),
            unfamiliar=len(case.unfamiliar - case.left_out),
            warnings=sorted({warning.kind for warning in warnings if not warning.is_note}),
            **known,
        )

    def has_code_of(self, other: "Entry") -> bool:
        return identity(self.code) == identity(other.code)

    def succeeding(self, earlier: "Entry", covariates: Sequence[str]) -> Self:
        """Take over the call, which was made before any risk was seen.

        Under the same code, take over too what only a batch's table could say of the case.
        """
        if not self.has_code_of(earlier):
            return replace(self, call=earlier.call)
        others = {name: text for name, text in earlier.columns.items() if not matching(name, covariates)}
        return replace(
            self,
            call=earlier.call,
            patient=earlier.patient,
            center=self.center or earlier.center,
            columns={**others, **self.columns},
        )

    @property
    def row(self) -> dict[str, Any]:
        return vars(self) | {name: json.dumps(getattr(self, name)) for name in _AS_JSON}


@dataclass(frozen=True, kw_only=True)
class Stored(Entry):
    """An entry with what became of it. If it is `hidden`, it has no `risks` and no `zone`."""

    id: int
    key: str | None
    """Names the file of its images. Where an earlier entry has none, its `id` does."""
    at: str
    blinding: Blinding
    outcome: str
    """The class, by name. Empty while pending."""
    withdrawn: str
    """The reason. Empty while it stands."""
    successor: int | None
    hidden: bool

    @classmethod
    def read(cls, row: sqlite3.Row, sides: tuple[str, str]) -> Self:
        """Read a row. A call of "not" one of the `sides` is the other."""
        values = {name: row[name] for name in _STORED}
        denials = {f"not {other}": own for own, other in (sides, sides[::-1])}
        values["call"] = denials.get(row["call"], row["call"])
        values |= {name: json.loads(row[name]) for name in _AS_JSON}
        if row["hidden"]:
            values |= {"risks": {}, "zone": ""}
        return cls(**values)

    @property
    def images_file(self) -> Path:
        """Where its images lie as a saved case, if they were kept."""
        return layout.filed_under(IMAGES, self.key or str(self.id), ".zip")

    def delete_images(self) -> None:
        with explained(f"Could not delete {self.images_file}"):
            self.images_file.unlink(missing_ok=True)


_STORED = [known.name for known in fields(Stored)]


@dataclass(frozen=True)
class Pictures:
    """What a case's images are known by, whether or not they are kept."""

    digests: tuple[str, ...]
    fingerprints: tuple[str, ...]

    @classmethod
    def of(cls, instances: Sequence[Instance]) -> Self:
        pictures = [instance for instance in instances if not instance.blank]
        fingerprints = (code for instance in pictures for code in instance.fingerprints)
        return cls(tuple(sorted(instance.digest for instance in pictures)), tuple(fingerprints))
