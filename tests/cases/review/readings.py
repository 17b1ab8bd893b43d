"""Starting reader studies and answering them, without a browser."""

import json
import shutil

import pandas as pd

from milcore.cases.readers import organising
from milcore.cases.readers.participant import Answer, Participant, ReaderTask
from milcore.cases.readers.protocol import Sampling
from milcore.cases.review.database import read_transaction
from milcore.cases.review.history import Call
from milcore.study import ImageLibrary, Study
from milcore.study.images import use_folder


def start(library, *, readers=("Ada", "Bo"), size=6, method="gated", positive=(), **sampling):
    """Returns the reader study and its readers."""
    made = organising.start(
        library,
        title="Trial",
        readers=readers,
        sampling=Sampling(size=size, **sampling),
        method=method,
        positive=positive,
    )
    return made, organising.readers_of(made.id)


def bags_of(reader):
    """In the reader's own order."""
    with read_transaction() as db:
        rows = db.execute("SELECT bag FROM assignments WHERE reader = ? ORDER BY position", [reader.id])
        return [bag for (bag,) in rows]


def read(reader, position, unaided=(0, 3), aided=(1, 4)):
    participant = Participant(reader.link)
    participant.answer(ReaderTask(position), Answer(*unaided))
    if aided:
        participant.answer(ReaderTask(position, Answer(*unaided)), Answer(*aided))


def call_of(study, bag, method="gated", validation="kfold"):
    risk = study.scores(bag, validation).probability(method)
    return Call(method, validation, risk, study.manifest.thresholds[method])


def rebuilt(study, folder):
    """A copy under another id and with other risks, which says that it replaces `study`."""
    copy_study(study, folder)
    manifest = json.loads((folder / "study.json").read_bytes())
    manifest |= {"id": "rebuilt", "build": "rebuilt", "earlier_ids": [study.manifest.id]}
    (folder / "study.json").write_text(json.dumps(manifest))
    table = pd.read_csv(folder / "predictions.csv", dtype=str)
    table.assign(probability=table["probability"].astype(float) / 2 + 0.2).to_csv(
        folder / "predictions.csv", index=False
    )
    return Study(folder)


def copy_study(study, folder):
    copy = Study(shutil.copytree(study.folder, folder))
    use_folder(copy, ImageLibrary(study).folder)
    return copy
