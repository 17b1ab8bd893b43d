"""A study's manifest and model card without what names a patient or a file."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import PurePosixPath

from milcore import locations
from milcore.cohort.flow import BY_CHOICE, Flow
from milcore.study import ImageLibrary, Manifest, Study

WITHHELD = "Some warnings named patients or files, and were left out. Ask whoever trained the model."


def redacted(study: Study) -> tuple[Manifest, str]:
    """The manifest and the card for a model-only copy."""
    manifest = study.manifest
    if manifest.model_only:
        return manifest, study.card
    identifies = _detector(study)
    warnings = [warning for warning in manifest.warnings if not identifies(warning)]
    # The card's own lines are escaped for Markdown, and its owner may have added others.
    card = [line for line in study.card.splitlines() if not identifies(line.replace("\\", ""))]
    if len(warnings) < len(manifest.warnings):
        warnings.append(WITHHELD)
        card += ["", WITHHELD]
    changes = {
        "model_only": True,
        "left_out": (),
        "flow": manifest.flow and _without_filters(manifest.flow),
        "warnings": tuple(warnings),
        "recipe": manifest.recipe.model_copy(update={"where": {}, "sweep": {}}),
    }
    return manifest.model_copy(update=changes), "\n".join(card) + "\n"


def _without_filters(flow: Flow) -> Flow:
    """A filter's reason quotes cells of the table, which may be anything."""
    steps = (replace(each, reason=BY_CHOICE) if each.kind == "filter" else each for each in flow.exclusions)
    return replace(flow, exclusions=tuple(steps))


def _detector(study: Study) -> Callable[[str], bool]:
    paths = {*study.images["path"], *(note.partition(": ")[0] for note in study.manifest.left_out)}
    files = [PurePosixPath(path) for path in paths]
    ids = {*study.bags["patient"], *study.bags["bag"]}
    names = {*ids, *paths, *(file.name for file in files)}
    # Bare numbers and plain words cannot be told from the rest of a sentence, so they count where quoted.
    distinctive = {name for name in names if not (re.fullmatch(r"[\d.,]+", name) or name.isalpha())}
    folders = [ImageLibrary(study).folder, locations.home(), study.folder.resolve()]
    places = [str(folder).replace("\\", "") for folder in folders if folder]

    def identifies(text: str) -> bool:
        return (
            any(place in text for place in places)
            or not names.isdisjoint(re.findall(r"'(?=([^']+)')", text))
            or any(_has_word(text, name) for name in distinctive)
        )

    return identifies


def _has_word(text: str, word: str) -> bool:
    return word in text and re.search(rf"(?<![^\W_]){re.escape(word)}(?![^\W_])", text) is not None
