"""The pattern of the file names, with a preview of what it reads from them."""

import streamlit as st

from milcore.cohort.choices import ImportChoices
from milcore.cohort.matching.match import match_files
from milcore.cohort.matching.patterns import EXAMPLE, preview_pattern, propose_pattern
from milcore.cohort.matching.requests import Request
from milcore.ui.studies.draft import Draft
from milcore.ui.studies.files import ChosenFiles
from milcore.ui.text import plain
from milcore.words import counted

_SHOWN_ROWS = 5


def choose_pattern(draft: Draft, chosen: ChosenFiles, choices: ImportChoices) -> str | None:
    table, folder = chosen.table, chosen.folder
    named = choices.patient in table.headers
    patients = sorted(set(table.filled(str(choices.patient))) - {""}) if named else []
    scans = draft.remember("scans", folder, lambda: list(filter(folder.is_scan, folder.files)))

    def unaided() -> dict[str, str]:
        """The patient of each file that is found without a pattern."""
        matches = match_files(folder, [Request("", patient) for patient in patients])
        return {path: who for who, match in zip(patients, matches, strict=True) for path in match.paths}

    found = {} if choices.image else draft.remember("unaided", (folder, patients), unaided)
    proposal = draft.remember("pattern", found, lambda: propose_pattern(found) or "")
    wanted = bool(proposal or draft.answers.get("pattern") or not (found or choices.image))
    with st.expander("What the file names say", expanded=wanted, key=f"{draft.name}-pattern"):
        pattern = draft.enter(
            "pattern",
            st.text_input,
            "Pattern of the file names",
            proposal,
            placeholder=EXAMPLE,
            help="Write a name with {patient} in place of the id. {view}, {side} or any other {field} "
            "becomes a column of the image. A star stands for anything, and / reaches into folders.",
        ).strip()
        if not pattern:
            st.caption(f"Optional. The files are named like {plain(', '.join(scans[:2]))}." if scans else "")
            return None
        read = draft.remember(
            "read", (folder, pattern, patients), lambda: preview_pattern(pattern, scans, patients)
        )
        misfits = read["result"] != ""
        first = " Those that do not come first." if misfits.any() else ""
        st.caption(
            f"{(~misfits).sum():,} of {counted(len(read), 'file')} fit the pattern and the table.{first}"
        )
        shown = (
            read.sort_values("result", ascending=False, kind="stable") if misfits.any() else read.iloc[:, :-1]
        )
        st.dataframe(shown, hide_index=True, height=35 * min(len(shown), _SHOWN_ROWS) + 38)
    return pattern
