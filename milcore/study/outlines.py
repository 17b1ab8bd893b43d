"""A study's outlines, and what its finders found, as a COCO document."""

from contextlib import suppress

from milcore.errors import MilcoreError
from milcore.imaging.coco import CocoImage, write_coco
from milcore.imaging.outlines import Outline, outline_of, read_cell
from milcore.parallel import in_parallel
from milcore.study.folder import Study
from milcore.study.images import ImageLibrary
from milcore.words import counted


def has_outlines(study: Study) -> bool:
    return not study.manifest.model_only and (study.manifest.finds_lesions or "region" in study.images)


def absent_masks(library: ImageLibrary) -> str:
    """Say how many masks a document would lack, if any."""
    masks = () if library.study.manifest.simulation else library.masks
    count = sum(library.locate(mask) is None for mask in masks)
    return f"Left out: {counted(count, 'mask')} not found in the study's folder of scans." if count else ""


def study_coco(library: ImageLibrary) -> bytes:
    """Write each scored frame with its outline and the held-out finder's box, where it has them."""
    study = library.study
    if not has_outlines(study):
        raise MilcoreError(f"'{study.name}' holds no outlines. Train on a cohort that has some.")
    validation = study.manifest.validations[0]
    several = study.images["path"].duplicated(keep=False) | (study.images["frame"] > 0)

    def frames(row: int) -> list[CocoImage]:
        instance, cell = library.instance(row), read_cell(library.cell(row))
        sizes, found = _sizes(library, row), study.found(row, validation)
        images = []
        for place, (index, region) in enumerate(zip(instance.indices, library.outlines(row), strict=True)):
            outline = outline_of(cell, index)
            box = found[place].region.box if found and found[place].is_lesion else None
            images.append(
                CocoImage(
                    instance.path,
                    index if instance.is_clip or several.iloc[row] else None,
                    sizes[place] if sizes else (outline or Outline()).size,
                    outline.boxes if outline and not (outline.masks or outline.runs) else region,
                    box and (box, found[place].presence),
                )
            )
        return images

    rows = in_parallel(frames, range(len(study.images)))
    description = f"{study.name}{' (simulated images)' if study.manifest.simulation else ''}"
    return write_coco((image for images in rows for image in images), description)


def _sizes(library: ImageLibrary, row: int) -> list[tuple[int, int]]:
    with suppress(MilcoreError):
        return [frame.whole[2:] for frame in library.scored_frames(row) or ()]
    return []
