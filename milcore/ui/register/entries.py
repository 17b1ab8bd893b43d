"""The register's lists, one entry's record, and outcomes from a spreadsheet."""

from datetime import date, datetime
from functools import partial

import pandas as pd
import streamlit as st

from milcore.analysis.percent import format_shares, format_threshold
from milcore.cases.register.dataset import entries_table, risk_text
from milcore.cases.register.entry import Stored
from milcore.cases.register.reading import read_outcomes
from milcore.cases.register.store import PAGE, Listing, Register
from milcore.cohort import ImportChoices
from milcore.cohort.labels import is_plainly_first, outcome_candidates
from milcore.errors import MilcoreError
from milcore.mil.methods import method_title
from milcore.outcome import Outcome
from milcore.stats.triage import ZONE_TITLES
from milcore.tables.classes import write_class
from milcore.tables.writing import csv_bytes
from milcore.ui import shell
from milcore.ui.choices import choose
from milcore.ui.confirm import Further, confirm
from milcore.ui.register.shared import author
from milcore.ui.review.widgets import local_time
from milcore.ui.studies.draft import Draft, open_draft
from milcore.ui.studies.files import choose_table
from milcore.ui.text import plain, show_warnings
from milcore.words import counted

_PENDING = "Pending"
_ZONES = {str(zone): title for zone, title in ZONE_TITLES.items()}


