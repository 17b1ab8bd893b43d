"""A new case, from the drop zone to its scores. It stays in this session's memory and nowhere else.

What the user chose is held here and not in widgets, so it outlives more files and a visit to another page.
"""

import secrets
from collections import Counter
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import streamlit as st

from milcore.cases.case import Case
from milcore.cases.sample import sample_case
from milcore.cases.worklist import Worklist
from milcore.imaging import Source
from milcore.pipelines.inference.case_files import CaseFiles
from milcore.study import Study
from milcore.ui.case import models
from milcore.ui.case.pixels import Pixels, UploadedImages
from milcore.ui.internals.uploads import return_memory
from milcore.words import counted, natural_key

if TYPE_CHECKING:
    from milcore.cases.new import NewCase

_KEY = "new-case"


@dataclass
class Upload:
    files: CaseFiles = field(default_factory=CaseFiles)
    note: str = ""
    """Set for the sample case."""
    values: dict[str, str] = field(default_factory=dict)
    """The clinical ones, as typed."""
    form: str = field(default_factory=secrets.token_hex)
    """Changes when `values` are set by other means than their form."""
    method: str = ""
    """The one that was clicked for this patient."""
    _unticked: set[str] = field(default_factory=set)
    """Names of files, and of single frames where only some of a file's are unticked."""
    _scored: tuple["NewCase", Pixels] | None = None

    def add(self, sources: list[Source]) -> None:
        files = self.files.adding(sorted(sources, key=lambda source: natural_key(source.name)))
        if files.records != self.files.records:
            self.values, self.form = files.values | self.values, secrets.token_hex()
        self._set(files)

    def remove(self, name: str) -> None:
        self._set(self.files.without(name))
        self._unticked = {each for each in self._unticked if each.partition(", frame ")[0] != name}

    def choose_method(self, method: str) -> None:
        self.method = method

    def close(self) -> None:
        self._set(CaseFiles())

    def scored(self, study: Study) -> tuple["NewCase", Pixels]:
        """Scored again only when the files or the study change."""
        if self._scored is None or self._scored[0].scorer.study is not study:
            self._drop_scores()
            self._scored = self._score(study)
        return self._scored

    def zipped(self, shown: Case, worklist: Worklist | None) -> bytes:
        from milcore.cases.saving import zipped

        assert self._scored is not None
        return zipped(self._scored[0], shown, worklist)

    def _set(self, files: CaseFiles) -> None:
        self.files = files
        self._drop_scores()
        return_memory()

    def _drop_scores(self) -> None:
        """The ticks are kept by name, since places change with the files."""
        if self._scored is None:
            return
        (new, pixels), self._scored = self._scored, None
        instances = new.scored.bag.instances
        off = [instances[place] for place in pixels.left_out if place < len(instances)]
        ticked = Counter(each.scan.name for each in instances) - Counter(each.scan.name for each in off)
        self._unticked -= {name for each in instances for name in (each.name, each.scan.name)}
        self._unticked |= {each.name if ticked[each.scan.name] else each.scan.name for each in off}
        pixels.close()

    def _score(self, study: Study) -> tuple["NewCase", Pixels]:
        scorer = models.scorer(study)
        from milcore.cases.new import NewCase
        from milcore.pipelines.inference.new_case import origin, read_files, score_case

        with st.spinner("Reading the files"):
            bag = read_files(study, self.files)
        with st.spinner(f"Scoring {counted(len(bag), 'image')}", show_time=True):
            scored = score_case(scorer, bag)
        off = bag.where(lambda each: self._unticked & {each.name, each.scan.name})
        images = UploadedImages(bag, study.manifest.recipe.preprocessing)
        pixels = Pixels(secrets.token_hex(8), images, left_out=frozenset(off if len(off) < len(bag) else ()))
        return NewCase(scorer, scored, self.note, " ".join(map(origin, self.files.records))), pixels


def current_upload() -> Upload | None:
    upload = st.session_state.get(_KEY)
    return upload if upload and (upload.files.files or upload.files.records) else None


def close_upload() -> None:
    if upload := st.session_state.pop(_KEY, None):
        upload.close()


def receive(sources: list[Source]) -> None:
    """They join the case that is open, unless that is the sample."""
    upload = current_upload()
    if upload is None or upload.note:
        close_upload()
        upload = st.session_state[_KEY] = Upload()
    upload.add(sources)


def use_sample(study: Study) -> None:
    sample = sample_case(study)
    st.session_state[_KEY] = Upload(CaseFiles.of(sample.sources), sample.note, sample.values)
