"""Who is tested in which fold. A patient never stands on both sides."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from milcore.doors import setting
from milcore.errors import MilcoreError
from milcore.mil.recipe import Recipe
from milcore.outcome import CLASS, Outcome
from milcore.tables.classes import read_class, write_class
from milcore.words import counted, in_words, listing

OTHER_CENTRES = "Other centres"
SMALL_CENTRE = 0.05


@dataclass(frozen=True)
class Split:
    """Positions in the bags table."""

    validation: str
    fold: str
    train: np.ndarray
    tuning: np.ndarray
    """Held out of training for early stopping and the threshold. Empty if the recipe needs neither."""
    test: np.ndarray

    @property
    def held_out(self) -> dict[str, np.ndarray]:
        """The bags that are scored, by their role."""
        return {"test": self.test} | ({"tuning": self.tuning} if len(self.tuning) else {})


def make_splits(bags: pd.DataFrame, recipe: Recipe, classes: Outcome | None = None) -> list[Split]:
    """Split as the recipe says. With one centre `loco` is left out, unless nothing else was asked for."""
    folds = recipe.folds if "kfold" in recipe.validation else 1
    if classes and (fault := rare_classes(bags, classes, recipe.classes, folds)):
        raise MilcoreError(fault)
    seed = recipe.seed if recipe.split_seed is None else recipe.split_seed
    splits: list[Split] = []
    if "kfold" in recipe.validation:
        splits += _kfold(bags, recipe, seed)
    if "loco" in recipe.validation and centre_groups(bags).nunique() > 1:
        splits += _loco(bags, recipe, seed)
    if not splits:
        raise MilcoreError(
            "Leaving one centre out needs two or more centres with at least 5% of the patients. "
            f"Add a center column to the table, or use {setting('validation', 'kfold')}."
        )
    for split in splits:
        _check_outcomes(bags, split)
    return splits


def centre_groups(bags: pd.DataFrame) -> pd.Series:
    """Each bag's centre, with those under 5% of the patients merged."""
    patients = bags.groupby("center")["patient"].transform("nunique")
    large = (patients >= SMALL_CENTRE * bags["patient"].nunique()) & (bags["center"] != "")
    return bags["center"].where(large, OTHER_CENTRES)


