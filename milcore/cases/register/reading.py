"""The two tables that a register takes: a batch of cases without outcomes, and later their outcomes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import PurePosixPath

import pandas as pd

from milcore.analysis.series import collected
from milcore.cases.register.store import Register
from milcore.cohort import Cohort, ImportChoices
from milcore.cohort.archives import scans_home
from milcore.cohort.choices import FROM_FILE_NAME, NO_COLUMN
from milcore.cohort.classes import groups_to_validate, trained_classes
from milcore.cohort.columns import patient_in_path, settle_columns, side_column
from milcore.cohort.importing import import_cohort
from milcore.cohort.labels import (
    among,
    is_plainly_first,
    known_positives,
    listed_keys,
    outcome_candidates,
    outcome_key,
    outcomes,
)
from milcore.cohort.matching.folder import ImageFolder
from milcore.cohort.model import refuse_errors
from milcore.doors import setting
from milcore.errors import MilcoreError
from milcore.outcome import MOST_CLASSES
from milcore.study import Study
from milcore.tables.cells import identity
from milcore.tables.classes import read_class, write_class
from milcore.tables.dates import read_dates
from milcore.tables.headers import find_column
from milcore.tables.names import matching
from milcore.tables.table import Table, frame_table
from milcore.words import counted, listing


def code_of(patient: str, bag: str) -> str:
    """Name a case alike in every week's table, where a bag such as `OD` may stand without its patient."""
    rest = bag.removeprefix(patient)
    return bag if rest != bag and not rest[:1].isdigit() else "-".join(filter(None, (patient, bag)))


def folder_table(folder: ImageFolder) -> Table:
    """List scans that have no table. A patient's code is her folder's name, or the start of her files'."""
    paths = [PurePosixPath(path) for path in folder.files if folder.is_scan(path)]
    if not paths:
        raise MilcoreError(f"{folder.root} holds no scans. Give a folder with a folder for each patient.")
    # A zip wraps the patients' folders in one of its own.
    depth = int(len({path.parts[0] for path in paths}) == 1 and all(len(path.parts) > 2 for path in paths))
    if depth and not folder.root.resolve().is_relative_to(scans_home().resolve()):
        raise MilcoreError(
            f"{folder.root} holds only {listing(paths[0].parts[:1])}, with folders inside it. If those are "
            "the patients, choose that folder. If it is one patient's, give a table that names her."
        )
    codes = [
        path.parts[depth] if path.parent.parts else patient_in_path(path.name, FROM_FILE_NAME)
        for path in paths
    ]
    return frame_table(
        pd.DataFrame({"patient": codes, "image": map(str, paths)}), folder.root / folder.root.name
    )


def read_batch(study: Study, table: Table, folder: ImageFolder, choices: ImportChoices) -> Cohort:
    """Read cases without their outcomes. Each bag gets its code, a `date` and perhaps a `call`."""
    day, call = (find_column(table.headers, role, table.name) for role in ("date", "call"))
    days = read_dates(table, day) if day else pd.Series("", table.cells.index, dtype=str)
    calls = _calls(study, table, call, choices) if call else pd.Series("", days.index, dtype=str)
    rest = replace(table, cells=table.cells.drop(columns=list(filter(None, (day, call)))))
    imported = import_cohort(rest, folder, choices.changed(outcomes="none"))
    refuse_errors(imported.problems)
    cohort, rows = imported.cohort, imported.rows.assign(date=days, call=calls)
    by_bag = rows.groupby("bag")
    called = rows[rows["call"] != ""]
    for row in called.index[called.groupby("bag")["call"].transform("nunique") > 1]:
        raise MilcoreError(f"{table.place(row, str(call))}: this case has two calls. Keep one.")
    bags, notes = cohort.bags.join(by_bag[["date", "call"]].max(), on="bag"), list(cohort.notes)
    if undated := int((bags["date"] == "").sum()):
        notes.append(f"With no date in a 'date' column, today's stands in for {counted(undated, 'case')}.")
    if imported.columns.label and table.filled(imported.columns.label).any():
        notes.append(
            f"Column '{imported.columns.label}' is not read. Enter outcomes once the cases are registered."
        )
    names = study.manifest.recipe.covariates
    if names and not any(matching(name, list(bags.columns)) for name in names):
        bags = bags.assign(**dict.fromkeys(names, ""))
        notes.append(f"There is no value of {listing(names)}, so the images' risk comes first.")
    codes = dict(zip(bags["bag"], map(code_of, bags["patient"], bags["bag"]), strict=True))
    bags = bags.assign(bag=bags["bag"].map(codes), date=bags["date"].replace("", date.today().isoformat()))
    images = cohort.images.assign(bag=cohort.images["bag"].map(codes))
    return replace(cohort, bags=bags, images=images, notes=tuple(notes))


