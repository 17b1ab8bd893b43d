"""A table's rows under milcore's own column names, and the faults and contradictions that rule one out."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from milcore.cohort.classes import chosen_labels
from milcore.cohort.columns import DERIVED, Intake, field_cells, patient_cells
from milcore.cohort.labels import Labels
from milcore.cohort.matching.sides import holds_sides, side_of, side_of_bag
from milcore.cohort.model import BY_CHOICE, PENDING, Flow, Problem, filter_column, holding, not_of_bags
from milcore.doors import setting
from milcore.errors import MilcoreError
from milcore.outcome import CLASS, Outcome
from milcore.tables.cells import EXPORT_AS_TEXT, degrees, fold, identity, is_rounded, one_spelling
from milcore.words import counted, in_words, listing


def named_rows(intake: Intake) -> pd.DataFrame:
    """`patient`, `center`, `bag` and its `parts`, `side`, `angle`, `wanted`, and `images`' cells."""
    table, columns, choices = intake.table, intake.columns, intake.choices
    cells = table.filled

    def together(parts: list[pd.Series]) -> list[tuple[str, ...]]:
        return list(zip(*parts, strict=True)) if parts else [()] * len(table.cells)

    patients = patient_cells(table, columns, choices.file_pattern)
    if unknown := set(choices.leave_out) - set(patients):
        raise MilcoreError(f"{table.name} has no patient {listing(sorted(unknown))}.")
    rows = pd.DataFrame({"patient": patients, "center": one_spelling(cells(columns.center))})
    rows["images"] = together([cells(header) for header in columns.of_files])
    rows["parts"] = together([one_spelling(cells(header)) for header in intake.bag_columns])
    rows["bag"] = _bag_ids(rows["patient"], rows["parts"])
    rows["side"] = cells(columns.side).map({text: side_of(text) for text in cells(columns.side).unique()})
    for header in () if columns.side else intake.bag_columns:
        sides = pd.Series(map(side_of_bag, cells(header), rows["patient"]), rows.index, dtype=str)
        if (sides != "").equals(cells(header) != "") and sides.any():
            rows["side"] = sides
    wanted = ~patients.isin(choices.leave_out)
    return rows.assign(angle=cells(columns.angle), wanted=wanted)


def filter_rows(intake: Intake, rows: pd.DataFrame) -> tuple[pd.DataFrame, Flow]:
    """Leave out the rows that the user or a filter excludes: they are not `wanted`, and no fault counts.

    A filter on what only the files or a table of them can tell has to wait for those.
    """
    table, columns, pattern = intake.table, intake.columns, intake.choices.file_pattern
    flow = Flow.of(rows).without(rows, ~rows["wanted"], "left-out", BY_CHOICE)
    fields = pattern.fields if pattern and columns.image else ()
    offered = {*fields, *table.headers, "patient", "center"} - {"bag", "label"}
    for column, asked in intake.choices.where.items():
        name, values = filter_column(sorted(offered), column, asked)
        if name in ("patient", "center"):
            cells = rows[name]
        elif name in table.headers and fold(column) != "label":
            cells = pd.Series(table.carried(name), rows.index, dtype=str)
        elif name not in fields or (cells := field_cells(table, columns, pattern, name)).eq("").all():
            continue
        chosen, reason = holding(cells.rename(name), values, table.name)
        # Until the names are read, a row's bag may yet be several.
        by_name = [field_cells(table, columns, pattern, field) for field in intake.bag_fields]
        if chosen[rows["patient"] != ""].groupby([rows["bag"], *by_name]).nunique().max() > 1:
            raise not_of_bags(table.name, column, sorted(offered - {name}))
        flow = flow.without(rows[rows["wanted"]], ~chosen[rows["wanted"]], "filter", reason)
        rows = rows.assign(wanted=rows["wanted"] & chosen)
    return rows, flow


def row_labels(intake: Intake, wanted: pd.Series) -> Labels:
    """Read the outcomes. One that only unwanted rows have need be neither positive nor negative."""
    table, column, choices = intake.table, str(intake.columns.label), intake.choices
    try:
        return chosen_labels(table, column, choices)
    except MilcoreError:
        rest = replace(table, cells=table.cells.assign(**{column: table.cells[column].where(wanted, "")}))
        return chosen_labels(rest, column, choices)


def _bag_ids(patients: pd.Series, parts: pd.Series) -> pd.Series:
    """The table's bag ids if no two patients share one; else, as for `OD`, joined to the patient's."""
    keys = list(zip(patients, parts, strict=True))
    distinct = dict.fromkeys(keys)
    ids = ["-".join(filter(None, bag)) or patient for patient, bag in distinct]
    if len(set(ids)) < len(ids):
        ids = ["-".join(filter(None, (patient, *bag))) for patient, bag in distinct]
    if len(set(ids)) < len(ids):
        ids = [f"{name} ({position})" for position, name in enumerate(ids, start=1)]
    names = dict(zip(distinct, ids, strict=True))
    return pd.Series([names[key] for key in keys], patients.index, dtype=str)


