"""Starting reader studies and answering them, without a browser."""

import shutil

from milcore.review import organising
from milcore.review.database import reading
from milcore.review.protocol import Sampling
from milcore.review.sitting import Answer, Sitting, Step
from milcore.study import ImageLibrary, Study, point_at_images


def start(library, *, readers=("Ada", "Bo"), size=6, method="gated", **sampling):
    """Returns the reader study and its readers."""
    made = organising.start(
        library, title="Trial", readers=readers, sampling=Sampling(size=size, **sampling), method=method
    )
    return made, organising.readers_of(made.id)


def bags_of(reader):
    """In the reader's own order."""
    with reading() as db:
        rows = db.execute("SELECT bag FROM assignments WHERE reader = ? ORDER BY position", [reader.id])
        return [bag for (bag,) in rows]


def read(reader, position, unaided=(0, 3), aided=(1, 4)):
    sitting = Sitting(reader.link)
    sitting.answer(Step(position), Answer(*unaided))
    if aided:
        sitting.answer(Step(position, Answer(*unaided)), Answer(*aided))


def copy_study(study, folder):
    copy = Study(shutil.copytree(study.folder, folder))
    point_at_images(copy, ImageLibrary(study).folder)
    return copy
