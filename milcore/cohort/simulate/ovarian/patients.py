"""Who is in the cohort: the centres, and each patient's mass and the planes that scan it, in millimetres."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np
from numpy.random import RandomState

from milcore.cohort.simulate.ovarian.scanner import SCANNERS, Scanner
from milcore.cohort.simulate.painting import stream

MOST_IMAGES = 30
MEAN_IMAGES = {False: 5.77, True: 6.62}  # By malignancy, before the cap.

Content = Literal["clear", "low-level", "ground glass", "clot", "dermoid", "solid"]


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
class Appearance:
    """A look that a mass can have, and its percentage of the benign and of the malignant masses."""

    name: str
    benign: int
    malignant: int
    contents: tuple[Content, ...]
    septated: bool = False
    nodular: bool = False


PATTERNS = (
    Appearance("unilocular cyst", 16, 1, ("clear", "clear", "low-level")),
    Appearance("ground-glass cyst", 18, 1, ("ground glass",)),
    Appearance("haemorrhagic cyst", 7, 0, ("clot",)),
    Appearance("dermoid-like cyst", 16, 1, ("dermoid",)),
    Appearance("multilocular cyst", 19, 7, ("clear", "low-level"), septated=True),
    Appearance("unilocular-solid", 9, 18, ("clear", "clear", "low-level", "ground glass"), nodular=True),
    Appearance("multilocular-solid", 8, 41, ("clear", "low-level"), septated=True, nodular=True),
    Appearance("solid", 7, 31, ("solid",)),
)
# How far, in standard deviations, malignant masses lie from benign ones on the hidden scale of
# aggressiveness. With the percentages above, it sets how much the classes overlap.
SEPARATION = 1.0
# A malignant cyst with papillary nodules is borderline below this irregularity: a fifth of the malignant.
BORDERLINE_IRREGULARITY = 0.4
DEPTHS = (50, 60, 70, 80, 90, 100, 120, 140, 160)


@dataclass(frozen=True)
class Lesion:
    """A ball about the origin. Locules, nodules and lobes are rows of x, y, z and radius."""

    pattern: Appearance
    content: Content
    radius: float
    elongation: float
    irregularity: float  # 0 is smooth and uniform; 1 is lobulated, thick-walled and heterogeneous.
    echogenicity: float
    locules: np.ndarray
    locule_echoes: np.ndarray
    nodules: np.ndarray
    lobes: np.ndarray
    shadowing: bool
    ascites: bool


@dataclass(frozen=True)
class Plane:
    """A plane through the lesion. The rows of `axes` point across the image, down it, and out of it."""

    axes: np.ndarray
    offset: float
    depth: int
    nodules: np.ndarray
    shows_solid_tissue: bool

    def cut(self, balls: np.ndarray) -> list[list[float]]:
        """Give each ball's place across and down, its distance from the plane, and its radius."""
        return np.column_stack([balls[:, :3] @ self.axes.T - (0, 0, self.offset), balls[:, 3]]).tolist()


@dataclass(frozen=True)
class Patient:
    centre: Centre
    malignant: bool
    age: int
    side: str
    gain: float
    lesion: Lesion
    views: tuple[Plane, ...]

    @property
    def diagnosis(self) -> str:
        if not self.malignant:
            return "benign"
        is_mild = self.lesion.irregularity < BORDERLINE_IRREGULARITY
        return "borderline" if self.lesion.pattern.nodular and is_mild else "malignant"


@lru_cache(maxsize=4)
def _roster(seed: int) -> list[tuple[Centre, bool, int]]:
    """Deal everyone a centre, a malignancy and an image count, so that every seed has the same totals."""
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
    lesion = _draw_lesion(rng, malignant=malignant)
    mostly_young = lesion.content in ("ground glass", "clot", "dermoid")
    age = rng.normal(58, 13) if malignant else rng.normal(36, 9) if mostly_young else rng.normal(51, 14)
    side, gain = "RT" if rng.uniform() < 0.5 else "LT", rng.normal(0, 1.2)
    views = tuple(_draw_view(rng, lesion) for _ in range(images))
    return Patient(centre, malignant, int(np.clip(age, 18, 91)), side, gain, lesion, views)


