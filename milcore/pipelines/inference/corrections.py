"""Boxes with which a user tells the model where a new case's lesion is."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from milcore.errors import MilcoreError
from milcore.imaging import Box, Boxes, Region
from milcore.imaging.bags import Bag, Instance
from milcore.imaging.outlines import Outline, nearest_box
from milcore.words import listing

GivenBoxes = Sequence[float] | Sequence[Sequence[float]]
"""Left, top, right and bottom in the file's pixels, or several such."""


def with_boxes(bag: Bag, boxes: Mapping[str, Boxes]) -> Bag:
    """Replace the boxes of the instances that are named. The others keep theirs."""

    def corrected(instance: Instance) -> Instance:
        if (own := boxes.get(instance.name)) is None:
            return instance
        outlines = (Region.of_boxes(own[index]) if own.get(index) else None for index in instance.indices)
        return replace(instance, outlines=tuple(outlines))

    return replace(bag, instances=tuple(map(corrected, bag.instances)))


def boxes_by_instance(bag: Bag, by_file: Mapping[str, GivenBoxes]) -> dict[str, Boxes]:
    """Check the boxes that a caller gave for files. Each holds for all of its file's scored frames."""
    boxes: dict[str, Boxes] = {}
    for file, given in by_file.items():
        for instance in _instances_of(bag, file):
            earlier = boxes.get(instance.name, {}).get(instance.indices[0], ())
            boxes[instance.name] = dict.fromkeys(instance.indices, (*earlier, *_checked(given, instance)))
    return boxes


def _instances_of(bag: Bag, file: str) -> list[Instance]:
    """Match a file by its name in the results, else by its path, else by the end of its name."""
    path = Path(file)
    for places in (
        bag.where(lambda instance: file in (instance.name, instance.scan.name)),
        bag.where(lambda instance: instance.source.path and instance.source.path.resolve() == path.resolve()),
        bag.where(lambda instance: instance.scan.name.endswith((f"/{file}", f"!{file}", f"\\{file}"))),
    ):
        instances = [bag.instances[place] for place in places]
        if len({id(instance.scan) for instance in instances}) > 1:
            raise MilcoreError(
                f"The region for {file} fits several of the case's files. Give its whole path."
            )
        if instances:
            return instances
    raise MilcoreError(
        f"A region was given for {file}, which is not among the scored images: {listing(bag.names)}."
    )


def _checked(given: GivenBoxes, instance: Instance) -> tuple[Box, ...]:
    try:
        corners = np.atleast_2d(np.asarray(given, dtype=float)).tolist()
        outline = Outline(tuple(nearest_box(*box) for box in corners))
        outline.region([], whole=instance.frames()[0].whole)
    except MilcoreError as error:
        raise MilcoreError(f"The region for {instance.name} will not do. {error}") from error
    except (TypeError, ValueError, OverflowError) as error:
        raise MilcoreError(
            f"The region for {instance.name} is not four numbers. Give left, top, right and bottom in pixels."
        ) from error
    return outline.boxes
