"""Cohort: who is in the data, and what besides the images could give the outcome away?"""

import streamlit as st

from milcore.analysis.cohort import counts_table, shortcut_table, shortcuts
from milcore.analysis.localisation import localisation_table, localise
from milcore.analysis.series import grouped
from milcore.figures.cohort import bag_size_figure
from milcore.methods import validation_title
from milcore.stats.estimate import UndefinedError
from milcore.ui.analysis import display
from milcore.ui.analysis.view import open_view
from milcore.ui.text import plain

view = open_view(
    "Cohort", "Who is in the data, and what besides the images could give the outcome away.", risks=False
)
dataset, cases = view.dataset, view.series[0]

if dataset.study:
    st.subheader(
        "Images per case",
        help="Boxes span the middle half. Centres with under 5% of the patients are merged.",
    )
    display.chart(
        bag_size_figure(cases, dataset.label_names),
        name="images-per-case",
        alt="Images per case by centre and outcome",
    )

st.subheader("Cases by centre and outcome")
counts = view.cached(counts_table, cases, dataset.label_names)
display.table(counts)
display.download(counts, "cohort")

st.subheader("Shortcut check")
st.caption(
    "How well the outcome can be guessed with no look at any image; 0.5 is chance. A model can learn such a "
    "shortcut, and then fail where it does not hold. Centres with under 10 cases of an outcome are "
    "not checked alone."
)
checks = view.cached(shortcuts, cases)
if found := [check.name for check in checks if check.found]:
    st.warning(
        f"These alone predict the outcome: {plain('; '.join(found))}. Compare the model's AUROC with "
        "theirs, and see on the Centres page whether it holds among cases that are alike in this.",
        icon=":material/warning:",
    )
if checks:
    held_out = "Each case gets its centre's event rate among other patients. Alike centres fall below 0.5."
    display.table(shortcut_table(checks), meanings={"Centre": held_out})
else:
    st.info("There is nothing to check: these cases differ in neither centre nor number of images.")

if dataset.study:
    st.subheader("Does the model find the positive images?")
    for validation, (series, *_) in grouped(view.series, "validation").items():
        try:
            result = view.cached(localise, series, dataset.study)
        except UndefinedError as error:
            st.info(plain(error))
            break
        heading = (
            f"{validation_title(validation)} · {result.mixed_cases:,} cases with both kinds of image; "
            f"{result.positive_images:,} of {result.images:,} labelled images are positive"
        )
        display.table(localisation_table(result), sections={0: heading})
    else:
        st.caption(
            "Image labels are never used in training. Attention says how much an image counted, not that it "
            "shows disease."
        )
