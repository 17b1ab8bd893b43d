"""A case as the viewer wants it: its tiles, and two rows of values that each end in their method's risk."""

from collections.abc import Collection

import numpy as np

from milcore.cases.case import Case
from milcore.cases.explanation import which_counted
from milcore.mil.methods import METHODS, method_title
from milcore.ui.case.pixels import Pixels
from milcore.ui.viewer import FilmstripRow, ImageScores, Tile


def tiles(case: Case, pixels: Pixels, flagged: Collection[int]) -> list[Tile]:
    return [
        Tile(
            name=case.labels.get(image, ""),
            file=name,
            details=case.details.get(image, {}),
            clip=pixels.clip(image) if image in case.clips else None,
            angle=None if np.isnan(angle) else float(angle),
            flagged=image in flagged,
            unfamiliar=image in case.unfamiliar,
        )
        for image, (name, angle) in enumerate(zip(case.image_names, case.angles, strict=True))
    ]


def image_scores(case: Case) -> ImageScores:
    scores, attending = case.scores, case.attention_method
    borrowed = f"No image classifier was trained: probabilities are {method_title(scores.image_head)}'s own."
    return ImageScores(
        probability=_row(case, scores.image_probabilities(), case.probability_method),
        attention=_row(case, scores.attention(attending), attending) if attending else None,
        summary=which_counted(case),
        note="" if case.probability_method else borrowed,
        frames={
            image: dict(zip(indices, case.all_scores.frame_probabilities(image).tolist(), strict=True))
            for image, indices in case.clips.items()
        },
    )


def _row(case: Case, values: np.ndarray, name: str | None) -> FilmstripRow:
    if name is None:
        return FilmstripRow(case.per_image(values))
    method = METHODS[name]
    return FilmstripRow(
        case.per_image(values), name, method.title, case.risk(name).text, method.colour, name == case.method
    )
