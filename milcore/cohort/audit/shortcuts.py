"""Whether the outcome follows from what is not anatomy, what that would mean, and what to do."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from milcore.cohort.model import Problem
from milcore.stats.shortcuts import Fact, Link, Outcomes, find_links, standings
from milcore.words import counted, in_words, natural_key

FEWEST_PATIENTS = 5
"""With fewer of one outcome, nothing is looked for."""
_FALSE_ALARMS, _FALSE_ALARMS_OF_CENTRE = 0.04, 0.005
_SMALLEST_CENTRE = 10
_SEPARATE_SOURCES = 0.8
"""The centre's AUROC from which the outcomes come mostly from different places."""
_PATIENTS_PER_RUN, _MOST_RUNS = 25, 8
_MOST_GROUPS = 8
_SEPARATELY = (
    "but the two outcomes may have been collected at different times or in different ways, which can show "
    "in the images. "
)
_COMPARE = (
    "If their sources differ, add cases so that each has both outcomes, or validate on consecutive patients."
)


@dataclass(frozen=True)
class Trait:
    title: str
    advice: str
    unit: str = ""
    """Of an amount, in the singular."""


CENTRE = Trait(
    "the centre",
    "It is usual for an outcome to be commoner at some centres, and no fault of the data. But a model may "
    "recognise a centre by its images, so judge it within each centre, and with each left out.",
)
FOLDER = Trait(
    "the folder",
    "A model never sees a folder's name, so this is harmless if the files were only sorted after "
    f"collection. Ask whether each folder came from a source or an export of its own. {_COMPARE}",
)
_ORDERS = {
    "id_order": Trait(
        "the order of patient ids",
        f"A model never sees an id, {_SEPARATELY}Ask how the patients were numbered. {_COMPARE}",
    ),
    "file_order": Trait(
        "the order of file names",
        f"A model never sees a file's name, {_SEPARATELY}Ask how the files were named. {_COMPARE}",
    ),
    "date_order": Trait(
        "the date of the scan",
        "Equipment and habits change over time, and that can show in the images. Keep to a period in which "
        "both outcomes were collected, or validate on later patients.",
    ),
}
_GROUPS = {
    "folder": FOLDER,
    "file_type": Trait(
        "the file type", "A model can see how a picture was compressed. Export all scans again in one way."
    ),
    "scanner": Trait(
        "the scanner model",
        "A model can recognise a scanner. Keep to scanners that saw both outcomes, or give the scanner as "
        "the centre, so that each is held out in turn.",
    ),
}
_SIZE = Trait(
    "the image size",
    "A model can see a picture's shape and sharpness even after resizing. Export all scans at one size, "
    "uncropped. If each was cropped to its lesion, the size is partly anatomy.",
    "pixel",
)
_COLOUR = Trait(
    "the use of colour",
    "A model can see Doppler, tints and coloured marks, which may only show what the examiner suspected. "
    "Use the same kinds of image for both outcomes, or leave out those in colour.",
)
_COUNT = Trait(
    "the number of images",
    "The number of images may only show what the examiner suspected. A method that goes by the most "
    "suspicious image rises with it, and an average falls if the extra images are normal. Take the same "
    "views of every patient if you can.",
    "image",
)


@dataclass(frozen=True, eq=False)
class Shortcut:
    """A trait as it was checked. It is a shortcut only if its link is `clear`."""

    trait: Trait
    link: Link
    outcomes: Outcomes
    """Of the link's bags."""
    centres: tuple[str, ...]
    """Those that it was measured at, unless that is all."""
    shown: pd.Series
    """For each of those bags, a group's name or an amount."""

    @cached_property
    def profile(self) -> pd.DataFrame:
        """`cases` and `events` in a few groups, by their names."""
        return _profile(self.shown, self.outcomes.labels, self.trait.unit)

    @property
    def title(self) -> str:
        place = in_words(self.centres) if len(self.centres) <= 3 else counted(len(self.centres), "centre")
        return f"{self.trait.title} at {place}" if self.centres else self.trait.title

    @property
    def warns(self) -> bool:
        is_usual = self.trait is CENTRE and (self.link.auroc.estimate or 0) < _SEPARATE_SOURCES
        return self.link.clear and not is_usual

    def problem(self, positive: str) -> Problem:
        shares = self.profile["events"] / self.profile["cases"]
        low, high = (
            f"{shares[group]:.0%} of {counted(self.profile['cases'][group], 'case')} ({group})"
            for group in (shares.idxmin(), shares.idxmax())
        )
        message = (
            f"With no look at the anatomy, the outcome can be guessed from {self.title}, with a "
            f"cross-validated AUROC of {self.link.auroc.estimate:.2f} (0.5 is chance). The share that is "
            f"{positive} runs from {low} to {high}. {self.advice}"
        )
        return Problem("shortcut", message, "warning" if self.warns else "note")

    @property
    def advice(self) -> str:
        if self.trait is CENTRE and self.warns:
            return (
                "The outcomes come mostly from different centres, and a model can recognise a centre by its "
                "images. Add cases so that each centre has both, or judge the model within each centre."
            )
        return self.trait.advice


