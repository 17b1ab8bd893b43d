"""Who is in the cohort: the centres, and each patient's outcome, lesion and views."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from milcore.cohort.simulate.fields import stream
from milcore.cohort.simulate.ovarian.lesion import Lesion, Plane, draw_lesion, draw_view
from milcore.cohort.simulate.ovarian.scanner import SCANNERS, Scanner

MOST_IMAGES = 30
MEAN_IMAGES = {False: 5.77, True: 6.62}  # By malignancy, before the cap.


@dataclass(frozen=True)
class Centre:
    name: str
    patients: int
    malignant: int
    scanner: Scanner
    gain: float  # Decibels: how bright its sonographers like their pictures.


CENTRES = (
    Centre("Centre A", 372, 164, SCANNERS[0], 0.0),
    Centre("Centre B", 268, 72, SCANNERS[1], 1.0),
    Centre("Centre C", 214, 109, SCANNERS[2], -1.0),
    Centre("Centre D", 171, 41, SCANNERS[3], 0.5),
    Centre("Centre E", 126, 48, SCANNERS[4], 1.5),
    Centre("Centre F", 98, 30, SCANNERS[5], -1.5),
    Centre("Centre G", 62, 28, SCANNERS[0], 3.0),
    Centre("Centre H", 51, 11, SCANNERS[2], 2.0),
    Centre("Centre I", 42, 20, SCANNERS[1], -2.5),
    Centre("Centre J", 31, 7, SCANNERS[4], -2.0),
    Centre("Centre K", 22, 9, SCANNERS[3], -2.5),
)


@dataclass(frozen=True)
class Patient:
    centre: Centre
    malignant: bool
    age: int
    side: str
    gain: float
    lesion: Lesion
    views: tuple[Plane, ...]


@lru_cache(maxsize=4)
def _roster(seed: int) -> list[tuple[Centre, bool, int]]:
    """Centre, malignancy and image count of everyone. They are dealt, so every seed has the same totals."""
    rng = stream(seed, 0)
    places = [(centre, place < centre.malignant) for centre in CENTRES for place in range(centre.patients)]
    malignant = np.array([outcome for _, outcome in places])
    images = np.zeros(len(places), int)
    for outcome, mean in MEAN_IMAGES.items():
        members = malignant == outcome
        quantiles = (rng.permutation(members.sum()) + 0.5) / members.sum()
        images[members] = np.minimum(np.ceil(np.log(quantiles) / np.log(1 - 1 / mean)), MOST_IMAGES)
    roster = [(*place, int(count)) for place, count in zip(places, images, strict=True)]
    return [roster[index] for index in rng.permutation(len(roster))]


@lru_cache(maxsize=64)
def patient(seed: int, number: int) -> Patient:
    centre, malignant, images = _roster(seed)[number - 1]
    rng = stream(seed, number)
    lesion = draw_lesion(rng, malignant=malignant)
    mostly_young = lesion.content in ("ground glass", "clot", "dermoid")
    age = rng.normal(58, 13) if malignant else rng.normal(36, 9) if mostly_young else rng.normal(51, 14)
    return Patient(
        centre=centre,
        malignant=malignant,
        age=int(np.clip(age, 18, 91)),
        side="RT" if rng.uniform() < 0.5 else "LT",
        gain=rng.normal(0, 1.2),
        lesion=lesion,
        views=tuple(draw_view(rng, lesion) for _ in range(images)),
    )
