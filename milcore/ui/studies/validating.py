"""The first and last steps of validating a study at another hospital. Between them lies the usual import."""

from dataclasses import replace

import streamlit as st

from milcore.cohort import Cohort
from milcore.errors import MilcoreError
from milcore.home.housekeeping import sound_studies
from milcore.pipelines.jobs import Job, validation_job
from milcore.study import Study
from milcore.study.catalogue import as_name
from milcore.tables.names import matching
from milcore.ui import shell
from milcore.ui.studies import tabs
from milcore.ui.studies.draft import Draft, open_draft
from milcore.ui.studies.training import start_button
from milcore.ui.text import plain
from milcore.words import listing

DRAFT = "validation"


def begin(study: str) -> None:
    open_draft(DRAFT).answers["study"] = study
    tabs.turn_to(tabs.VALIDATE)


def choose_study(draft: Draft) -> Study | None:
    studies = {study.name: study for study in sound_studies() if not study.manifest.trained_on}
    open_one = st.session_state.get(shell.STUDY_KEY, "")
    study = studies.get(draft.pick("study", "Study to validate", list(studies), open_one, width=360))
    needs = ""
    if study and (covariates := study.manifest.recipe.covariates):
        needs = f" The spreadsheet also needs {plain(listing(covariates, limit=30))}."
    st.caption(f"Its models score the new cohort exactly as they are: nothing is trained again.{needs}")
    return study


def start_form(draft: Draft, study: Study, cohort: Cohort, errors: int) -> None:
    columns = list(cohort.bags.columns)
    if absent := [name for name in study.manifest.recipe.covariates if not matching(name, columns)]:
        raise MilcoreError(
            f"{study.name} uses the clinical variables {listing(absent, limit=30)}. Add a column for each to "
            "the spreadsheet or to a second table."
        )
    centres = [centre for centre in cohort.bags["center"].unique() if centre]
    # Typed names are for this cohort and this validation alone.
    of_hospital, of_validation = f"hospital of {cohort.root} {centres}", f"{study.name} on {cohort.root}"
    with st.container(horizontal=True):
        usual = centres[0] if len(centres) == 1 else ""
        hospital = draft.enter(
            of_hospital,
            st.text_input,
            "Name of the hospital",
            usual,
            placeholder="such as Leuven",
            max_chars=60,
            width=280,
        ).strip()
        proposal = as_name(f"{study.name} at {hospital}") if hospital else ""
        typed = draft.enter(
            of_validation,
            st.text_input,
            "Name of the validation",
            "",
            placeholder=proposal or "(from the hospital's)",
            width=360,
        )

    def create() -> Job:
        if not (hospital or (centres and typed.strip())):
            raise MilcoreError(
                "Name the hospital. Its result, and any recalibration, will be filed under that."
            )
        # With one centre, its name is what a recalibration is saved for.
        named = (
            cohort if len(centres) > 1 else replace(cohort, bags=cohort.bags.assign(center=hospital or usual))
        )
        job = validation_job(as_name(typed) or proposal, named, study)
        for question in (of_hospital, of_validation):
            draft.answers.pop(question, None)
        return job

    start_button(draft, "Validate on", cohort, errors, create)
