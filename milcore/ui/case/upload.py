"""A new case, from the drop zone to saving it. It stays in this session's memory and nowhere else.

What the user chose is held here and not in widgets, so it outlives more files and a visit to another page.
"""

import secrets
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import streamlit as st

from milcore.cases.case import Case
from milcore.cases.sample import sample_case
from milcore.cases.worklist import Worklist
from milcore.errors import MilcoreError
from milcore.imaging import Boxes, Source
from milcore.pipelines.inference.case_files import CaseFiles
from milcore.study import Study
from milcore.study.recalibrations import RAW, Choice, recalibrations_of
from milcore.ui import shell
from milcore.ui.case.encoding import load_scorer
from milcore.ui.case.pixels import Pixels, UploadedImages
from milcore.ui.choices import choose
from milcore.ui.clinical import values_form
from milcore.ui.internals import uploads
from milcore.ui.text import plain
from milcore.words import counted, natural_key, shortened

if TYPE_CHECKING:
    from milcore.cases.new import NewCase

_KEY = "new-case"
_WAYS = ("Files or a zip", "A folder")
_MOST_LISTED = 60
_RECALIBRATIONS = "new-case-recalibrations"


@dataclass
class Upload:
    files: CaseFiles = field(default_factory=CaseFiles)
    note: str = ""
    """Set for the sample case."""
    values: dict[str, str] = field(default_factory=dict)
    """The clinical ones, as typed."""
    refusals: list[str] = field(default_factory=list)
    """Why others that were typed cannot be read."""
    form: str = field(default_factory=secrets.token_hex)
    """Changes when `values` are set by other means than their form."""
    method: str = ""
    """The one that was clicked for this patient."""
    explained: tuple[str, ...] = ()
    """The two classes that were chosen for this patient."""
    _unticked: set[str] = field(default_factory=set)
    """Names of files, and of single frames where only some of a file's are unticked."""
    _boxes: dict[str, Boxes] = field(default_factory=dict)
    """Those drawn here, by the instance's name. They replace any that a saved case came with."""
    _scored: tuple["NewCase", Pixels] | None = None

    def add(self, sources: list[Source]) -> None:
        files = self.files.adding(sorted(sources, key=lambda source: natural_key(source.name)))
        if files.records != self.files.records:
            self.values, self.form = files.values | self.values, secrets.token_hex()
        self._set(files)

    def remove(self, name: str) -> None:
        self._set(self.files.without(name))
        self._unticked = {image for image in self._unticked if image.partition(", frame ")[0] != name}
        self._boxes = {
            image: own for image, own in self._boxes.items() if image.partition(", frame ")[0] != name
        }

    def correct(self, case: str, drawn: list[Boxes]) -> None:
        """Take each image's boxes from the viewer, unless the files have changed since they were drawn."""
        if self._scored is None or self._scored[1].id != case:
            return
        new, pixels = self._scored
        boxes = dict(zip(new.scored.bag.names, drawn, strict=True))
        try:
            self._scored = new.corrected(boxes), pixels
        except MilcoreError as error:
            st.toast(plain(str(error)), icon=":material/error:")
        else:
            self._boxes |= boxes

    def choose_method(self, method: str) -> None:
        self.method = method

    def explain(self, classes: tuple[str, str]) -> None:
        self.explained = classes

    def close(self) -> None:
        self._set(CaseFiles())

    def scored(self, study: Study) -> tuple["NewCase", Pixels]:
        """Scored again only when the files or the study change."""
        if self._scored is None or self._scored[0].scorer.study is not study:
            self._drop_scores()
            self._scored = self._score(study)
        return self._scored

    def zipped(self, shown: Case, worklist: Worklist | None) -> bytes:
        from milcore.cases.new import zipped

        assert self._scored is not None
        return zipped(self._scored[0], shown, worklist)

    def _set(self, files: CaseFiles) -> None:
        had_files, self.files = bool(self.files.files), files
        self._drop_scores()
        if had_files:  # It takes up to a second, and a case's first files replace nothing.
            uploads.return_memory()

    def _drop_scores(self) -> None:
        """The ticks are kept by name, since places change with the files."""
        if self._scored is None:
            return
        (new, pixels), self._scored = self._scored, None
        instances = new.scored.bag.instances
        off = [instances[place] for place in pixels.left_out if place < len(instances)]
        ticked = Counter(image.scan.name for image in instances) - Counter(image.scan.name for image in off)
        self._unticked -= {name for image in instances for name in (image.name, image.scan.name)}
        self._unticked |= {image.name if ticked[image.scan.name] else image.scan.name for image in off}
        pixels.close()

    def _score(self, study: Study) -> tuple["NewCase", Pixels]:
        scorer = load_scorer(study)
        from milcore.cases.new import NewCase
        from milcore.pipelines.inference.new_case import origin, read_files, score_case

        with st.spinner("Reading the files"):
            bag = read_files(study, self.files)
        with st.spinner(f"Scoring {counted(len(bag), 'image')}", show_time=True):
            scored = score_case(scorer, bag)
        off = bag.where(lambda image: self._unticked & {image.name, image.scan.name})
        images = UploadedImages(bag, study.manifest.recipe.preprocessing)
        pixels = Pixels(secrets.token_hex(8), images, left_out=frozenset(off if len(off) < len(bag) else ()))
        new = NewCase(scorer, scored, self.note, " ".join(map(origin, self.files.records)))
        try:
            return new.corrected(self._boxes) if self._boxes else new, pixels
        except MilcoreError as error:  # Another study may crop a box away.
            st.toast(plain(f"Your boxes were not used. {error}"), icon=":material/error:")
            return new, pixels


