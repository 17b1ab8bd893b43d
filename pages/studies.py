"""Studies: those on this computer, and a new one from a folder of scans and a spreadsheet."""

import streamlit as st

from milcore.ui import shell
from milcore.ui.studies import checking, columns, files, library, preview, recipes, training

shell.heading("Studies", "A study is a cohort with the models trained on it. Open one, or train your own.")

existing, new = training.tabs()

with existing:
    training.job_cards()
    library.study_cards()

with new, shell.errors_as_messages():
    st.subheader("1. Scans and spreadsheet")
    chosen = files.choose_files()
    if chosen is None:
        st.stop()

    st.subheader("2. Columns and outcome")
    imported = columns.choose_columns(chosen)
    if imported is None:
        st.stop()

    st.subheader("3. Recipe")
    recipe = recipes.choose_recipe()

    st.subheader("4. Check the cohort")
    checked = checking.check_cohort(imported, recipe)
    if checked is None:
        st.stop()
    result, inspection = checked

    st.subheader("5. What the model will see")
    recipe = preview.choose_crop(result.cohort, recipe)
    cohort = preview.correct_angles(result.cohort, inspection, recipe)

    st.subheader("6. Train")
    training.start_form(cohort, recipe, result.problems)
