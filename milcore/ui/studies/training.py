"""The last step of a new study: naming it and starting its job."""

from collections.abc import Callable, Mapping

import streamlit as st

from milcore.cohort import Cohort
from milcore.cohort.saving import cohort_table
from milcore.mil.recipe import Recipe
from milcore.mil.splits import make_splits
from milcore.pipelines.jobs import Job, training_job
from milcore.study.catalogue import as_name
from milcore.ui.studies import tabs
from milcore.ui.studies.draft import Draft
from milcore.words import counted


def start_form(draft: Draft, cohort: Cohort, recipes: Mapping[str, Recipe], errors: int) -> None:
    """`recipes` are by the short name of their encoder."""
    name = as_name(
        draft.enter(
            "name", st.text_input, "Name of the study", "", placeholder="such as ovarian-2025", width=280
        )
    )
    _check_folds(draft, cohort, next(iter(recipes.values())))
    studies = {f"{name}-{encoder}" if len(recipes) > 1 else name: each for encoder, each in recipes.items()}
    title = f"Train {counted(len(recipes), 'encoder')} on" if len(recipes) > 1 else "Train on"
    start_button(draft, title, cohort, errors, lambda: training_job(name, cohort, studies))


def start_button(draft: Draft, title: str, cohort: Cohort, errors: int, create: Callable[[], Job]) -> None:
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
            "Clean table",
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


def _check_folds(draft: Draft, cohort: Cohort, recipe: Recipe) -> None:
    """Say now, not minutes from now, if the folds cannot be filled."""
    cases = cohort.bags[["patient", "center", "label"]].to_dict("list")
    draft.remember("splits", (cases, recipe), lambda: make_splits(cohort.bags, recipe))
