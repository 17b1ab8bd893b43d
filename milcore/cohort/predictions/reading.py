"""A predictions table, in the long form that the analysis takes."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from milcore.cohort.choices import PredictionChoices
from milcore.cohort.classes import Groups, chosen_labels, class_groups
from milcore.cohort.labels import Labels, is_plainly_first, outcome_candidates, outcomes
from milcore.cohort.outcome_columns import restating_columns, restating_note
from milcore.cohort.predictions.class_risks import (
    Family,
    class_columns,
    no_class_risks,
    read_class_risks,
    stated_view,
    with_classes,
    with_percent_signs,
)
from milcore.cohort.predictions.risks import find_risks, implausible_risks, read_risks
from milcore.cohort.rows import disagreements
from milcore.doors import setting
from milcore.errors import MilcoreError
from milcore.outcome import CLASS, Outcome
from milcore.tables.cells import EXPORT_AS_TEXT, fold, is_rounded, one_spelling
from milcore.tables.dictionary_files import read_dictionary
from milcore.tables.headers import find_column, other_columns
from milcore.tables.identifiers import dropped_note, identifying_columns
from milcore.tables.numbers import fraction
from milcore.tables.table import Table, frame_table, read_table
from milcore.words import counted, listing

_DESCRIPTORS = ("id", "patient", "center", "fold", "method", "validation")
COLUMNS = (*_DESCRIPTORS, "label", "probability")
_CASE = ["method", "validation", "id"]


def read_predictions(
    path: str | Path, data: bytes | None = None, choices: PredictionChoices | None = None, **changes: Any
) -> pd.DataFrame:
    """One row per case and method, with `COLUMNS` and then the table's other columns as text.

    With `data`, `path` only names the table. Keywords change single `choices`. Of the result's `attrs`:

    - `label_names` is (negative, positive);
    - `outcome` is the `Outcome`. With more than two classes, the table has `CLASS` and its risk columns too;
    - `columns` has the headers that were used, under `label` and (a tuple) `probability`;
    - `dictionary` words the other columns;
    - `notes` says what was assumed or passed over, and last which columns were used.
    """
    choices = PredictionChoices.of(choices).changed(**changes)
    return _predictions(read_table(path, data, sheet=choices.sheet, encoding=choices.encoding), choices)


def predictions_from_frame(
    frame: pd.DataFrame, choices: PredictionChoices | None = None, **changes: Any
) -> pd.DataFrame:
    """As `read_predictions`. Only None and NaN are missing, so a centre may be named `NA`."""
    table = frame_table(frame, Path("the data frame"))
    return _predictions(table, PredictionChoices.of(choices).changed(**changes))


def _predictions(table: Table, choices: PredictionChoices) -> pd.DataFrame:
    table = replace(table, given=read_dictionary(choices.dictionary, encoding=choices.encoding))
    table.given.check_describes(table.headers, table.name)
    if CLASS in table.headers and not choices.label:  # As in `Study.predictions`, whose `label` is a side.
        table = replace(table, cells=table.cells.assign(label=table.cells[CLASS]).drop(columns=CLASS))
    label, *other_outcomes = [table.column(choices.label)] if choices.label else _outcome_columns(table)
    table = with_percent_signs(table, label)
    families = class_columns(table, label, choices)
    first = next(iter(families.values()), {})
    if families:
        choices = with_classes(table, label, first, choices)
    labels = chosen_labels(table, label, choices, also=first)
    if labels.outcome and not families:
        raise no_class_risks(table, labels.outcome.classes)
    notes = [*table.notes, *_left_out(table, labels)]
    chosen = tuple(dict.fromkeys(map(table.column, choices.probability)))
    headers = [header for family in families.values() for header in family.values()]
    headers = headers or list(chosen or find_risks(table, labels, notes))
    table, outcome = replace(table, cells=table.cells[labels.values >= 0]), labels.values[labels.values >= 0]
    label_names = labels.named(choices.negative_name, choices.positive_name)
    view = labels.outcome or Outcome.of(label_names)
    # By method, its `probability` and any risks of the classes.
    if families:
        groups = class_groups(table, label, choices.classes, also=first)
        by_class = {name: read_class_risks(table, family, groups) for name, family in families.items()}
        risks = {name: view.with_risks(own[[]], own.to_numpy()) for name, own in by_class.items()}
        notes += _remarks_on_classes(table, first, groups)
        table = _without_other_view(table, next(iter(by_class.values())), view)
    else:
        risks = {header: read_risks(table, header).to_frame("probability") for header in headers}
    if other_outcomes:
        unclear = _unclear_outcome(table, [label, *other_outcomes])
        # An outcome that the risks tell without a fault is more likely the model's own call.
        for risk in (own["probability"] for own in risks.values()):
            if risk[outcome == 0].max() < risk[outcome == 1].min():
                raise unclear
        notes.append(f"{unclear} Until then, '{label}' is used.")

    roles = {role: find_column(table.headers, role, table.name) for role in _DESCRIPTORS}
    roles["method"] = roles["method"] or _model_column(table)
    cases = _cases(table, roles).assign(label=outcome, probability=0.0)
    if labels.outcome:
        cases[CLASS] = labels.classes
    _check_one_outcome_each(table, cases)
    notes += _remarks(table, cases)
    for name, own in risks.items():
        notes += implausible_risks(table, labels, name, own["probability"])
    cases = _with_other_columns(
        table, _with_unique_ids(cases), [label, *headers, *roles.values()], view, notes
    )
    notes.append(f"{table.name}: the outcome is column '{label}', and the risk {listing(headers, limit=30)}.")
    per_method = [
        cases.assign(method=_method_names(cases["method"], name, tuple(risks)), **own)
        for name, own in risks.items()
    ]
    predictions = pd.concat(per_method, ignore_index=True)
    predictions.attrs = {
        "label_names": label_names,
        "outcome": view,
        "notes": tuple(notes),
        "dictionary": table.dictionary,
        "columns": {"label": label, "probability": tuple(headers)},
    }
    return predictions


def _with_other_columns(
    table: Table, cases: pd.DataFrame, used: list[str | None], view: Outcome, notes: list[str]
) -> pd.DataFrame:
    """Add those that neither identify patients nor restate the outcome, and add to `notes` which do."""
    personal = [
        *identifying_columns(table.cells, cases["patient"]),
        *table.dictionary.with_role("identifier"),
    ]
    if dropped := [name for name in dict.fromkeys(personal) if name not in used]:
        notes.append(f"{table.name}: {dropped_note(dropped)}")
    names = other_columns(table.headers, [*used, *dropped], {*COLUMNS, CLASS, *view.risk_columns})
    carried = {name: table.carried(header) for header, name in names.items()}
    cases = cases.join(pd.DataFrame(carried, cases.index, dtype=str))
    if "threshold" in cases:
        cases["threshold"] = cases["threshold"].map(lambda cell: str(fraction(cell) or cell))
    if restating := restating_columns(cases, view):
        notes.append(f"{table.name}: {restating_note(restating)}")
    return cases.drop(columns=restating)


def _remarks_on_classes(table: Table, family: Family, groups: Groups) -> Iterator[str]:
    kept = {label for labels in groups.values() for label in labels}
    if left_out := [label for label in family if label not in kept]:
        yield f"{table.name}: the risks were scaled to add up to 1 without {listing(left_out)}."


def _without_other_view(table: Table, risks: pd.DataFrame, view: Outcome) -> Table:
    """Drop a `probability` that the classes' risks replace, and a `threshold` unless it is this view's."""
    stated = stated_view(table, risks)
    is_same = not stated or stated == list(risks.columns[view.is_positive])
    dropped = ["probability"] if is_same else ["probability", "threshold"]
    return replace(table, cells=table.cells.drop(columns=dropped, errors="ignore"))


def _left_out(table: Table, labels: Labels) -> Iterator[str]:
    """Count the rows with no outcome, or another. A case must lack it under every method, or under none."""
    pending = (labels.values < 0) & ~labels.others
    ids = table.filled(find_column(table.headers, "id", table.name))
    if find_column(table.headers, "method", table.name) and ids.any():
        fault = "the outcome is missing, though another row of this case has one"
        table.require(labels.column, pending & ids.isin(ids[~pending]), fault)
    if pending.any():
        yield (
            f"{table.name}: left out {pending.sum():,} of {counted(len(pending), 'row')}, whose outcome is "
            f"missing or pending, first on row {pending.idxmax()}."
        )
    if len(neither := table.cells[labels.column][labels.others]):
        rows, said = counted(len(neither), "row"), listing(neither.unique())
        where = "no class" if labels.outcome else "neither group"
        yield f"{table.name}: left out {rows} whose outcome, {said}, is in {where}."


def _outcome_columns(table: Table) -> list[str]:
    found = outcome_candidates(table)
    if not found:
        few = (header for header in table.headers if table.cells[header].nunique() < 20)
        possible = [header for header in few if len(outcomes(table.cells[header])) == 2]
        hint = f" {listing(possible)} could be the outcome." if possible else ""
        raise MilcoreError(f"{table.lacks('label')}{hint} Choose with {setting('label', 'COLUMN')}.")
    if len(found) > 1 and not is_plainly_first(found):
        raise _unclear_outcome(table, found)
    return found


def _unclear_outcome(table: Table, headers: list[str]) -> MilcoreError:
    return MilcoreError(
        f"{table.name}: columns {listing(headers)} could each be the outcome, and they disagree; one may be "
        f"the predicted class. Choose the true outcome with {setting('label', 'COLUMN')}."
    )


def _model_column(table: Table) -> str | None:
    """A `model` column names methods if each has as many rows. Otherwise it may be the scanner's model."""
    header = find_column(table.headers, "model", table.name)
    return header if header and table.cells[header].value_counts().nunique() == 1 else None