def patient_folds(labels: np.ndarray, patients: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """A fold from 0 for each bag, stratified by label and grouped by patient."""
    from sklearn.model_selection import StratifiedGroupKFold  # Over a second, which no report should wait.

    groups = pd.factorize(patients)[0]
    folds = min(folds, groups.max() + 1, np.bincount(labels).max())
    assigned = np.zeros(len(labels), dtype=int)
    if folds < 2:  # One patient of each outcome: nobody can be held out.
        return assigned
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        splitter = StratifiedGroupKFold(folds, shuffle=True, random_state=seed)
        for fold, (_, test) in enumerate(splitter.split(labels, labels, groups)):
            assigned[test] = fold
    return assigned


def splits_table(bags: pd.DataFrame, splits: list[Split]) -> pd.DataFrame:
    rows = [
        (split.validation, split.fold, bag, role)
        for split in splits
        for role, members in split.held_out.items()
        for bag in bags["bag"].iloc[members]
    ]
    return pd.DataFrame(rows, columns=["validation", "fold", "bag", "role"])


def saved_splits(bags: pd.DataFrame, table: pd.DataFrame) -> list[Split]:
    """Read a `splits_table` back, for those of its bags that remain, whatever their labels are now."""
    splits = []
    for (validation, fold), rows in table.groupby(["validation", "fold"], sort=False):
        test, tuning = (bags["bag"].isin(rows["bag"][rows["role"] == role]) for role in ("test", "tuning"))
        train = ~tuning & ~bags["patient"].isin(bags["patient"][test])
        if test.any():
            splits.append(Split(str(validation), str(fold), *map(np.flatnonzero, (train, tuning, test))))
            _check_outcomes(bags, splits[-1])
    return splits


def rare_classes(bags: pd.DataFrame, outcome: Outcome, entries: Sequence[str], folds: int) -> str:
    """Say which classes cannot fill the folds, with a grouping of the listed `entries` that would."""
    patients = {name: set(bags["patient"][bags[CLASS] == name]) for name in outcome.classes}
    rare = [
        f"'{name}' has {counted(len(own), 'patient')}" for name, own in patients.items() if len(own) < folds
    ]
    if not rare:
        return ""
    fault = f"The class {in_words(rare)}, too few {f'for {folds} folds' if folds > 1 else 'to train on'}."
    groups = _filled_groups(patients, outcome, folds)
    if len(groups) < 2:
        return f"{fault} Add patients, or use fewer folds with {setting('folds', 'N')}."
    written = dict(zip(outcome.classes, entries, strict=True))
    grouping = ",".join(
        write_class(" or ".join(group), [label for name in group for label in read_class(written[name])[1]])
        if len(group) > 1
        else written[group[0]]
        for group in groups
    )
    steps = [f"grouping {in_words(group)}" for group in groups if len(group) > 1]
    steps += [f"leaving out {name}" for name, own in patients.items() if not own]
    return f"{fault} Try {', and '.join(steps)}, with {setting('classes', grouping)}."


def _filled_groups(patients: Mapping[str, set[str]], outcome: Outcome, folds: int) -> list[list[str]]:
    """Join each rare class to its nearest, on its own side if it can be, until all fill the folds."""
    groups = [[name] for name in patients if patients[name]]

    def size(group: list[str]) -> int:
        return len(set().union(*(patients[name] for name in group)))

    while len(groups) > 1 and size(rarest := min(groups, key=size)) < folds:
        place, side = groups.index(rarest), rarest[0] in outcome.positive
        _, _, _, other = min(
            ((group[0] in outcome.positive) != side, abs(number - place), size(group), number)
            for number, group in enumerate(groups)
            if number != place
        )
        first, second = sorted((place, other))
        groups[first] += groups.pop(second)
    return groups


def _kfold(bags: pd.DataFrame, recipe: Recipe, seed: int) -> Iterator[Split]:
    strata = _strata(bags)
    fewest = min(bags["patient"][strata == label].nunique() for label in range(max(strata.max() + 1, 2)))
    if fewest < recipe.folds:
        raise MilcoreError(
            f"The rarer outcome has {counted(fewest, 'patient')}, too few for {recipe.folds} folds. "
            f"Add patients, or use fewer folds with {setting('folds', 'N')}."
        )
    assigned = patient_folds(strata, bags["patient"].to_numpy(), recipe.folds, seed)
    for fold in range(recipe.folds):
        test = assigned == fold
        tuning = (assigned == (fold + 1) % recipe.folds) & recipe.holds_out_tuning
        yield Split("kfold", str(fold + 1), *map(np.flatnonzero, (~test & ~tuning, tuning, test)))


def _loco(bags: pd.DataFrame, recipe: Recipe, seed: int) -> Iterator[Split]:
    centres = centre_groups(bags)
    for centre in sorted(centres.unique(), key=lambda name: (name == OTHER_CENTRES, name)):
        test = (centres == centre).to_numpy()
        # A patient who was also seen at the test centre is kept out of training altogether.
        rest = np.flatnonzero(~bags["patient"].isin(bags["patient"][test]))
        _check_outcomes(bags, Split("loco", centre, rest, rest[:0], np.flatnonzero(test)))
        tuning = np.zeros(len(rest), dtype=bool)
        if recipe.holds_out_tuning:
            labels, patients = _strata(bags)[rest], bags["patient"].to_numpy()[rest]
            tuning = patient_folds(labels, patients, recipe.folds, seed) == 0
        yield Split("loco", centre, rest[~tuning], rest[tuning], np.flatnonzero(test))


def _strata(bags: pd.DataFrame) -> np.ndarray:
    return pd.factorize(bags[CLASS], sort=True)[0] if CLASS in bags else bags["label"].to_numpy()


def _check_outcomes(bags: pd.DataFrame, split: Split) -> None:
    for role, members in (("training", split.train), ("validation", split.tuning)):
        if (role == "training" or len(members)) and bags["label"].iloc[members].nunique() < 2:
            fewer = f"fewer folds with {setting('folds', 'N')}"
            hint = setting("validation", "kfold") if split.validation == "loco" else fewer
            raise MilcoreError(
                f"With '{split.fold}' as the {split.validation} test fold, the {role} patients do not have "
                f"both outcomes. Add patients, or use {hint}."
            )
    if CLASS in bags and (absent := sorted({*bags[CLASS]} - {*bags[CLASS].iloc[split.train]})):
        other = f", or use {setting('validation', 'kfold')}" if split.validation == "loco" else ""
        raise MilcoreError(
            f"With '{split.fold}' as the {split.validation} test fold, no training patient has "
            f"{listing(absent)}. Group that class with another{other}."
        )