def current_upload() -> Upload | None:
    upload = st.session_state.get(_KEY)
    return upload if upload and (upload.files.files or upload.files.records) else None


def close_upload() -> None:
    if upload := st.session_state.pop(_KEY, None):
        upload.close()


def _receive(sources: list[Source]) -> None:
    """They join the case that is open, unless that is the sample."""
    upload = current_upload()
    if upload is None or upload.note:
        close_upload()
        upload = st.session_state[_KEY] = Upload()
    upload.add(sources)


def use_sample(study: Study) -> None:
    sample = sample_case(study)
    st.session_state[_KEY] = Upload(CaseFiles.of(sample.sources), sample.note, sample.values)


def drop_zone() -> None:
    way = st.segmented_control(
        "What to add", _WAYS, default=_WAYS[0], required=True, label_visibility="collapsed"
    )
    with shell.errors_as_messages():
        if uploads.drop_zone(
            "One patient's images", _receive, key=f"new-case-files-{_WAYS.index(way)}",
            label_visibility="collapsed", accept_multiple_files="directory" if way == _WAYS[1] else True,
        ):  # fmt: skip
            st.rerun()


def edit_files(upload: Upload) -> None:
    """More files, and fewer."""
    names = upload.files.names
    with (
        st.popover("Add or remove", icon=":material/folder_open:", key="new-case-add"),
        st.container(width=380),
    ):
        drop_zone()
        if len(names) > _MOST_LISTED:
            wanted = st.text_input(f"Find among {counted(len(names), 'file')}", type="search") or ""
            names = [name for name in names if wanted.casefold() in name.casefold()]
        with st.container(gap=None, key="new-case-list"):
            for name in names[:_MOST_LISTED]:
                with st.container(horizontal=True, vertical_alignment="center", wrap=False):
                    st.text(name, width="stretch")
                    st.button(
                        "Remove", key=f"remove-{name}", type="tertiary", on_click=upload.remove, args=(name,)
                    )


def with_values(case: Case, upload: Upload) -> Case:
    """Apply the form's clinical values, and the chosen method. Values typed for another study are kept."""
    manifest, upload.refusals = case.study.manifest, []
    if (models := case.study.clinical) is None:
        return case.with_values({}, upload.method)
    with st.container(horizontal=True, vertical_alignment="bottom", key="new-case-values"):
        with st.container(width="content"):
            key = f"values-{upload.form}-{manifest.build}"
            typed, upload.refusals = values_form(models, upload.values, key=key)
        case = case.with_values(typed, upload.method)
        notes = case.clinical.notes_in_brief if case.clinical else ""
        st.container(key="new-case-notes").caption(
            plain(notes) or "Every value is within the training range."
        )
    upload.values = {name: text for name, text in upload.values.items() if name not in models.names} | typed
    return case


def with_recalibration(case: Case, upload: Upload) -> Case:
    study = case.study
    try:
        choice = upload.files.recalibration(study, st.session_state[_RECALIBRATIONS].get(study.name, ""))
    except MilcoreError as error:
        choice = Choice(None, (f"The risks are not recalibrated. {error}",))
    chosen = choice.recalibration
    if usable := recalibrations_of(study).usable:
        titles = {RAW: "Not recalibrated"}
        titles |= {saved.title: f"Recalibrated: {shortened(saved.title, 40)}" for saved in usable}
        choose(
            "Recalibration", titles, chosen.title if chosen else RAW, key="new-case-recalibration",
            on_change=lambda title: st.query_params.update(recalibration=title),
            label_visibility="collapsed", width=200,
        )  # fmt: skip
    warnings, notes = (*case.warnings, *choice.warnings), (*case.notes, *choice.notes)
    return replace(case, recalibration=chosen, warnings=warnings, notes=notes)


def offer_saving(upload: Upload, case: Case, worklist: Worklist | None) -> None:
    st.download_button(
        "Save the case", lambda: upload.zipped(case, worklist), "milcore-case.zip", "application/zip",
        on_click="ignore", icon=":material/download:", key="new-case-save",
        help="A zip of the ticked images, any boxes and clinical values, and the report, without file names "
        "or DICOM headers. Drop it on this page to open the case again. Check the images for burned-in names "
        "before you pass it on.",
    )  # fmt: skip


def note_address(study: Study) -> None:
    """Remember the recalibration in the address, which Streamlit clears on the way to another page."""
    by_study = st.session_state.setdefault(_RECALIBRATIONS, {})
    earlier, st.session_state["new-case-study"] = st.session_state.get("new-case-study"), study.name
    asked = st.query_params.get("recalibration")
    if asked and earlier != study.name and asked == by_study.get(earlier):
        del st.query_params["recalibration"]  # It was chosen for the study before.
    elif asked:
        by_study[study.name] = asked
