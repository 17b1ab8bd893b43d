"""New case: one patient's files, scored by all of a study's fold models."""

from functools import partial

import streamlit as st

from milcore.analysis.selection import Selection
from milcore.cases.register.store import Register
from milcore.errors import MilcoreError
from milcore.ui import shell
from milcore.ui.case import navigation, upload, view
from milcore.ui.register.keeping import Keeping
from milcore.ui.register.shared import blinding_control
from milcore.ui.text import plain
from milcore.words import in_words, span

HINT = "The study's figures describe single fold models, so they hold only roughly for this average."


def open_similar(method: str, bag: str) -> None:
    st.switch_page("pages/cases.py", query_params=Selection(case=bag, lead=method).query)


def invitation() -> None:
    shell.heading("New case", "Score one patient's images with the study chosen in the sidebar.")
    if study.manifest.trained_on_simulation:
        st.warning(
            "This model was trained on simulated images. It gives no valid risk for a real scan.",
            icon=":material/science:",
        )
    drop, about = st.columns([3, 2], gap="large")
    with drop, st.container(key="new-case-drop"):
        upload.drop_zone()
        st.caption(
            "Drop DICOM, PNG, JPEG, TIFF, BMP, MP4 or AVI files here, or a case that you saved. They are "
            "held in memory for this browser tab alone, and kept nowhere unless you save or register them."
        )
        blinding_control(Register(study))
    with about:
        negative, positive = map(plain, study.manifest.label_names)
        st.subheader("The model", anchor=False)
        st.markdown(
            f"**{plain(study.name)}** gives the risk of *{positive}* as against *{negative}*. It was trained "
            f"on cases of {span(*study.manifest.trained_bag_sizes, 'image')}, and knows only such scans."
        )
        if (outcome := study.manifest.outcome).has_many:
            st.markdown(f"It also gives the risk of each class: {plain(in_words(outcome.classes))}.")
        if models := study.clinical:
            st.markdown(f"With the images you can give {plain(in_words(models.titles))}.")
        st.caption(
            "The first case on a machine may download the image encoder, once, from Hugging Face. Your "
            "images are never sent anywhere."
        )
        if study.manifest.model_only:
            return
        st.subheader("No scans at hand?", anchor=False)
        if not study.manifest.simulation:
            st.caption(
                "The sample is simulated and unlike this study's scans: it shows only how the page works."
            )
        st.button(
            "Try a sample case", icon=":material/play_arrow:", on_click=upload.use_sample, args=(study,)
        )


def actions(files: upload.Upload) -> None:
    upload.edit_files(files)
    st.button("Start another case", on_click=upload.close_upload, key="new-case-close")


def result(files: upload.Upload) -> None:
    try:
        with st.container():
            new, pixels = files.scored(study)
    except MilcoreError as error:
        with view.heading("New case", "This case could not be scored.", simulated=False)[0]:
            actions(files)
        # The error may end in a list, which stays one.
        st.error("\n- ".join(map(plain, str(error).split("\n- "))), icon=":material/error:")
        return
    keeping = Keeping(new, files)
    lead = keeping.lead if keeping.hides_risk else new.case.description
    tools, _ = view.heading(new.case.name, lead, simulated=bool(files.note))
    case = upload.with_values(new.without(pixels.left_out), files)
    cohort = None if study.manifest.model_only else navigation.worklist_of(study, Selection(lead=case.method))
    with tools:
        case = upload.with_recalibration(case, files).explaining(*files.explained)
        actions(files)
    if keeping.hides_risk:
        keeping.in_place_of_the_risk(case)
        return
    with tools:
        keeping.beside_the_risk(case)
        upload.offer_saving(files, case, cohort)
    view.show_case(
        case, pixels, cohort, tools=tools, hint=HINT, on_method=files.choose_method, on_explain=files.explain,
        on_open=partial(open_similar, case.method), on_draw=files.correct,
    )  # fmt: skip


view.apply_style()
study = shell.current_study()
upload.note_address(study)
if files := upload.current_upload():
    result(files)
else:
    invitation()