def _calls(study: Study, table: Table, column: str, choices: ImportChoices) -> pd.Series:
    """Read calls as the sides of the study's view. A class stands for its side."""
    outcome = study.manifest.outcome
    if not outcome.has_many:
        return class_names(study, table, column, choices)
    sides = {name: outcome.label_names[name in outcome.positive] for name in outcome.classes}
    said = table.cells[column].map(outcome_key).map({outcome_key(side): side for side in outcome.label_names})
    others = replace(table, cells=table.cells[said.isna()])
    return said.fillna(class_names(study, others, column, choices).map(sides)).fillna("").astype(str)


def _listed_classes(study: Study, table: Table, column: str, choices: ImportChoices) -> dict[str, str]:
    """Find each label's class, by the user's list, or else as the study was trained."""
    outcome, entries = study.manifest.outcome, study.manifest.recipe.classes
    found = trained_classes(outcome, entries, outcomes(table.cells[column]), table.dictionary[column])
    if choices.classes:
        groups = groups_to_validate(table, column, choices, outcome, entries)
        found |= {label: name for name in groups for label in groups[name]}
    return found


def _among_many(study: Study, table: Table, column: str, choices: ImportChoices) -> dict[str, str]:
    outcome, cells = study.manifest.outcome, table.cells[column]
    found = _listed_classes(study, table, column, choices)
    for value in (value for value in outcomes(cells) if value not in found):
        row = cells.index[cells.map(outcome_key) == outcome_key(value)][0]
        raise MilcoreError(
            f"{table.place(row, column)}: {listing([value])} is none of "
            f"{listing(outcome.classes, limit=MOST_CLASSES)}. Correct it, or say which it is with "
            f"{setting('classes', write_class(outcome.classes[-1], [value]))}."
        )
    return found


def class_names(study: Study, table: Table, column: str, choices: ImportChoices) -> pd.Series:
    """Read a column as the study's classes. It may hold one alone, and a blank stays blank."""
    table.check_computed(column)
    read = _among_many if study.manifest.outcome.has_many else _among_two
    by_key = {outcome_key(value): name for value, name in read(study, table, column, choices).items()}
    return table.cells[column].map(lambda cell: by_key.get(outcome_key(cell), "")).astype(str)


def _among_two(study: Study, table: Table, column: str, choices: ImportChoices) -> dict[str, str]:
    cells, recipe, names = table.cells[column], study.manifest.recipe, study.manifest.label_names
    values = outcomes(cells)
    stated = choices.negative, choices.positive
    listed = [read_class(entry)[1] for entry in recipe.classes] or [[], []]
    learnt = [
        [name, *name.split(" or "), group or "", *labels]
        for name, group, labels in zip(names, (recipe.negative, recipe.positive), listed, strict=True)
    ]

    def on(sides: Sequence[Sequence[str]]) -> dict[str, str]:
        return {value: name for name, side in zip(names, sides, strict=True) for value in among(values, side)}

    found = on(learnt) | _listed_classes(study, table, column, choices) | on(stated)
    # Codes such as 1 and "yes" mean the outcome whose risk is given, unless that is the healthy one, or the
    # outcomes have codes of their own: beside a positive 2, a 1 is negative.
    has_usual_codes = known_positives(list(names)) != [names[0]] and all(
        known_positives([label]) == [label] * is_positive
        for is_positive in (False, True)
        for label in listed_keys(values, [*learnt[is_positive], *stated[is_positive]])
        if _is_code(label)
    )
    for value in (value for value in values if value not in found):
        positive = known_positives([value]) if has_usual_codes and _is_code(value) else None
        if positive is None:
            row = cells.index[cells.map(outcome_key) == outcome_key(value)][0]
            raise MilcoreError(
                f"{table.place(row, column)}: {listing([value])} is neither {listing(names, last='nor')}. "
                f"Correct it, or say which it is with {setting('positive', value)} or "
                f"{setting('negative', value)}."
            )
        found[value] = names[bool(positive)]
    return found


