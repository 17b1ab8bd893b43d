"""Following the jobs that train and validate."""

import math

import streamlit as st

from milcore.pipelines.jobs.job import Job, Status, list_jobs
from milcore.study import Study
from milcore.study.revisions import revisions_of
from milcore.ui import shell
from milcore.ui.confirm import confirm
from milcore.ui.studies.again import AWAITED
from milcore.ui.studies.library import main_button
from milcore.ui.text import plain, show_error, show_warnings
from milcore.words import counted, in_words

# The browser lays out the whole page for each refresh, on a core that the job could use.
_REFRESH_SECONDS = 2


def job_cards(jobs: list[Job] | None = None) -> None:
    """Draw these jobs, or else all."""
    statuses = {job: job.status() for job in (list_jobs() if jobs is None else jobs)}
    if active := [job for job, status in statuses.items() if status.active]:
        st.fragment(_running_cards, run_every=_REFRESH_SECONDS)(active)
    for job, status in statuses.items():
        if not status.active:
            with st.container(border=True), shell.errors_as_messages():
                finished = _registered if job.batch else _finished
                (finished if status.state == "finished" else _stopped)(job, status)


def _running_cards(jobs: list[Job]) -> None:
    statuses = {job: job.status() for job in jobs}
    for job, status in statuses.items():
        if status.state == "finished" and job.name == st.session_state.get(AWAITED):
            del st.session_state[AWAITED]
            shell.open_page("compare", Study(job.studies[0]))
    if not all(status.active for status in statuses.values()):
        st.rerun()  # the lists of studies may have changed, and so has the need to poll
    for job, status in statuses.items():
        with st.container(border=True), shell.errors_as_messages():
            _running(job, status)


def _running(job: Job, status: Status) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        work = "Scoring" if job.batch else "Validating" if job.validates else "Training"
        st.markdown(f"**{work} {plain(_subject(job))}**", width="stretch")
        st.button("Cancel", key=f"cancel-{job.name}", on_click=job.cancel, disabled=job.cancel_requested)
    share = status.done / status.total if status.total else 0
    stage = f"{status.stage}: {share:.0%}" if status.total else status.stage
    parts = [status.part, stage, _time_left(status.seconds_left)]
    st.progress(min(share, 1), "Stopping" if job.cancel_requested else " · ".join(filter(None, parts)))
    st.caption("You can close the browser: it goes on while the computer is awake.")


def _subject(job: Job) -> str:
    if batch := job.batch:
        return f"{'a simulated year' if batch.is_demo else 'a batch'} for {batch.study.name}"
    return job.name


def _registered(job: Job, status: Status) -> None:
    summary, *remarks = status.message.split("\n")
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f"**Scored {plain(_subject(job))}.** {plain(summary)}", width="stretch")
        st.button("Dismiss", key=f"discard-{job.name}", on_click=job.discard)
    show_warnings(remarks)


def _time_left(seconds: float | None) -> str:
    if seconds is None:
        return ""
    if seconds < 55:
        amount = f"{5 * math.ceil(seconds / 5) or 5} seconds"
    else:
        amount = counted(round(seconds / 60), "minute") if seconds < 5400 else f"{seconds / 3600:.1f} hours"
    return f"about {amount} left in this step"


def _finished(job: Job, status: Status) -> None:
    first, *others = map(Study, job.saved_studies)
    ready = f"{in_words([study.name for study in (first, *others)])} {'are' if others else 'is'} ready"
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f":green[:material/check_circle:] **{plain(ready)}**", width="stretch")
        if not (others or revisions_of(first)):
            main_button(first, key=f"job-{job.name}", primary=True)
        elif st.button(
            "Compare them" if others else "Before and after",
            f"compare-{job.name}",
            type="primary",
            icon=":material/compare_arrows:",
        ):
            shell.open_page("compare", first)
        st.button("Dismiss", key=f"discard-{job.name}", on_click=job.discard)


def _stopped(job: Job, status: Status) -> None:
    work = "Scoring" if job.batch else "Validation" if job.validates else "Training"
    verb = "was cancelled" if status.state == "cancelled" else "stopped"
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f"**{work} of {plain(_subject(job))} {verb}**", width="stretch")
        resume = st.button("Resume", key=f"resume-{job.name}", help="What is finished is kept.")
        discard = st.button("Discard", key=f"discard-{job.name}")
    if status.message:
        show_error(status.message)
    if resume:
        job.start()
        st.rerun()
    if discard:
        kept = [f"The study {folder.name} is finished, and stays." for folder in job.saved_studies]
        confirm(
            f"Discard the job {job.name}?",
            verb="Discard it",
            action=job.discard,
            done=f"Discarded {job.name}.",
            consequences=["Its unfinished work is lost. The scans are not touched.", *kept],
        )