def listed(register: Register, kind: Listing) -> None:
    """Draw a page of entries, and beside it the one that is chosen."""
    with st.container(horizontal=True, gap="medium"):
        left, right = st.container(width=560), st.container(width=400)
    with left, st.container(horizontal=True, vertical_alignment="bottom"):
        search = st.text_input("Find a code", key=f"register-search-{kind}", type="search", width=200) or ""
        page_key = f"register-page-{register.name}-{kind}-{search}"
        entries, count = register.page(kind, st.session_state.get(page_key, 1) - 1, search)
        if not entries and st.session_state.pop(page_key, 1) > 1:
            st.rerun()
        if (pages := -(-count // PAGE)) > 1:
            st.number_input(f"Page, of {pages:,}", 1, pages, key=page_key, width=140)
        if kind == "all":
            st.download_button(
                "CSV", lambda: csv_bytes(entries_table(register)), f"{register.name}.csv", "text/csv",
                on_click="ignore", icon=":material/download:", type="tertiary",
            )  # fmt: skip
    if not entries:
        left.info("No entry has such a code." if search else "No outcome is pending.")
        return
    frame = pd.DataFrame([_row(register, entry, kind) for entry in entries])
    # The key names the rows, so that a tick never passes to another entry when the list changes.
    key = f"register-list-{kind}-{hash(tuple(entry.id for entry in entries))}"
    with left:
        ticked = st.dataframe(
            frame.loc[:, frame.ne("").any()], hide_index=True, key=key, on_select="rerun",
            selection_mode="single-row", alt="The register's entries",
        ).selection.rows  # fmt: skip
        st.caption(f"{'Oldest' if kind == 'pending' else 'Newest'} first. Tick a row to open it.")
    if ticked or len(entries) == 1:
        with right, st.container(border=True), shell.errors_as_messages():
            _record(register, entries[ticked[0] if ticked else 0])


def _row(register: Register, entry: Stored, kind: Listing) -> dict[str, object]:
    row = {
        "Code": entry.code,
        "Date": entry.date,
        "Risk": risk_text(entry, register.study),
        "Zone": _ZONES.get(entry.zone, ""),
    }
    if kind == "pending":
        return row | {"Waiting": counted((date.today() - date.fromisoformat(entry.date)).days, "day")}
    return row | {"Call": entry.call, "Outcome": _state(entry)}


def _state(entry: Stored) -> str:
    return "Superseded" if entry.successor else "Withdrawn" if entry.withdrawn else entry.outcome or _PENDING


def _classes(register: Register, entry: Stored) -> str:
    outcome = register.study.manifest.outcome
    if entry.hidden or not outcome.has_many:
        return ""
    risks = entry.risks[entry.method]["shown"]
    shares = format_shares([risks[name] for name in outcome.classes], outcome.is_positive)
    return ", ".join(map(" ".join, zip(outcome.classes, shares, strict=True)))


def _record(register: Register, entry: Stored) -> None:
    st.subheader(plain(entry.code), anchor=False)
    triage = {name: value for name, value in (entry.thresholds["triage"] or {}).items() if value is not None}
    dictionary, positive = register.study.dictionary, plain(register.study.manifest.label_names[1])
    facts = {
        "Method": method_title(entry.method),
        "Classes": _classes(register, entry),
        "Thresholds": ", ".join(
            f"{name.replace('_', '-')} {format_threshold(v)}" for name, v in triage.items()
        ),
        "Centre": entry.center,
        "Images": f"{entry.images}, of which {entry.unfamiliar} unfamiliar",
        "Values": "; ".join(dictionary[name].fact(text) for name, text in entry.columns.items() if text),
        "Warnings": ", ".join(kind.replace("-", " ") for kind in entry.warnings),
        "Build": entry.build,
        "Recalibration": entry.recalibration,
        "Registered": _signed(entry.at, entry.author),
    }
    st.markdown(f"Risk of {positive}: **{plain(risk_text(entry, register.study))}**")
    st.caption("  \n".join(f"**{title}:** {plain(text)}" for title, text in facts.items() if text))
    for change in register.history(entry.id):
        said = (change["outcome"] or _PENDING, _signed(change["at"], change["author"]), change["reason"])
        st.caption(f":material/history: {plain(' · '.join(filter(None, said)))}")
    if entry.withdrawn:
        withdrawal = register.withdrawal(entry.id)
        st.info(
            plain(f"{_state(entry)} on {_signed(withdrawal['at'], withdrawal['author'])}: {entry.withdrawn}")
        )
    else:
        _changes(register, entry)
    if entry.images_file.is_file():
        _images(entry)


def _signed(at: str, name: str) -> str:
    return " · ".join(filter(None, (local_time(datetime.fromisoformat(at)), name)))


def _changes(register: Register, entry: Stored) -> None:
    key = f"entry-{entry.id}-{entry.outcome}"
    titles = {name: plain(name) for name in register.study.manifest.outcome.classes} | {"": _PENDING}
    outcome = choose("Outcome", titles, entry.outcome, key=f"{key}-outcome", widget=st.radio, horizontal=True)
    hint = "Needed to correct an outcome, or to withdraw"
    reason = st.text_input("Reason", key=f"{key}-reason", max_chars=200, placeholder=hint)
    with st.container(horizontal=True):
        save = st.button(
            "Save the outcome", key=f"{key}-save", type="primary", disabled=outcome == entry.outcome
        )
        withdraw = st.button("Withdraw", key=f"{key}-withdraw")
    st.caption("To correct anything else, score the case again on New case, and supersede this entry.")
    if save:
        register.record_outcomes({entry.id: outcome}, reason=reason, author=author())
        del st.session_state[f"{key}-outcome"]
        st.toast(plain(f"Saved the outcome of {entry.code}."), icon=":material/check_circle:")
        st.rerun()
    if withdraw and not reason.strip():
        raise MilcoreError("Give a reason. It stays in the register, with the entry.")
    if withdraw:
        images = Further("Delete its images too", entry.delete_images, "Otherwise they stay.")
        confirm(
            f"Withdraw {entry.code}?",
            verb="Withdraw it",
            action=partial(register.withdraw, entry.id, reason, author=author()),
            done=f"Withdrew {entry.code}.",
            consequences=[
                "It leaves every analysis, and is counted in the flow of participants.",
                "This is final.",
            ],
            further=images if entry.images_file.is_file() else None,
        )


def _images(entry: Stored) -> None:
    path = entry.images_file
    with st.container(horizontal=True):
        # A saved case holds its report, and so its risk.
        if not entry.hidden:
            st.download_button(
                "The saved case", path.read_bytes, "milcore-case.zip", "application/zip", on_click="ignore",
                icon=":material/download:", type="tertiary", help="Drop it on New case to see the images.",
            )  # fmt: skip
        delete = st.button("Delete its images", key=f"images-{entry.id}", type="tertiary")
    if delete:
        confirm(
            f"Delete the images of {entry.code}?",
            verb="Delete them",
            action=entry.delete_images,
            done="Deleted the images.",
            consequences=["The entry stays as it is."],
        )


def _other_words(draft: Draft, outcome: Outcome) -> dict[str, str | None]:
    """Ask what else the spreadsheet calls the classes. Return import choices."""
    if outcome.has_many:
        example = f"{write_class(outcome.classes[0], 'AB')},…"
        return {"classes": draft.text("classes", "Other words for the classes", placeholder=example) or ""}
    return {
        side: draft.text(side, f"{side.capitalize()} outcome", placeholder=f"Other words for {name}")
        for side, name in zip(("negative", "positive"), outcome.label_names, strict=True)
    }


def from_a_spreadsheet(register: Register) -> None:
    draft = open_draft(f"outcomes-{register.name}")
    st.caption("A spreadsheet with each case's code under `patient`, and its outcome under `label`.")
    if (table := choose_table(draft, "outcomes", "Spreadsheet of outcomes", None)) is None:
        return
    likely = outcome_candidates(table)
    proposal = likely[0] if len(likely) == 1 or (likely and is_plainly_first(likely)) else ""
    with st.container(horizontal=True):
        patient = draft.pick_or_none("patient", "Patient", table.headers, "(as found)")
        label = draft.pick("label", "Outcome", table.headers, proposal)
        words = _other_words(draft, register.study.manifest.outcome)
    outcomes = read_outcomes(
        register, table, ImportChoices().changed(patient=patient or None, label=label or None, **words)
    )
    show_warnings(outcomes.notes)
    if not (outcomes.new or outcomes.corrected):
        st.info(plain(f"{table.name} holds no outcome that the register lacks."))
    # Its key holds what it would do, so a click on an outdated button does nothing.
    elif st.button(f"Record {outcomes.summary}", key=f"record-{hash(repr(outcomes))}", type="primary"):
        outcomes.record(register, author=author())
        draft.uploads.clear()
        st.toast(f"Recorded {outcomes.summary}.", icon=":material/check_circle:")
        st.rerun()
