"""Jobs that fill a register: a week's cases, or the simulated year."""

from functools import partial

import streamlit as st

from milcore.cases.register.reading import folder_table, read_batch
from milcore.cases.register.store import Register
from milcore.cohort import ImportChoices
from milcore.errors import MilcoreError
from milcore.pipelines.jobs.job import Batch, Job, list_jobs, register_job
from milcore.pipelines.training.covariates import as_trained
from milcore.study import Study
from milcore.study.recalibrations import RAW, recalibrations_of
from milcore.ui.analysis import display
from milcore.ui.confirm import confirm
from milcore.ui.register.shared import author
from milcore.ui.studies.draft import open_draft
from milcore.ui.studies.files import choose_table
from milcore.ui.studies.scans import choose_scans, listed
from milcore.ui.text import plain
from milcore.words import counted, listing


def jobs_of(study: Study) -> list[Job]:
    return [job for job in list_jobs() if (batch := job.batch) and batch.study == study.folder]


def add_a_batch(study: Study) -> None:
    draft = open_draft("register")
    left, right = st.columns(2, border=True)
    with left:
        st.markdown("**Scans**")
        folder = listed(draft, root) if (root := choose_scans(draft)) else None
    with right:
        st.markdown("**Spreadsheet**")
        st.caption(
            "With `patient`, and perhaps `image`, `date`, the clinician's `call` and clinical values. "
            "Without one, each folder is a patient."
        )
        table = choose_table(draft, "table", "Spreadsheet", folder)
    if folder is None:
        return
    patient = table and draft.pick_or_none("patient", "Patient", table.headers, "(as found)", width=240)
    choices = ImportChoices(patient=patient or None)
    cohort = draft.remember(
        "batch",
        (study.folder, folder, table, choices),
        lambda: read_batch(study, table or folder_table(folder), folder, choices),
    )
    as_trained(cohort, study.clinical)  # Refuses now what the job would refuse later.
    st.markdown(plain(f"{counted(len(cohort.images), 'file')} of {listing(cohort.bags['bag'])}."))
    display.notes(cohort.notes)
    found, recalibration = recalibrations_of(study), RAW
    if found.usable:
        titles = {RAW: "Not recalibrated"} | {saved.title: saved.title for saved in found.usable}
        usual = found.default.title if found.default else RAW
        recalibration = draft.pick(
            f"recalibration besides {usual}", "Recalibration", titles, usual, width=240
        )
    keep_images = draft.enter("keep", st.checkbox, "Keep the images too", False)
    is_busy = any(job.status().active for job in jobs_of(study))
    label = f"Register {counted(len(cohort.bags), 'case')}"
    if st.button(label, type="primary", icon=":material/play_arrow:", disabled=is_busy) and not is_busy:
        batch = Batch(
            study=study.folder, recalibration=recalibration, keep_images=keep_images, author=author()
        )
        register_job(batch, cohort).start()
        st.rerun()


def offer_the_year(study: Study) -> None:
    simulation = study.manifest.simulation
    if not simulation or simulation.kind != "ovarian" or _year_jobs(study):
        return
    demo = Register(study, is_demo=True)
    if demo.counts().total > 1:  # The sample case may be there alone.
        return
    hint = (
        "A clinic's simulated patients, with a new scanner from July. Drawing and scoring them takes a few "
        "minutes. They stay apart from your own entries, and can be removed."
    )
    if st.button("Simulate a year", icon=":material/science:", help=hint):
        register_job(Batch(study=study.folder, is_demo=True, recalibration=RAW), None).start()
        st.rerun()


def offer_removal(demo: Register) -> None:
    if st.button("Remove the simulated cases", icon=":material/delete:", type="tertiary"):
        confirm(
            "Remove the simulated cases?",
            verb="Remove them",
            action=partial(_remove, demo),
            done="Removed the simulated cases.",
            consequences=["Any recalibration on them goes too. Your own entries stay."],
        )


def _remove(demo: Register) -> None:
    if any(job.status().active for job in _year_jobs(demo.study)):
        raise MilcoreError("The year is still being scored. Cancel that job first.")
    for job in _year_jobs(demo.study):
        job.discard()
    demo.remove()


def _year_jobs(study: Study) -> list[Job]:
    return [job for job in jobs_of(study) if job.batch and job.batch.is_demo]
