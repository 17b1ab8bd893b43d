"""Starting the job that trains a new study, or that validates one at another hospital."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import streamlit as st

from milcore.cohort import Cohort
from milcore.cohort.saving import cohort_table
from milcore.errors import MilcoreError
from milcore.mil.methods import ALL_METHODS, method_title
from milcore.mil.recipe import Recipe
from milcore.mil.splits import make_splits
from milcore.outcome import CLASS
from milcore.pipelines.jobs.job import Job, training_job, validation_job
from milcore.study import Study
from milcore.study.catalogue import as_name, sound_studies
from milcore.tables.names import matching
from milcore.ui import shell
from milcore.ui.studies import tabs
from milcore.ui.studies.draft import Draft, open_draft
from milcore.ui.text import plain
from milcore.words import counted, listing

VALIDATION = "validation"


def training_form(draft: Draft, cohort: Cohort, recipes: Mapping[str, Recipe], errors: int) -> None:
    """`recipes` are by the short name of their encoder."""
    with st.container(horizontal=True):
        name = as_name(draft.text("name", "Name of the study", placeholder="such as ovarian-2025", width=280))
        recipes = _with_lead(draft, recipes)
    # If the folds cannot be filled, say so now and not minutes from now.
    cases, first = (
        cohort.bags.filter(["patient", "center", "label", CLASS]).to_dict("list"),
        next(iter(recipes.values())),
    )
    draft.remember("splits", (cases, first), lambda: make_splits(cohort.bags, first, cohort.classes))
    studies = {
        f"{name}-{encoder}" if len(recipes) > 1 else name: recipe for encoder, recipe in recipes.items()
    }
    title = f"Train {counted(len(recipes), 'encoder')} on" if len(recipes) > 1 else "Train on"
    _start_button(draft, title, cohort, errors, lambda: training_job(name, cohort, studies))


def _with_lead(draft: Draft, recipes: Mapping[str, Recipe]) -> Mapping[str, Recipe]:
    first = next(iter(recipes.values()))
    if len(titles := {method: method_title(method) for method in first.all_methods}) == 1:
        return recipes
    hint = "Its risk comes first on every case, page and report. It is fixed now, before any result. "
    hint += "".join(f"\n- **{title}**: {ALL_METHODS[name].description}" for name, title in titles.items())
    lead = draft.pick("lead", "Lead method", titles, first.lead_method, help=hint, width=220)
    if lead == first.lead_method:
        return recipes
    return {name: recipe.changed({"lead": lead}) for name, recipe in recipes.items()}


def _start_button(draft: Draft, title: str, cohort: Cohort, errors: int, create: Callable[[], Job]) -> None:
    consent = f"Go on in spite of the {counted(errors, 'error')} above, without the rows and files left out"
    cases = hash((cohort.root, *cohort.bags["bag"]))  # Consent is for these alone.
    accepted = not errors or draft.enter(f"accepted {errors} in {cases}", st.checkbox, consent, False)
    with st.container(horizontal=True):
        pressed = st.button(
            f"{title} {counted(len(cohort.bags), 'case')}",
            key=f"{draft.name}-start",
            type="primary",
            icon=":material/play_arrow:",
            disabled=not accepted,
        )
        st.download_button(
            "Download clean table",
            lambda: cohort_table(cohort, cohort.root),
            "cohort.csv",
            icon=":material/download:",
            on_click="ignore",
            help="For the command line on another machine. Put it in the folder of scans.",
        )
    if pressed and accepted:
        create().start()
        # The answers stay, for a second attempt. By then the files may have changed.
        draft.read_files_again()
        tabs.turn_to(tabs.ALL)
        st.rerun()


def validate_button(study: Study) -> None:
    def begin() -> None:
        open_draft(VALIDATION).answers["study"] = study.name
        tabs.turn_to(tabs.VALIDATE)

    hint = "On a cohort from another hospital."
    st.button("Validate", f"validate-{study.name}", icon=":material/domain_add:", help=hint, on_click=begin)


def choose_study(draft: Draft) -> Study | None:
    studies = {study.name: study for study in sound_studies() if not study.manifest.trained_on}
    open_one = st.session_state.get(shell.STUDY_KEY, "")
    study = studies.get(draft.pick("study", "Study to validate", list(studies), open_one, width=360))
    needs = ""
    if study and (covariates := study.manifest.recipe.covariates):
        needs = f" The spreadsheet also needs {plain(listing(covariates, limit=30))}."
    st.caption(f"Its models score the new cohort exactly as they are: nothing is trained again.{needs}")
    return study


def validation_form(draft: Draft, study: Study, cohort: Cohort, errors: int) -> None:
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
        hospital = draft.text(
            of_hospital, "Name of the hospital", usual, placeholder="such as Leuven", max_chars=60, width=280
        )
        proposal = as_name(f"{study.name} at {hospital}") if hospital else ""
        placeholder = proposal or "(from the hospital's)"
        typed = draft.text(of_validation, "Name of the validation", placeholder=placeholder, width=360)

    def create() -> Job:
        if not (hospital or (centres and typed)):
            raise MilcoreError(
                "Name the hospital. Its result, and any recalibration, will be filed under that."
            )
        # With one centre, its name is what a recalibration is saved for.
        bags = cohort.bags if len(centres) > 1 else cohort.bags.assign(center=hospital or usual)
        job = validation_job(as_name(typed) or proposal, replace(cohort, bags=bags), study)
        for question in (of_hospital, of_validation):
            draft.answers.pop(question, None)
        return job

    _start_button(draft, "Validate on", cohort, errors, create)
