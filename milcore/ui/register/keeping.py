"""On New case: keeping the case in the register, before or after its risk shows."""

from datetime import date
from typing import TYPE_CHECKING

import streamlit as st

from milcore.cases.case import Case
from milcore.cases.register.dataset import risk_text
from milcore.cases.register.entry import LONGEST_CODE, Entry, Pictures, Stored
from milcore.cases.register.store import DuplicateError, Register
from milcore.errors import MilcoreError
from milcore.ui.case.upload import Upload
from milcore.ui.register.shared import author
from milcore.ui.text import plain, show_error, show_warnings
from milcore.words import counted

if TYPE_CHECKING:
    from milcore.cases.new import NewCase

_CLASH = "register-clash"
_NO_CALL = "No call"


class Keeping:
    """A case knows its entry by its pictures, so that it is found again after a reload."""

    def __init__(self, new: "NewCase", upload: Upload) -> None:
        self.new, self.upload = new, upload
        self.register = Register(new.scorer.study, is_demo=bool(upload.note))
        self.pictures = Pictures.of(new.scored.bag.instances)
        self.blinding, self.kept = self.register.blinding(), self.register.holding(self.pictures)
        self.why_hidden = self.register.why_hidden(self.pictures)
        self.hides_risk = bool(self.why_hidden)

    @property
    def lead(self) -> str:
        """In place of the case's description, which for a saved case tells its risk."""
        return f"{counted(self.new.case.size, 'image')} gave a risk. {self.why_hidden}"

    def in_place_of_the_risk(self, case: Case) -> None:
        show_warnings(w.message for w in self.new.scored.warnings if not w.is_note and w.kind != "saved-case")
        with st.container(border=True, width=560):
            self._forms(case)

    def beside_the_risk(self, case: Case) -> None:
        label, icon = ("In the register", "check") if self.kept else ("Keep in the register", "library_add")
        with st.popover(label, icon=f":material/{icon}:"), st.container(width=400):
            self._forms(case)

    def _forms(self, case: Case) -> None:
        earlier: Stored | None
        if earlier := self.kept:
            st.success(plain(self._described(earlier)), icon=":material/check_circle:")
            code = earlier.code
        else:
            if self.register.is_demo:
                st.caption("The sample is simulated, so it is kept apart from your own entries.")
            with st.container():  # Or its error would move the expander below, and so close it.
                self._form(case, "", None)
            code, earlier = st.session_state.get(_CLASH, {}).get(self.pictures, ("", None))
        if earlier:
            with st.expander(plain(f"Supersede the entry of {earlier.code}")):
                self._form(case, code, earlier)

    def _form(self, case: Case, code: str, earlier: Stored | None) -> None:
        """Keep the case as a new entry, or in place of an `earlier` one, whose date it starts with."""
        key = f"register-{hash(self.pictures)}-{earlier.id if earlier else ''}"
        day, centre = (date.fromisoformat(earlier.date), earlier.center) if earlier else (date.today(), "")
        with st.form(key, border=False):
            with st.container(horizontal=True):
                code = st.text_input("Study code", code, max_chars=LONGEST_CODE, placeholder="Never a name")
                day = st.date_input(
                    "Date of the scan", day, max_value=max(day, date.today()), format="YYYY-MM-DD"
                )
            centre = st.text_input("Centre", centre, max_chars=60, placeholder="Optional")
            call = self._call(case) if self.hides_risk and not earlier else ""
            keeps_images = st.checkbox("Keep the images too", help="As a saved case, in the home folder.")
            reason = st.text_input("Reason", max_chars=200) if earlier else ""
            pressed = st.form_submit_button("Supersede" if earlier else "Keep it", type="primary")
        if not pressed:
            return
        try:
            if call is None:
                raise MilcoreError("Make your call first.")
            if self.upload.refusals:
                raise MilcoreError(f"An entry cannot be edited later. {self.upload.refusals[0]}")
            entry = Entry.of(
                case, code=code, day=day, warnings=self.new.scored.warnings, center=centre.strip(), call=call,
                simulated=self.register.is_demo, author=author(),
            )  # fmt: skip
            images = self.upload.zipped(case, None) if keeps_images else None
            supersedes = earlier.id if earlier else None
            self.register.add(entry, self.pictures, images=images, supersedes=supersedes, reason=reason)
        except MilcoreError as error:
            show_error(error)
            if isinstance(error, DuplicateError) and not earlier:
                st.session_state[_CLASH] = {self.pictures: (code, self.register.entry(error.entry))}
        else:
            st.session_state.pop(_CLASH, None)
            st.rerun()

    def _call(self, case: Case) -> str | None:
        """Return a class, "" for none, or None while one is owed."""
        names = case.study.manifest.label_names
        titles = {plain(name): name for name in names} | ({_NO_CALL: ""} if self.blinding == "silent" else {})
        chosen = st.radio("Your own call", list(titles), index=None, horizontal=True)
        return titles[chosen] if chosen else "" if self.blinding == "silent" else None

    def _described(self, kept: Stored) -> str:
        text = f"Kept in the register as {kept.code}, dated {kept.date}"
        if self.hides_risk or kept.hidden:
            return f"{text}."
        risk = risk_text(kept, self.register.study)
        return f"{text}, with a risk of {risk}. Changes on this page do not alter that."