def _is_code(label: str) -> bool:
    return len(label) == 1 or label.isdigit() or known_positives([label, "0"]) is not None


@dataclass(frozen=True)
class Outcomes:
    """What a table would change in a register."""

    table: str
    new: Mapping[int, str]
    """Classes, by entry."""
    corrected: Mapping[int, str]
    notes: tuple[str, ...]

    @property
    def summary(self) -> str:
        return f"{counted(len(self.new), 'new outcome')} and {counted(len(self.corrected), 'correction')}"

    def record(self, register: Register, *, author: str = "") -> None:
        register.record_outcomes({**self.new, **self.corrected}, reason=f"From {self.table}", author=author)


def read_outcomes(register: Register, table: Table, choices: ImportChoices) -> Outcomes:
    """Match each row to an entry, by its code or by its patient if she has only one."""
    if choices.label is None and len(found := outcome_candidates(table)) > 1 and not is_plainly_first(found):
        raise MilcoreError(
            f"{table.name}: {listing(found)} could each be the outcome. Choose with "
            f"{setting('label', 'COLUMN')}."
        )
    columns = settle_columns(table, choices.changed(image=NO_COLUMN))
    classes = class_names(register.study, table, str(columns.label), choices)
    patients = table.filled(columns.patient)
    table.require(str(columns.patient), (patients == "") & (classes != ""), "the patient is missing")
    parts = [table.filled(header) for header in columns.bag or filter(None, [side_column(table)])]
    standing = register.standing()
    by_code, by_patient = (
        collected((identity(entry[key]), entry) for entry in standing) for key in ("code", "patient")
    )
    given: dict[int, tuple[int, str]] = {}
    unknown = []
    for row, name in classes[classes != ""].items():
        patient, bag = patients[row], "-".join(filter(None, (part[row] for part in parts)))
        code = code_of(patient, bag)
        matches = by_code.get(identity(code)) or (by_code if bag else by_patient).get(identity(patient), [])
        matches = matches or by_code.get(identity(patient), [])
        if len(matches) > 1:
            codes = listing([entry["code"] for entry in matches], last="or")
            raise MilcoreError(
                f"{table.place(row, str(columns.patient))} could be {codes}. Give the case's code."
            )
        if not matches:
            unknown.append(code)
        elif (first := given.setdefault(matches[0]["id"], (row, name)))[1] != name:
            raise MilcoreError(
                f"{table.name}, rows {first[0]} and {row}: '{code}' has two outcomes. Correct one."
            )
    if unknown and not given:
        raise MilcoreError(
            f"{table.name}: {register.name} has none of {listing(unknown)}. Check the codes and the study."
        )
    changed = [(entry, given[entry["id"]][1]) for entry in standing if entry["id"] in given]
    changed = [(entry, name) for entry, name in changed if entry["outcome"] != name]
    notes = list(table.notes)
    if unknown:
        notes.append(f"Passed over, as not in the register: {listing(list(dict.fromkeys(unknown)))}.")
    if corrections := [f"{e['code']}: {e['outcome']} to {name}" for e, name in changed if e["outcome"]]:
        notes.append(f"Corrected, with the earlier outcome kept in the history: {listing(corrections)}.")
    new = {entry["id"]: name for entry, name in changed if not entry["outcome"]}
    return Outcomes(
        table.name, new, {entry["id"]: name for entry, name in changed if entry["outcome"]}, tuple(notes)
    )
