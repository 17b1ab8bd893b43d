"""Cohort: who is in the data, and what besides the images could give the outcome away?"""

import pandas as pd
import streamlit as st

from milcore.analysis.answers import Conclusion
from milcore.analysis.characteristics import characteristics
from milcore.analysis.cohort import (
    count_sentence,
    counts_table,
    distinct_cases,
    read_shortcuts,
    shortcut_table,
    shortcuts,
)
from milcore.analysis.figures.cohort import bag_size_figure
from milcore.analysis.image_outputs import image_outputs
from milcore.analysis.localisation import localisation_table, localise
from milcore.analysis.series import grouped
from milcore.mil.methods import validation_title
from milcore.stats.estimate import UndefinedError
from milcore.ui.analysis import display
from milcore.ui.analysis.view import open_view
from milcore.ui.text import plain

MEANINGS = {
    "Concordance within a case": "How often two images of different grade are ranked in that order.",
}

view = open_view(
    "Cohort", "Who is in the data, and what besides the images could give the outcome away.", methods="none"
)
dataset, cases = view.dataset, distinct_cases(view.series)
checks = view.cached(shortcuts, cases)
display.answers([Conclusion("", f"{count_sentence(dataset, cases)} {read_shortcuts(checks)}")])

if dataset.study:
    st.subheader(
        "Images per case",
        help="Boxes span the middle half. Centres with under 5% of the patients are merged.",
    )
    display.show_figure(
        bag_size_figure(cases, dataset.label_names),
        name="images-per-case",
        alt="Images per case by centre and outcome",
    )

st.subheader("Cases by centre and outcome")
counts = view.cached(counts_table, cases, dataset.label_names)
display.table(counts)
display.download(counts, "cohort", view=view)

if not (described := view.cached(characteristics, dataset, cases)).table.empty:
    with st.expander("Characteristics by outcome"):
        display.table(described.table)
        st.caption(plain(" ".join(described.notes)))

st.subheader("Shortcut check")
st.caption(
    "How well the outcome can be guessed with no look at any image; 0.5 is chance. A model can learn such a "
    "shortcut, and then fail where it does not hold. Centres with under 10 cases of an outcome are "
    "not checked alone."
)
if any(check.found for check in checks):
    st.warning(
        "Compare the model's AUROC with a shortcut's, and see under Centres and subgroups whether it holds "
        "among cases that are alike in this.",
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
        heading = f"{validation_title(validation)} · {result.description}"
        display.table(localisation_table(result), sections={0: heading}, meanings=MEANINGS)
    else:
        st.caption(
            "Image labels are never used in training. Attention says how much an image counted, not that it "
            "shows disease."
        )

    st.subheader("Each image's outputs")
    st.caption(
        "A row for each image or clip of the selected cases: its held-out probability, attention and "
        "contribution. The file holds case identifiers and file names."
    )
    study, chosen = dataset.study, grouped(view.series, "validation")
    display.download(
        lambda: pd.concat(image_outputs(study, name, each[0].rows["id"]) for name, each in chosen.items()),
        "image-outputs",
        view=view,
        label="Per-image outputs",
    )