def sound_rows(intake: Intake, rows: pd.DataFrame, labels: Labels, flow: Flow) -> tuple[pd.DataFrame, Flow]:
    """Leave out the rows with a blank or faulty cell. Each is put down to the first fault that it has."""
    table, columns, problems = intake.table, intake.columns, intake.problems
    rows = rows.assign(label=labels.values)
    if labels.outcome:
        rows[CLASS] = labels.classes
    sound = pd.Series(True, rows.index)

    def rule_out(kind: str, reason: str, faulty: pd.Series) -> pd.Index:
        """Return the rows of which the user must be told."""
        nonlocal flow, sound
        left = sound & rows["wanted"]
        flow, sound = flow.without(rows[left], faulty[left], kind, reason), sound & ~faulty
        return rows.index[left & faulty]

    def by_row(kind: str, reason: str, faulty: pd.Series, column: str | None, fault: str) -> None:
        for row in rule_out(kind, reason, faulty):
            message = f"{table.place(row, str(column))}: {fault}. Correct the cell or remove the row."
            problems.append(Problem(kind, message))

    no_file = ~rows["images"].map(any).astype(bool) & bool(columns.image)
    by_row("missing-image", "No image named", no_file, columns.image, "no file is named")
    source = columns.image if columns.patient in DERIVED else columns.patient
    by_row("missing-patient", "No patient id", rows["patient"] == "", source, "the patient is missing")
    for header in filter(None, (source, *intake.bag_columns)):
        rounded = table.cells[header].map(is_rounded).astype(bool)
        if len(lost := rule_out("rounded-id", "Id rounded by a spreadsheet", rounded)):
            message = (
                f"{table.place(lost[0], header)}: {listing([table.cells[header][lost[0]]])} is an id rounded "
                f"by a spreadsheet ({counted(len(lost), 'row')} in all). Its last digits are lost, so "
                f"different patients may now share it. {EXPORT_AS_TEXT}"
            )
            problems.append(Problem("rounded-id", message))
    reason = "Outcome in none of the classes" if labels.outcome else "Outcome in neither group"
    if len(lost := rule_out("other-outcome", reason, labels.others)):
        which = "in none of the classes" if labels.outcome else "neither positive nor negative"
        message = (
            f"{table.name}: the outcome is {listing(table.cells[labels.column][lost].unique())} on "
            f"{counted(len(lost), 'row')}, first on row {abs(lost[0])}. That is {which}, "
            "so these rows are left out."
        )
        problems.append(Problem("other-outcome", message, "warning"))
    pending = (rows["label"] < 0).groupby(rows["bag"]).transform("all")
    if intake.choices.outcomes == "some" and len(lost := rule_out(PENDING, "Outcome pending", pending)):
        cases = counted(rows["bag"][lost].nunique(), "case")
        message = (
            f"{table.name}: left out {cases} whose outcome is pending, "
            f"first on row {abs(lost[0])}. The study's register scores cases before their outcomes are known."
        )
        problems.append(Problem(PENDING, message, "warning"))
    if intake.choices.outcomes != "none":
        no_outcome = f"there is no {'' if labels.outcome else 'positive or negative '}outcome"
        by_row("missing-label", "No outcome recorded", rows["label"] < 0, columns.label, no_outcome)
    no_centre = (rows["center"] == "") & rows["center"].any()
    by_row("missing-centre", "No centre recorded", no_centre, columns.center, "no centre is named")
    bad_angle = rows["angle"].map(lambda cell: bool(cell) and degrees(cell) is None).astype(bool)
    no_degrees = "the angle is not a number of degrees up to 360"
    by_row("bad-angle", "Scan angle not valid", bad_angle, columns.angle, no_degrees)
    for position, header in enumerate(intake.bag_columns):
        if not (blank := rows["parts"].str[position] == "").all():
            by_row("missing-bag", f"No '{header}' recorded", blank, header, "the bag is missing")
    return rows[sound], flow


def split_by_name(
    intake: Intake, rows: pd.DataFrame, files: pd.DataFrame, flow: Flow
) -> tuple[pd.DataFrame, pd.DataFrame, Flow]:
    """Split bags by the fields of their files' names. A row then stands once for each of its bags."""
    fields, pattern = intake.bag_fields, intake.choices.file_pattern
    if not (fields and pattern and len(files)):
        return rows, files, flow
    patients = set(files["patient"].map(identity))
    read = pd.DataFrame([pattern.read(path, patients) for path in files["path"]], files.index, fields)
    read = read.fillna("").astype(str)
    unfit = read.eq("").any(axis=1)
    for file in files[unfit & files["wanted"]].itertuples():
        message = (
            f"{intake.table.name}, row {abs(file.row)}: '{file.path}' does not fit the pattern, so its "
            f"{in_words(fields)} cannot be told. Rename it, or correct {setting('pattern', pattern.text)}."
        )
        intake.problems.append(Problem("missing-bag", message))
    listed = files[files["wanted"]]
    flow = flow.without(
        listed, unfit[listed.index], "missing-bag", f"No {in_words(fields)} in the file's name"
    )
    files, read = files[~unfit], read[~unfit]
    for field in fields:  # `OS` and `OI` are one eye, and `01` and `1` one visit.
        same = read[field].map(side_of if holds_sides(read[field]) else identity)
        read[field] = read[field].groupby(same).transform("first")
    parts = pd.Series(list(zip(files["bag"], *(read[field] for field in fields), strict=True)), files.index)
    split = files.assign(bag=_bag_ids(files["patient"], parts))
    gained = split["bag"][split["wanted"]].nunique() - files["bag"][files["wanted"]].nunique()
    bags = split.drop_duplicates(["row", "bag"]).set_index("row")["bag"]
    unmatched = rows[~rows.index.isin(bags.index)]
    rows = pd.concat([rows.loc[bags.index].assign(bag=bags.to_numpy()), unmatched])
    return rows, split, replace(flow, bags=flow.bags + gained)


