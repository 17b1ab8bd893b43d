"""Outlines as COCO JSON, in and out. Every category counts as the lesion, so none can tell the diagnosis."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import cv2
import numpy as np

from milcore.errors import MilcoreError
from milcore.imaging import limits, run_lengths
from milcore.imaging.names import match_moved
from milcore.imaging.outlines import Outline, nearest_box, write_cell
from milcore.imaging.regions import Region
from milcore.imaging.scan import Box

OUTLINED, FOUND = "lesion", "found by the model"
_CATEGORIES = {OUTLINED: 1, FOUND: 2}


@dataclass(frozen=True)
class CocoImage:
    """One frame to write."""

    path: str
    frame: int | None = None
    """Its place in a file of several, from 0."""
    size: tuple[int, int] | None = None
    """Width and height, if known."""
    outline: Region | Sequence[Box] | None = None
    """A mask, or boxes. An empty one says "no lesion here"."""
    found: tuple[Box, float] | None = None
    """The model's box and its presence."""


def write_coco(images: Iterable[CocoImage], description: str = "") -> bytes:
    """Write a document. Its images' `frame` (from 1) and `no_lesion` are milcore's own additions."""
    entries: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for number, image in enumerate(images, start=1):
        outline, size = image.outline, image.size
        if isinstance(outline, Region):
            size, shapes = outline.area[2:], [] if outline.is_empty else [_mask_shape(outline.weights)]
        else:
            shapes = [_box_shape(box) for box in outline or ()]
        entry: dict[str, Any] = {"id": number, "file_name": image.path}
        entry |= {"width": size[0], "height": size[1]} if size else {}
        entry |= {} if image.frame is None else {"frame": image.frame + 1}
        entries.append(entry | ({} if outline is None or shapes else {"no_lesion": True}))
        shapes = [shape | {"category_id": _CATEGORIES[OUTLINED]} for shape in shapes]
        if image.found:
            box, presence = image.found
            shapes.append(_box_shape(box) | {"category_id": _CATEGORIES[FOUND], "score": round(presence, 3)})
        for shape in shapes:
            annotations.append({"id": len(annotations) + 1, "image_id": number, "iscrowd": 0} | shape)
    categories = [{"id": number, "name": name} for name, number in _CATEGORIES.items()]
    document = {"info": {"description": description}, "images": entries, "annotations": annotations}
    return json.dumps(document | {"categories": categories}).encode()


def _box_shape(box: Box) -> dict[str, Any]:
    return {"bbox": [box.left, box.top, box.right - box.left, box.bottom - box.top], "area": box.area}


def _mask_shape(mask: np.ndarray) -> dict[str, Any]:
    segmentation = {"size": list(mask.shape), "counts": run_lengths.encode(mask)}
    box = list(cv2.boundingRect(mask.astype(np.uint8)))
    return {"bbox": box, "area": int(mask.sum()), "segmentation": segmentation}


def read_coco(data: bytes, name: str, paths: Iterable[str]) -> tuple[dict[str, str], list[str]]:
    """Give the `region` cell of each of `paths` that is outlined, and the outlined files that match none.

    Tools list the images that nobody has opened too, so one without annotations is not outlined.
    """
    try:
        cells = _cells(json.loads(data))
    except MilcoreError as error:
        raise MilcoreError(f"{name}: {error}") from None
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError):
        raise MilcoreError(
            f"{name} is not COCO JSON: it needs `images` with `id` and `file_name`, and `annotations` with "
            "`image_id` and a `bbox` or `segmentation`. Export the outlines again, as COCO."
        ) from None
    paths = set(paths)
    files = match_moved(paths, cells) | {path: path for path in paths & cells.keys()}
    matched = set(files.values())
    unmatched = [file for file, cell in cells.items() if cell and file not in matched]
    return {path: cells[file] for path, file in files.items() if cells[file]}, unmatched


def _cells(document: Mapping[str, Any]) -> dict[str, str]:
    found = {kind["id"] for kind in document.get("categories", []) if kind.get("name") == FOUND}
    shapes = defaultdict(list)
    for shape in document["annotations"]:
        if shape.get("category_id") not in found:
            shapes[shape["image_id"]].append(shape)
    files: dict[str, dict[int | None, Outline]] = {}
    for image in document["images"]:
        outlines = files.setdefault(image["file_name"].replace("\\", "/"), {})
        if (own := shapes.pop(image["id"], [])) or image.get("no_lesion"):
            size = (int(image["width"]), int(image["height"])) if image.get("width") else None
            frame = int(image["frame"]) - 1 if image.get("frame") else None
            outline = outlines.get(frame, Outline(size=size))
            try:
                for shape in own:
                    outline = _with_shape(outline, shape)
            except MilcoreError as error:
                raise MilcoreError(f"{image['file_name']}: {error}") from None
            outlines[frame] = outline
    if shapes:
        raise MilcoreError(f"An annotation is of image {next(iter(shapes))}, which is not listed. List it.")
    return {file: write_cell(outlines) for file, outlines in files.items()}


def _with_shape(outline: Outline, shape: Mapping[str, Any]) -> Outline:
    size, segmentation = outline.size, shape.get("segmentation")
    if not segmentation:
        left, top, width, height = map(float, shape["bbox"])
        return replace(outline, boxes=(*outline.boxes, nearest_box(left, top, left + width, top + height)))
    if isinstance(segmentation, dict):
        height, width = map(int, segmentation["size"])
        size = size or (width, height)
        if size != (width, height):
            raise MilcoreError("Its mask is of another size than the image. Export the outlines again.")
        mask = run_lengths.decode(segmentation["counts"], size)
    else:
        mask = _filled(segmentation, size)
    return replace(outline, runs=(*outline.runs, run_lengths.encode(mask)), size=size)


def _filled(polygons: Sequence[Sequence[float]], size: tuple[int, int] | None) -> np.ndarray:
    if size is None:
        raise MilcoreError("It has polygons, but no width and height. Add them.")
    width, height = size
    limits.check_frame_size(width, height)
    mask, middles = np.zeros((height, width), bool), np.arange(height) + 0.5
    for polygon in polygons:
        points = np.array(polygon, float).reshape(-1, 2)
        if not (np.abs(points - np.array(size) / 2) <= np.array(size) / 2 + 2).all():
            raise MilcoreError("A polygon lies outside the image. Outline the image at its full size.")
        # A pixel is inside if an odd number of edges cross its row to the left of its middle.
        crossings = np.zeros((height, width + 1), np.uint8)
        for (x0, y0), (x1, y1) in pairwise([*points, points[0]]):
            rows = np.flatnonzero((y0 <= middles) != (y1 <= middles))
            across = x0 + (middles[rows] - y0) * (x1 - x0) / (y1 - y0)
            crossings[rows, np.ceil(across - 0.5).clip(0, width).astype(int)] ^= 1
        mask |= np.logical_xor.accumulate(crossings, axis=1)[:, :-1]
    return mask