def _cases(table: Table, roles: dict[str, str | None]) -> pd.DataFrame:
    cases = pd.DataFrame("", index=table.cells.index, columns=list(_DESCRIPTORS), dtype=str)
    for role in _DESCRIPTORS:
        if header := roles[role]:
            cells = table.filled(header)
            cases[role] = cells if role in ("id", "patient") else one_spelling(cells)
            if role in ("id", "patient", "method") and cells.any():
                table.require(header, cells == "", f"the {role} is missing")
            if role in ("id", "patient"):
                _check_not_rounded(table, header)
    cases["fold"] = cases["fold"].str.replace(r"^(\d+)[.,]0+$", r"\1", regex=True)
    if not cases["id"].any():
        # Counting within each method lets the rows of a long table pair up between methods.
        runs = cases.groupby(["method", "validation"])
        cases["id"] = (runs.cumcount() + 1).astype(str)
        if cases["patient"].any() and runs.ngroups > 1:
            visit = cases.groupby(["method", "validation", "patient"]).cumcount()
            cases["id"] = (cases.groupby(["patient", visit], sort=False).ngroup() + 1).astype(str)
    if not cases["patient"].any():
        cases["patient"] = cases["id"]
    return cases


def _check_not_rounded(table: Table, header: str) -> None:
    """Rounded ids do no harm while each is still one row's alone."""
    cells = table.cells[header]
    repeated = cells[cells.duplicated()].drop_duplicates()
    for row, cell in repeated[repeated.map(is_rounded).astype(bool)].items():
        raise MilcoreError(
            f"{table.place(row, header)}: '{cell}' is an id rounded by a spreadsheet, so different patients "
            f"may now share it. {EXPORT_AS_TEXT}"
        )


