"""Who is in the cohort: each patient's eyes, and the ulcer in three dimensions. Lengths are millimetres."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.random import RandomState

from milcore.cohort.simulate.painting import stream

ANGLES = (0, 30, 60, 90, 120, 150)
FINDINGS = {
    "infiltrate": 66,
    "stromal thinning": 38,
    "descemetocele": 22,
    "perforation with iris plug": 15,
    "perforation": 9,
}
THINNING = {"infiltrate": (0.0, 0.25), "stromal thinning": (0.4, 0.8), "descemetocele": (0.9, 0.96)}
WITH_HEALTHY_FELLOW = 0.85
MISSING_A_SCAN = 0.05


@dataclass(frozen=True)
class Ulcer:
    """A disc of keratitis. The defaults describe a healthy cornea."""

    finding: str = "healthy"
    eccentricity: float = 0  # From the apex to its middle.
    bearing: float = 0  # Degrees, counted like the scans' angles.
    radius: float = 1
    density: float = 0
    oedema: float = 0
    crater: float = 1  # Radius.
    thinning: float = 0  # The share of the thickness that is lost in the middle of the crater.
    bulge: float = 0
    hole: float = 0  # Radius.
    iris_pull: float = 0  # 1 when the iris reaches the back of the ulcer.
    plaque: float = 0
    hypopyon: float = 0
    chamber: float = 1  # The share of its depth that the anterior chamber keeps.

    def place(self, angle: int) -> tuple[float, float]:
        """Find where its middle lies along the meridian, and how far beside it."""
        turn = np.radians(self.bearing - angle)
        return self.eccentricity * float(np.cos(turn)), self.eccentricity * abs(float(np.sin(turn)))

    def shows_hole(self, angle: int) -> bool:
        return self.place(angle)[1] < 0.9 * self.hole


@dataclass(frozen=True)
class Build:
    """What a patient's two eyes have in common."""

    curvature: float
    thickness: float
    chamber_depth: float
    pupil: float  # Radius.
    lens_haze: float


@dataclass(frozen=True)
class Eye:
    side: str
    age: int
    build: Build
    ulcer: Ulcer
    lids: tuple[float, float]  # From the apex to the upper and to the lower margin.
    angles: tuple[int, ...]


@lru_cache(maxsize=64)
def eyes(seed: int, number: int) -> tuple[Eye, ...]:
    findings = [finding for finding, count in FINDINGS.items() for _ in range(count)]
    finding = findings[stream(seed, 0).permutation(len(findings))[number - 1]]
    rng = stream(seed, number)
    age = int(np.clip(rng.normal(49, 14), 18, 85))
    build = Build(
        curvature=rng.normal(7.8, 0.22),
        thickness=rng.normal(0.54, 0.03),
        chamber_depth=rng.normal(3.35 - 0.011 * age, 0.22),
        pupil=rng.uniform(1.4, 2.9),
        lens_haze=age / 60 * rng.uniform(0.6, 1.3),
    )
    ulcers = [_ulcer(rng, finding)] + [Ulcer()] * (rng.uniform() < WITH_HEALTHY_FELLOW)
    sides = ("OD", "OS") if rng.uniform() < 0.5 else ("OS", "OD")
    return tuple(
        Eye(side, age, build, ulcer, (rng.uniform(4.3, 8.5), rng.uniform(5.6, 9.5)), _angles(rng, ulcer))
        for side, ulcer in zip(sides, ulcers, strict=False)
    )


def _ulcer(rng: RandomState, finding: str) -> Ulcer:
    perforated, plugged = finding.startswith("perforation"), finding.endswith("iris plug")
    thinning = rng.uniform(*THINNING.get(finding, (0.55, 0.85)))
    severity = float(np.clip(0.15 + 0.6 * thinning + rng.normal(0, 0.22), 0, 1))
    eccentricity = rng.uniform(1.2, 2.8) if thinning > 0.5 else rng.uniform(0.2, 2.6)
    # Some intact eyes have a shallow chamber or an adherent iris, and some perforations seal themselves.
    shallow = rng.uniform() < (0.7 if perforated else 0.25 * severity)
    flattened = (0.15, 0.65) if perforated else (0.4, 0.8)
    adherent = not perforated and rng.uniform() < 0.2 * thinning
    return Ulcer(
        finding=finding,
        eccentricity=eccentricity,
        bearing=rng.uniform(0, 360),
        radius=1.3 + 2.1 * severity * rng.uniform(0.6, 1.2),
        density=rng.uniform(0.35, 0.7) + 0.4 * severity,
        oedema=rng.uniform(0.05, 0.25) + 0.35 * severity,
        crater=rng.uniform(1.3, 2.2),
        thinning=thinning,
        bulge=rng.uniform(0.65, 1.15) if finding == "descemetocele" else rng.uniform(0, 0.4) * thinning,
        # Wide enough that the nearest meridian, at most 15° away, passes through it.
        hole=eccentricity * rng.uniform(0.3, 0.42) if perforated else 0,
        iris_pull=1 if plugged else rng.uniform(0.8, 1) * adherent,
        plaque=rng.uniform(0.2, 0.6) * (rng.uniform() < 0.5 * severity),
        hypopyon=rng.uniform(1.2, 3.2) * (rng.uniform() < 0.1 + 0.55 * severity),
        chamber=rng.uniform(*(flattened if shallow else (0.85, 1))),
    )


def _angles(rng: RandomState, ulcer: Ulcer) -> tuple[int, ...]:
    """A scan of the hole is never the one that is lost: the eye's label is read from its scans."""
    lost = ANGLES[rng.randint(len(ANGLES))] if rng.uniform() < MISSING_A_SCAN else None
    return tuple(angle for angle in ANGLES if angle != lost or ulcer.shows_hole(angle))
