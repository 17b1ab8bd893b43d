"""The audit, with every row and file that is left out, and the choice to leave out more."""

from collections import defaultdict
from dataclasses import dataclass

import streamlit as st

from milcore.analysis.sections.shortcuts import shortcut_figure
from milcore.cohort import Cohort
from milcore.cohort.audit.checks import Audit, audit
from milcore.cohort.audit.inspection import Inspection, inspect_import
from milcore.cohort.audit.shortcuts import Shortcut
from milcore.cohort.importing import Import
from milcore.cohort.model import Problem
from milcore.outcome import CLASS
from milcore.ui.studies.columns import Matched
from milcore.ui.studies.draft import Draft
from milcore.ui.text import plain
from milcore.words import counted, listing

_MAX_FILTER_VALUES = 20


@dataclass(frozen=True)
class Checked:
    cohort: Cohort
    """What the job will be given."""
    errors: int
    inspection: Inspection


def check_cohort(draft: Draft, matched: Matched, folds: int) -> Checked | None:
    """Return None until the files have been read, and while no case is usable."""
    inspection = _inspection(draft, matched.imported)
    if inspection is None:
        return None

    def audited(slot: str, imported: Import) -> Audit:
        return draft.remember(
            slot, (imported, id(inspection), folds), lambda: audit(imported, inspection, folds=folds)
        )

    whole = audited("audit", matched.imported)
    counts, findings = st.container(), st.container()
    with st.container(horizontal=True, vertical_alignment="bottom"):
        patients, files = _left_out(draft, matched.imported, whole)
        hint = "After fixing files."
        st.button("Check again", icon=":material/refresh:", on_click=draft.read_files_again, help=hint)
    where = _filter(draft, whole.cohort)
    rest = matched.changed(
        draft, "import of the rest", leave_out=patients, leave_out_files=files, where=where
    )
    result = whole if rest is matched.imported else audited("audit of the rest", rest)
    cohort = result.cohort
    with counts:
        _counts(cohort, len(result.left_out))
    with findings:
        proposals = [problem for problem in whole.problems if problem.leave_out]
        _findings(result, [problem for problem in proposals if set(patients) >= set(problem.leave_out)])
    errors = sum(problem.severity == "error" for problem in result.problems)
    return Checked(cohort, errors, inspection) if len(cohort.bags) else None


def _left_out(draft: Draft, imported: Import, whole: Audit) -> tuple[list[str], list[str]]:
    # Another folder's patient may have the same id.
    root = imported.folder.root
    patients = draft.pick_several(
        f"patients left out of {root}",
        "Leave out these patients",
        list(imported.rows["patient"].unique()),
        sorted({patient for problem in whole.problems for patient in problem.leave_out}),
        help="Of two patients who share an image, the one with fewer images is proposed.",
    )
    paths = list(imported.files["path"].unique())
    return patients, draft.pick_several(f"files left out of {root}", "Leave out these files", paths)


def _filter(draft: Draft, cohort: Cohort) -> dict[str, list[str]]:
    counts = cohort.bags.drop(columns=["bag", "patient", "label", CLASS], errors="ignore").nunique()
    columns = list(counts.index[counts.between(2, _MAX_FILTER_VALUES)])
    if not columns:
        return {}
    with st.container(horizontal=True):
        hint = "For instance infected eyes only, without the healthy fellow eyes."
        titles = {"": "(all cases)"} | cohort.dictionary.titles(columns)
        column = draft.pick("filter", "Only some cases, chosen by", titles, "", width=280, help=hint)
        if not column:
            return {}
        names = {cell: cohort.dictionary[column].value(cell) for cell in sorted(cohort.bags[column].unique())}
        values = draft.pick_several(f"kept of {column}", "Keep", names, placeholder="(all)")
    return {column: values} if values else {}


def _inspection(draft: Draft, imported: Import) -> Inspection | None:
    files = imported.folder, imported.paths_by_bag, imported.outlines.cells
    if known := draft.recall("inspection", files):
        return known
    st.caption(
        "Opens every file, and looks for damaged ones, contradictions, the same image twice and shortcuts."
    )
    if st.button("Check the cohort", type="primary", icon=":material/fact_check:"):
        draft.remember("inspection", files, lambda: _inspect(imported))
        st.rerun()
    return None


def _inspect(imported: Import) -> Inspection:
    bar = st.progress(0.0)

    def report(done: int, total: int) -> None:
        if done == total:
            bar.progress(1.0, "Comparing images")
        elif done % 10 == 1:
            bar.progress(done / total, f"Reading file {done:,} of {total:,}")

    return inspect_import(imported, report)


def _counts(cohort: Cohort, left_out: int) -> None:
    bags = cohort.bags
    by_class = {plain(name): count for name, count in cohort.class_counts.items()}
    positive = {plain(cohort.label_names[1]): bags["label"].sum()}
    counts = {
        "Patients": bags["patient"].nunique(),
        "Cases": len(bags),
        **{f"Of which {name}": count for name, count in (by_class if cohort.classes else positive).items()},
        "Image files": len(cohort.images),
        "Files left out": left_out,
    }
    with st.container(horizontal=True):  # Unlike columns, it wraps before it cuts a title short.
        for title, count in counts.items():
            st.metric(title, f"{count:,}", border=True, width="content")


def _shortcut(shortcut: Shortcut, positive: str, number: int) -> None:
    words, picture = st.columns(2, vertical_alignment="center")
    (words.warning if shortcut.warns else words.info)(plain(shortcut.problem(positive).message))
    figure = shortcut_figure(shortcut, positive, f"shortcut-{number}")
    picture.plotly_chart(figure.plot, key=figure.name, config={"displayModeBar": False}, alt=figure.caption)


def _findings(result: Audit, settled: list[Problem]) -> None:
    by_kind = defaultdict(list)
    for problem in (problem for problem in result.problems if problem.kind != "shortcut"):
        by_kind[problem.severity, problem.kind].append(problem.message)
    if all(severity == "note" for severity, _ in by_kind) and not (
        settled or any(s.warns for s in result.shortcuts)
    ):
        st.success("No problems found.", icon=":material/check_circle:")
    if settled:
        patients = list(dict.fromkeys(patient for problem in settled for patient in problem.leave_out))
        more = f" And {len(settled) - 1:,} more like it." if settled[1:] else ""
        st.info(f"{plain(settled[0].message)}{more} **Left out below: {plain(listing(patients))}.**")
    faults, shortcuts = st.container(), st.container()
    for (severity, _), messages in by_kind.items():
        more = f" **And {len(messages) - 1:,} more like it.**" if messages[1:] else ""
        text = plain(messages[0]) + more
        if severity == "note":
            st.caption(text)
        else:
            (faults.error if severity == "error" else faults.warning)(text)
    for number, shortcut in enumerate(result.shortcuts):
        with shortcuts:
            _shortcut(shortcut, result.cohort.label_names[1], number)
    if len(result.problems) > len(by_kind) + len(result.shortcuts):
        with st.expander(f"All {len(result.problems):,} findings"):
            st.dataframe([{"Severity": p.severity, "Finding": p.message} for p in result.problems])
    if len(result.left_out):
        with st.expander(f"{counted(len(result.left_out), 'file')} left out, and why"):
            st.dataframe(result.left_out.set_axis(["File", "Reason"], axis=1), hide_index=True)