def _draw_lesion(rng: RandomState, *, malignant: bool) -> Lesion:
    shares = np.array([pattern.malignant if malignant else pattern.benign for pattern in PATTERNS])
    pattern = PATTERNS[rng.choice(len(PATTERNS), p=shares / shares.sum())]
    content = pattern.contents[rng.randint(len(pattern.contents))]
    aggressiveness = rng.normal(SEPARATION * malignant)
    irregularity = float(1 / (1 + np.exp(1.2 - 1.4 * aggressiveness)))
    radius = float(np.clip(27 * np.exp(0.13 * aggressiveness + rng.normal(0, 0.25)), 13, 60))
    locules = _locules(rng, radius, 3 + rng.poisson(2 + 17 * irregularity) if pattern.septated else 0)
    turbid = rng.uniform(size=len(locules)) < (0.6 if content == "low-level" else 0.12)
    if content == "dermoid":
        nodules = _on_wall(rng, radius, 1, size=rng.uniform(0.5, 0.95))
    else:
        count = 1 + rng.poisson(0.4 + 3.5 * irregularity) if pattern.nodular else 0
        nodules = _on_wall(rng, radius, count, size=0.2 + 0.32 * irregularity)
    bulging = content == "solid" or pattern.septated
    return Lesion(
        pattern=pattern,
        content=content,
        radius=radius,
        elongation=rng.uniform(1.03, 1.22),
        irregularity=irregularity,
        echogenicity=float(np.exp(rng.normal(0, 0.2))),
        locules=locules,
        locule_echoes=turbid * rng.uniform(0.06, 0.3, len(locules)),
        nodules=nodules,
        lobes=_balls(rng, 9 if bulging else 0, reach=radius * (0.42 + 0.25 * irregularity), size=radius / 2),
        shadowing=rng.uniform() < (0.85 if content == "dermoid" else 0.75 - 1.1 * irregularity),
        ascites=rng.uniform() < (0.02 + 0.42 * malignant * irregularity + 0.08 * irregularity),
    )


def _draw_view(rng: RandomState, lesion: Lesion) -> Plane:
    """Sonographers aim a third of their pictures at a nodule, and sweep through the mass for the rest."""
    out, towards = _unit(rng.normal(size=(2, 3)))
    offset = rng.uniform(-0.6, 0.6) * lesion.radius
    if len(lesion.nodules) and rng.uniform() < 0.35:
        out, offset = _unit(np.cross(lesion.nodules[0, :3], out)), 0.15 * offset
    across = _unit(towards - (towards @ out) * out)
    down = out[[1, 2, 0]] * across[[2, 0, 1]] - out[[2, 0, 1]] * across[[1, 2, 0]]
    wanted = 2 * lesion.radius * rng.uniform(1.0, 1.3) + 12
    depth = next((depth for depth in DEPTHS if depth >= wanted), DEPTHS[-1])
    nodules = _in_sight(lesion, out, offset)
    solid = lesion.content == "solid" or (lesion.pattern.nodular and len(nodules) > 0)
    return Plane(np.array([across, down, out]), offset, depth, nodules, solid)


def _in_sight(lesion: Lesion, out: np.ndarray, offset: float) -> np.ndarray:
    """Find the nodules that clearly stand into the cyst in this plane.

    Those it only grazes are not drawn at all, so that the picture and its `image_label` agree.
    """
    if not len(lesion.nodules):
        return lesion.nodules
    centres, radii = lesion.nodules[:, :3], lesion.nodules[:, 3]
    along = centres @ out
    from_axis = np.sqrt(np.maximum(np.square(centres).sum(axis=1) - along**2, 0))
    cut_radii = np.sqrt(np.maximum(radii**2 - (along - offset) ** 2, 0))
    height = np.sqrt(lesion.radius**2 - offset**2) - from_axis + cut_radii
    return lesion.nodules[(radii - np.abs(along - offset) > 0.22 * radii[0]) & (height > 0.5 * radii[0])]


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt(np.square(vectors).sum(axis=-1, keepdims=True))


def _balls(rng: RandomState, count: int, *, reach: float, size: float) -> np.ndarray:
    centres = reach * _unit(rng.normal(size=(count, 3)))
    return np.column_stack([centres, size * rng.uniform(0.75, 1.15, count)])


def _on_wall(rng: RandomState, radius: float, count: int, *, size: float) -> np.ndarray:
    """Place one main nodule, and smaller ones on the same side, so that many planes miss them all."""
    directions = _unit(_unit(rng.normal(size=3)) + rng.normal(0, 0.33, (count, 3)))
    radii = radius * size * np.where(np.arange(count) == 0, 1, rng.uniform(0.35, 0.8, count))
    return np.column_stack([directions * (radius - 0.5 * radii[:, None]), radii])


def _locules(rng: RandomState, radius: float, count: int) -> np.ndarray:
    """Seed a foam: each locule takes the space that is nearest to it in units of its own radius."""
    locules = _balls(rng, count, reach=radius, size=radius)
    locules[:, :3] *= rng.uniform(0.35, 0.9, (count, 1))
    locules[:, 3] *= rng.uniform(0.6, 1.1, count)
    return locules
