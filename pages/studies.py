"""Studies: those on this computer, a new one, a validation at another hospital, and the disk they take."""

import streamlit as st

from milcore.ui import shell
from milcore.ui.studies import (
    checking,
    columns,
    external,
    files,
    handover,
    jobs,
    library,
    outlining,
    preview,
    recipes,
    starting,
    storage,
    tabs,
    variables,
)
from milcore.ui.studies.draft import open_draft, start_again_button
from milcore.ui.studies.keeping import kept_draft


def all_studies() -> None:
    jobs.job_cards()
    library.study_cards()


def new_study() -> None:
    draft = kept_draft("new")
    st.subheader("1. Scans and spreadsheet")
    if not (chosen := files.choose_files(draft)):
        return
    st.subheader("2. Columns and outcome")
    if not (matched := columns.choose_columns(draft, chosen)):
        return
    st.subheader("3. Recipe and encoder")
    plans = recipes.choose_recipes(draft)
    recipe = next(iter(plans.values()))
    st.subheader("4. Check the cohort")
    if not (checked := checking.check_cohort(draft, matched, recipe.folds)):
        return
    st.subheader("5. What the clinician already knows")
    if (clinical := variables.choose_variables(draft, checked.cohort, recipe)) is None:
        return
    st.subheader("6. What the model will see")
    crop = preview.choose_crop(draft, checked.cohort, checked.inspection, recipe)
    cohort = preview.correct_angles(draft, checked.cohort, checked.inspection, recipe)
    settings = matched.imported.choices.recipe_settings | crop
    cohort = outlining.in_form(draft, cohort, checked.inspection, recipe.changed(settings))
    st.subheader("7. Train")
    plans = {name: plan.changed(settings | clinical) for name, plan in plans.items()}
    starting.training_form(draft, cohort, plans, checked.errors)


def another_hospital() -> None:
    draft = kept_draft(starting.VALIDATION)
    if not (study := starting.choose_study(draft)):
        return
    st.subheader("1. Their scans and spreadsheet")
    if not (chosen := files.choose_files(draft)):
        return
    st.subheader("2. Columns and outcome")
    if not (matched := columns.choose_columns(draft, chosen, validates=study)):
        return
    st.subheader("3. Check the cohort")
    if not (checked := checking.check_cohort(draft, matched, folds=1)):
        return
    st.subheader("4. What the model will see")
    preview.show_crop(draft, checked.cohort, study.manifest.recipe)
    cohort = preview.correct_angles(draft, checked.cohort, checked.inspection, study.manifest.recipe)
    st.subheader("5. Validate")
    starting.validation_form(draft, study, cohort, checked.errors)


def home_folder() -> None:
    storage.disk_use()
    storage.uploaded_scans()
    storage.records()


CONTENTS = {
    tabs.ALL: all_studies,
    tabs.NEW: new_study,
    tabs.VALIDATE: another_hospital,
    tabs.STORAGE: home_folder,
}

if result := st.query_params.get(tabs.RESULT_KEY):
    external.beside_the_original(result)
elif outlined := st.query_params.get(tabs.OUTLINING_KEY):
    outlining.walk_page(outlined)
else:
    with st.container(horizontal=True, vertical_alignment="center"):
        shell.heading(
            "Studies", "A study is a cohort with the models trained on it. Open one, or train your own."
        )
        handover.import_button()
    with tabs.open_tab() as tab:
        with shell.errors_as_messages():
            CONTENTS[tab]()
        if tab in (tabs.NEW, tabs.VALIDATE):
            start_again_button(open_draft("new" if tab == tabs.NEW else starting.VALIDATION))