def consistent_files(
    intake: Intake, rows: pd.DataFrame, files: pd.DataFrame, outcome: Outcome | None
) -> pd.DataFrame:
    """The files left once each contradiction is noted and its bags are taken out."""
    table, problems = intake.table, intake.problems
    rows = rows.rename_axis("row").reset_index()
    # Every bag of a patient in two centres goes, not only the two that show it.
    unfit = set(rows["bag"][rows.groupby("patient")["center"].transform("nunique") > 1])
    deciding = _deciding_rows(rows, outcome) if intake.choices.any_positive else rows
    conflicts = _conflicting_labels(deciding, any_positive=intake.choices.any_positive)
    for kind, sides, fault in (*_contradictions(rows, files), *conflicts):
        places = " and ".join(map(str, sides["row"].iloc[:2].abs()))
        problems.append(Problem(kind, f"{table.name}, rows {places}: {fault}"))
        unfit.update(sides["bag"])
    repeated = files.duplicated(["bag", "path"])
    for row, path in files[repeated].drop_duplicates("row")[["row", "path"]].itertuples(index=False):
        message = f"{table.name}, row {abs(row)}: '{path}' is already in this bag, and counts once."
        problems.append(Problem("repeated-row", message, "warning"))
    fit = files[~repeated & ~files["bag"].isin(unfit)]
    by_bag = deciding.drop_duplicates("bag").set_index("bag").filter(["label", CLASS])
    return fit.drop(columns="label").join(by_bag, on="bag").astype({"label": int})


def _deciding_rows(rows: pd.DataFrame, outcome: Outcome | None) -> pd.DataFrame:
    """Keep the images that give each bag its outcome: positive ones, or else any not of the first class."""
    rank = 2 * rows["label"] + (rows[CLASS] != outcome.classes[0] if outcome else 0)
    return rows[rank == rank.groupby(rows["bag"]).transform("max")]


def disagreements(rows: pd.DataFrame, within: str, about: str) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield each value of the column `within` that has several of `about`, and a row for each of those."""
    sides = rows.drop_duplicates([within, about])
    yield from sides[sides.duplicated(within, keep=False)].groupby(within, sort=False)


def _contradictions(rows: pd.DataFrame, files: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame, str]]:
    """Yield the kind of each, a row for each of its sides, and the fault."""
    for patient, sides in disagreements(rows, "patient", "center"):
        fault = (
            f"patient '{patient}' is in two centres, {listing(sides['center'])}. Keep one centre or, if "
            "these are different people, give them different ids."
        )
        yield "patient-in-two-centres", sides, fault
    # `P1` beside `p1` would be split across folds as two people.
    bags = rows.drop_duplicates("bag")
    for _, sides in disagreements(bags.assign(key=bags["patient"].map(fold)), "key", "patient"):
        fault = (
            f"the patients {listing(sides['patient'])} differ only in how they are typed. Spell them alike "
            "if they are one person, and clearly apart if not."
        )
        yield "similar-patient-ids", sides, fault
    reported = set()
    for path, sides in disagreements(files, "path", "bag"):
        if (sharing := tuple(sides["bag"])) not in reported:
            reported.add(sharing)
            fault = (
                f"the same image, '{path}', is listed under {listing(sharing)}. A file belongs to one bag."
            )
            yield "duplicate-image", sides, fault


def _conflicting_labels(rows: pd.DataFrame, *, any_positive: bool) -> Iterator[tuple[str, pd.DataFrame, str]]:
    for bag, sides in disagreements(rows, "bag", CLASS if CLASS in rows else "label"):
        classes = f" ({listing(sides[CLASS])})" if CLASS in rows else ""
        fault = (
            f"'{bag}' has conflicting labels{classes}, and a bag has one outcome. Correct it, tell eyes "
            f"or visits apart with {setting('bag', 'COLUMN')} or {setting('pattern', '{patient}_{eye}_*')} "
            "or, if the labels are of single images, count a bag as positive when any image is, with "
            f"{setting('any_positive', True)}."
        )
        if any_positive:
            fault = (
                f"'{bag}' has images of {listing(sides[CLASS])}, and a bag has one class. Group them with "
                f"{setting('classes', 'NAME=A+B,C,D')}, or worry about only one with "
                f"{setting('positive', sides[CLASS].iloc[-1])}."
            )
        yield "conflicting-labels", sides, fault
