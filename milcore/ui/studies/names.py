"""What the files' names say: the user points at their parts, and sees what the pattern reads."""

from dataclasses import replace

import streamlit as st

from milcore.cohort.choices import ImportChoices
from milcore.cohort.columns import named_files
from milcore.cohort.matching.folder import Request
from milcore.cohort.matching.match import match_files
from milcore.cohort.matching.name_parts import Part, is_sound, pattern_of, propose_parts
from milcore.cohort.matching.patterns import preview_pattern
from milcore.ui.studies.draft import Draft
from milcore.ui.studies.files import ChosenFiles
from milcore.ui.text import plain
from milcore.words import counted, shortened

_ROLES = {"": "–", "patient": "Patient", "eye": "Eye", "side": "Side", "visit": "Visit", "view": "View"}
_MOST_PARTS = 14
_FILE_ROWS = 4


def choose_pattern(draft: Draft, chosen: ChosenFiles, choices: ImportChoices) -> str:
    """Return the pattern of the file names, or a blank for none."""
    table, folder, source = chosen.table, chosen.folder, (chosen, choices.patient, choices.image)
    named = choices.patient in table.headers
    patients = sorted(set(table.filled(str(choices.patient))) - {""}) if named else []
    scans = draft.remember("scans", folder, lambda: list(filter(folder.is_scan, folder.files)))

    def unaided() -> dict[str, str]:
        """Return the files that are known without a pattern, each with its patient if that is known too."""
        if choices.image:
            return named_files(table, choices.patient, choices.image)
        matches = match_files(folder, [Request("", patient) for patient in patients])
        return {path: who for who, match in zip(patients, matches, strict=True) for path in match.paths}

    def proposed() -> list[Part]:
        # The cell of a row with a patient may name a folder, or only the end of a path.
        files = found if found and not (named and _names_folders(chosen, found)) else dict.fromkeys(scans, "")
        parts = propose_parts(files)
        splits = any(part.role in ("eye", "side", "visit") for part in parts)
        is_useful = (splits or not choices.image) and is_sound(parts, files)
        return parts if is_useful else [replace(part, role="") for part in parts]

    found = draft.remember("unaided", source, unaided)
    parts = draft.remember("parts", source, proposed)
    touched = any(question.startswith(("part ", "pattern ")) for question in draft.answers)
    wanted = touched or any(part.role for part in parts) or not found
    with st.expander("What the file names say", expanded=wanted, key=f"{draft.name}-pattern"):
        parts = _point(draft, parts)
        has_patient = any(part.role == "patient" for part in parts)
        if not has_patient and any(part.role for part in parts):
            st.info("Also mark the part that is the patient.")
        built = pattern_of(parts) if has_patient else ""
        pattern = draft.text(
            f"pattern in place of {built}",
            "Pattern of the file names",
            built,
            placeholder="(none)",
            help="It follows from the parts above, and you may edit it. Any {field} becomes a column. A star "
            "stands for anything, and / reaches into folders.",
        )
        if pattern:
            _show_reading(draft, chosen, pattern, scans, patients)
    return pattern


def _names_folders(chosen: ChosenFiles, cells: dict[str, str]) -> bool:
    return chosen.folder.has_folder(next(iter(cells)))


def _point(draft: Draft, parts: list[Part]) -> list[Part]:
    parts = parts[-_MOST_PARTS:]
    names = [
        part.text + part.after + "/" * (part.level > later.level)
        for part, later in zip(parts, [*parts[1:], *parts[-1:]], strict=True)
    ]
    example = "".join(names)
    if parts:
        st.caption(f"The files are named like **{plain(example)}**. Say what each part is, if it matters.")
    chosen = []
    with st.container(horizontal=True):
        for place, part in enumerate(parts):
            title = plain(shortened(part.text, 12) + "/" * names[place].endswith("/"))
            chosen.append(
                replace(
                    part, role=draft.pick(f"part {place} of {example}", title, _ROLES, part.role, width=112)
                )
            )
    return chosen


def _show_reading(
    draft: Draft, chosen: ChosenFiles, pattern: str, scans: list[str], patients: list[str]
) -> None:
    inputs = chosen.folder, pattern, patients
    read = draft.remember("read", inputs, lambda: preview_pattern(pattern, scans, patients))
    fitting = read["result"].eq("").sum()
    shown, first = read.iloc[:, :-1], ""
    if fitting < len(read):
        shown = read.sort_values("result", ascending=False, kind="stable")
        first = " Those that do not come first."
    st.caption(f"{fitting:,} of {counted(len(read), 'file')} fit the pattern and the table.{first}")
    st.dataframe(shown, hide_index=True, height=35 * min(len(shown), _FILE_ROWS) + 38)
