"""A file's stem, and the names by which masks lie beside their images, or in a folder of their own."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from milcore.imaging.formats import IMAGE_SUFFIXES, PICTURE_SUFFIXES
from milcore.tables.cells import identity

_WORD = r"(?:mask|seg|segmentation|label|annotation|outline|roi|gt|ground[ _-]?truth)s?"
_FOLDER = re.compile(rf"(?:[^\W_]+[ _-])?{_WORD}(?:[ _-][^\W_]+)?|labelstr")
_ENDING = re.compile(rf"(.+?)[ _.-]({_WORD}|tumou?r|lesion|other)(?:[ _-]?\d{{1,2}})?")
# Only the plainest word may be followed by another, such as the diagnosis or the reader.
_INSIDE = re.compile(r"(.+?)[ _.-](mask)(?:[ _-][^\W_]+)?")
_START = re.compile(r"(?:mask|seg)[ _-](.+)")
_IMAGE_FOLDER = re.compile(r"(?:image|img|scan|original|jpegimage|frame)s?(?:tr)?")
_FEW = 10


class MaskName(NamedTuple):
    stem: str
    """Its image's, if it is named after one."""
    word: str
    """That in its own name which says "mask", if any."""
    folder: str
    """Likewise, among its folders."""


def is_mask_folder(name: str) -> bool:
    return _FOLDER.fullmatch(name.casefold()) is not None


def is_image_folder(name: str) -> bool:
    return _IMAGE_FOLDER.fullmatch(name.casefold()) is not None


def mask_name(path: str) -> MaskName | None:
    """Read a path that may be a mask's, as `a_tumor.png` and `masks/a.png` may. Only its pixels can tell."""
    *folders, name = path.casefold().split("/")
    if not name.endswith(PICTURE_SUFFIXES):
        return None
    folder, whole = next(filter(_FOLDER.fullmatch, reversed(folders)), ""), stem(name)
    if named := _ENDING.fullmatch(whole) or _INSIDE.fullmatch(whole):
        return MaskName(identity(named[1]), named[2], folder)
    if named := _START.fullmatch(whole):
        return MaskName(identity(named[1]), "mask", folder)
    return MaskName(whole, "", folder) if folder else None


def pair_masks(
    images: Iterable[str], masks: Iterable[str], root: Path, *, apart: Path | None = None
) -> dict[str, list[str]]:
    """Give each image's masks. A mask that could be of two images, or another patient's, is of none.

    `apart` is a folder that the user gave for the masks, whatever its name.
    """
    by_place, by_folder, paired = defaultdict(list), defaultdict(list), defaultdict(list)
    folders = {image: _folders(image, root) for image in images}
    for image, own in folders.items():
        by_place[stem(image), posixpath.dirname(image)].append(image)
        for folder in ("", *own):
            by_folder[stem(image), folder].append(image)

    def elsewhere(name: str, own: frozenset[str]) -> list[str]:
        # Every patient may have an IM0001, so look only among those of the rarest folder.
        lists = (by_folder[name, folder] for folder in ("", *own) if (name, folder) in by_folder)
        near = min(lists, key=len, default=[])
        nested = [i for i in near if folders[i] <= own or folders[i] >= own] if len(near) <= _FEW else []
        return [image for image in nested if folders[image] == own] or nested

    for mask in masks:
        whole = stem(mask)
        name = mask_name(mask) or MaskName(whole, "", "")
        # The image's own name may hold such a word, as in `a_lesion.jpg` and `a_lesion_mask.png`.
        names = [whole, identity(re.sub(r"[ _.-][^\W_]+$", "", whole)) if name.word else whole, name.stem]
        found = [by_place.get((own, posixpath.dirname(mask)), []) for own in names]
        if name.folder or apart:
            found += [elsewhere(own, _folders(mask, root, apart)) for own in names]
        if len(owners := next(filter(None, found), [])) == 1:
            paired[owners[0]].append(mask)
    return dict(paired)


def stem(path: str) -> str:
    """The name less an image extension. Other dots stay: DICOM files are often named by a dotted UID."""
    name = posixpath.basename(path)
    start, suffix = posixpath.splitext(name)
    return identity(start if suffix.lower() in IMAGE_SUFFIXES else name)


def _folders(path: str, root: Path, apart: Path | None = None) -> frozenset[str]:
    """Give those that say whose a file is, rather than what it is or where the cohort lies."""
    shared = {*root.parts, *(apart.parts if apart else ())}
    folders = (identity(folder) for folder in path.split("/")[:-1] if folder and folder not in shared)
    return frozenset(f for f in folders if not (_FOLDER.fullmatch(f) or _IMAGE_FOLDER.fullmatch(f)))