def check_shortcuts(bags: pd.DataFrame, traits: pd.DataFrame | None = None) -> list[Shortcut]:
    """Check the centre, and within centres each of the `traits`, which has a row for each of `bags`."""
    labels, patients = bags["label"].to_numpy(int), pd.factorize(bags["patient"])[0]
    if min(len(set(patients[labels == label])) for label in (0, 1)) < FEWEST_PATIENTS:
        return []
    centres = bags["center"].reset_index(drop=True)
    everywhere = Outcomes(labels, patients, np.zeros(len(bags), int))
    checked = _checked(everywhere, [(CENTRE, _grouped(centres), centres)], centres, _FALSE_ALARMS_OF_CENTRE)
    if traits is None:
        return checked
    large = pd.Series(patients).groupby(centres).transform("nunique") >= _SMALLEST_CENTRE
    within = Outcomes(labels, patients, pd.factorize(centres.where(large, ""))[0])
    return [
        *_checked(within, list(_readings(traits.reset_index(drop=True), within)), centres, _FALSE_ALARMS),
        *checked,
    ]


_Reading = tuple[Trait, Fact, pd.Series]
"""One way in which a trait may tell, and what the user is shown of each bag: a name or an amount."""


def _readings(traits: pd.DataFrame, outcomes: Outcomes) -> Iterator[_Reading]:
    patients = pd.Series(outcomes.patients).groupby(outcomes.strata).transform("nunique")
    runs = (patients // _PATIENTS_PER_RUN).clip(1, _MOST_RUNS)
    for column, trait in _ORDERS.items():
        known = traits[column].dropna()
        places = pd.Series(standings(known.to_numpy(), outcomes.strata[known.index]), known.index)
        places, shown = places.reindex(traits.index), max(runs.max(), 4)
        names = (places * shown).map(lambda part, shown=shown: f"part {int(part) + 1} of {shown}", "ignore")
        yield trait, Fact(places.to_numpy(), ordered=True), names
        # The cases of one outcome may also lie in the middle, or in several runs.
        yield trait, Fact(np.floor(places * runs).where(runs > 2).to_numpy(), ordered=False), names
    for column, trait in _GROUPS.items():
        yield trait, _grouped(traits[column]), traits[column]
    sized = traits.dropna(subset="width")
    shapes = pd.Series(map("{:.0f} × {:.0f}".format, sized["width"], sized["height"]), sized.index, dtype=str)
    shapes = shapes.reindex(traits.index, fill_value="")
    yield _SIZE, _grouped(shapes), shapes
    pixels = traits["width"] * traits["height"]
    # Between two sizes there is no order to find.
    yield (
        _SIZE,
        Fact(pixels.to_numpy() if pixels.nunique() > 2 else np.full(len(pixels), np.nan), True),
        pixels,
    )
    colour = pd.cut(
        traits["colour"], [-1, 0, 0.5, 1], labels=["none in colour", "up to half in colour", "most in colour"]
    )
    yield _COLOUR, Fact(traits["colour"].to_numpy(), ordered=True), colour.astype(object)
    yield _COUNT, Fact(traits["images"].to_numpy(), ordered=True), traits["images"]


def _grouped(names: pd.Series) -> Fact:
    return Fact(np.where(names == "", np.nan, pd.factorize(names)[0]), ordered=False)


def _checked(
    outcomes: Outcomes, readings: list[_Reading], centres: pd.Series, false_alarms: float
) -> list[Shortcut]:
    """Give each trait's strongest clear reading, or else its first."""
    links = find_links(outcomes, [fact for _, fact, _ in readings], false_alarms=false_alarms)
    best: dict[Trait, tuple[Link, pd.Series]] = {}
    for link, (trait, _, shown) in zip(links, readings, strict=True):
        if link and (trait not in best or _strength(link) > _strength(best[trait][0])):
            best[trait] = link, shown
    found = []
    for trait, (link, shown) in best.items():
        places = tuple(filter(None, centres[link.bags].unique()))
        places = () if len(places) == centres[centres != ""].nunique() else places
        found.append(Shortcut(trait, link, outcomes.part(link.bags), places, shown[link.bags]))
    return found


def _strength(link: Link) -> float:
    return (link.auroc.estimate or 0) * link.clear


def _profile(shown: pd.Series, labels: np.ndarray, unit: str) -> pd.DataFrame:
    if pd.api.types.is_numeric_dtype(shown):
        groups = shown.groupby(np.floor(standings(shown.to_numpy(), np.zeros(len(shown), int)) * 4))
        spans = [_span(low, high, unit) for low, high in zip(groups.min(), groups.max(), strict=True)]
        names, shown = spans, groups.ngroup().map(spans.__getitem__)
    else:
        counts = shown.value_counts()
        named = counts.index if len(counts) <= _MOST_GROUPS else counts.index[: _MOST_GROUPS - 1]
        names, shown = (
            [*sorted(named, key=natural_key), "all others"],
            shown.where(shown.isin(named), "all others"),
        )
    table = pd.Series(labels, shown.index).groupby(shown).agg(cases="size", events="sum")
    return table.loc[[name for name in dict.fromkeys(names) if name in table.index]]


def _span(low: float, high: float, unit: str) -> str:
    return f"{low:,.0f} to " * (low < high) + counted(int(high), unit)
