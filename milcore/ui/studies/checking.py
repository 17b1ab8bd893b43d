"""Step 4: the audit, with every row and file that is left out."""

from collections import defaultdict

import streamlit as st

from milcore.cohort.audit import Audit, audit
from milcore.cohort.importing import Import
from milcore.cohort.inspection import Inspection, inspect_files
from milcore.cohort.problems import Problem
from milcore.recipe import Recipe
from milcore.ui.studies.memory import forget, recall, remember
from milcore.ui.text import plain
from milcore.words import counted

_CURES = {"conflicting-labels": " On this page, see *Eye, side or visit* and *The outcome is given for*."}


def check_cohort(imported: Import, recipe: Recipe) -> tuple[Audit, Inspection] | None:
    """None until the files have been read, and while no case is usable."""
    inspection = _inspection(imported)
    if inspection is None:
        return None

    def audited(slot: str, leave_out: list[str]) -> Audit:
        return remember(
            slot,
            (imported, id(inspection), recipe.folds, leave_out),
            lambda: audit(imported, inspection, folds=recipe.folds, leave_out=leave_out),
        )

    whole = audited("audit", [])
    counts, findings = st.container(), st.container()
    with st.container(horizontal=True, vertical_alignment="bottom"):
        leave_out = st.multiselect(
            "Leave out these patients",
            imported.files["patient"].unique(),
            sorted({patient for problem in whole.problems for patient in problem.leave_out}),
            placeholder="(none)",
            help="Of two patients who share an image, the one with fewer images is proposed.",
        )
        st.button("Check again", icon=":material/refresh:", on_click=forget, help="After mending files.")
    result = audited("audit of the rest", leave_out) if leave_out else whole
    with counts:
        _counts(result)
    with findings:
        gone = set(leave_out)
        settled = [p for p in whole.problems if p.leave_out and gone.issuperset(p.leave_out)]
        _findings(result, settled)
    return (result, inspection) if len(result.cohort.bags) else None


def _inspection(imported: Import) -> Inspection | None:
    files = imported.folder, imported.paths_by_bag
    if known := recall("inspection", files):
        return known
    st.caption("Opens every file, and looks for damaged ones, contradictions and the same image twice.")
    if st.button("Check the cohort", type="primary", icon=":material/fact_check:"):
        remember("inspection", files, lambda: _inspect(imported))
        st.rerun()
    return None


def _inspect(imported: Import) -> Inspection:
    bar = st.progress(0.0)

    def report(done: int, total: int) -> None:
        if done == total:
            bar.progress(1.0, "Comparing images")
        elif done % 10 == 1:
            bar.progress(done / total, f"Reading file {done:,} of {total:,}")

    return inspect_files(imported.folder.root, imported.paths_by_bag, report)


def _counts(result: Audit) -> None:
    bags = result.cohort.bags
    counts = {
        "Patients": bags["patient"].nunique(),
        "Cases": len(bags),
        f"Of which {plain(result.cohort.label_names[1])}": bags["label"].sum(),
        "Image files": len(result.cohort.images),
        "Files left out": len(result.left_out),
    }
    for column, (title, count) in zip(st.columns(len(counts)), counts.items(), strict=True):
        column.metric(title, f"{count:,}", border=True)


def _findings(result: Audit, settled: list[Problem]) -> None:
    by_kind = defaultdict(list)
    for problem in result.problems:
        by_kind[problem.severity, problem.kind].append(problem.message)
    if all(severity == "note" for severity, _ in by_kind) and not settled:
        st.success("No problems found.", icon=":material/check_circle:")
    for problem in settled:
        st.info(f"{plain(problem.message)} **{plain(problem.leave_out[0])} is left out below.**")
    for (severity, kind), messages in by_kind.items():
        more = f" **And {len(messages) - 1:,} more like it.**" if messages[1:] else ""
        text = plain(messages[0]) + _CURES.get(kind, "") + more
        if severity == "note":
            st.caption(text)
        else:
            (st.error if severity == "error" else st.warning)(text)
    if len(result.problems) > len(by_kind):
        with st.expander(f"All {len(result.problems):,} findings"):
            st.dataframe([{"Severity": p.severity, "Finding": p.message} for p in result.problems])
    if len(result.left_out):
        with st.expander(f"{counted(len(result.left_out), 'file')} left out, and why"):
            st.dataframe(result.left_out.set_axis(["File", "Reason"], axis=1), hide_index=True)