def _check_one_outcome_each(table: Table, cases: pd.DataFrame) -> None:
    """Methods are compared case by case, so they must agree on what happened."""
    single = cases[~cases["id"].isin(cases["id"][cases.duplicated(_CASE)])]
    for name, group in disagreements(single, "id", CLASS if CLASS in cases else "label"):
        raise MilcoreError(
            f"{table.name}, rows {group.index[0]} and {group.index[1]}: case {listing([name])} has two "
            "outcomes. Correct one or, if they are different cases, give them different ids."
        )


def _remarks(table: Table, cases: pd.DataFrame) -> Iterator[str]:
    if len(repeats := cases.index[cases.duplicated(_CASE)]):
        yield (
            f"{table.name}: an id is repeated on {counted(len(repeats), 'row')}, first on row {repeats[0]}. "
            "Each row counts as a case, and rows with one id as one patient."
        )
    if cases["center"].any() and len(blank := cases.index[cases["center"] == ""]):
        yield f"{table.name}: the centre is missing on {counted(len(blank), 'row')}, first on row {blank[0]}."


def _with_unique_ids(cases: pd.DataFrame) -> pd.DataFrame:
    """An id on several rows, as for two eyes, stays one patient and becomes several cases."""
    repeat = cases.groupby(_CASE).cumcount() + 1
    return cases.assign(id=cases["id"].where(repeat == 1, cases["id"] + " (" + repeat.astype(str) + ")"))


def _method_names(methods: pd.Series, header: str, headers: tuple[str, ...]) -> pd.Series:
    keeps_spelling = header.startswith("probability_") or list(map(fold, headers)).count(fold(header)) > 1
    name = header if keeps_spelling else "_".join(fold(header).split())
    if not methods.any():
        return pd.Series(name, index=methods.index, dtype=str)
    return methods if header == headers[0] else methods + " " + name
