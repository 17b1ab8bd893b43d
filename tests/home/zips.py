"""Taking exported files apart, and putting them together with changes."""

import hashlib
import io
import json
import zipfile

from milcore.analysis.prediction_set import PredictionSet
from milcore.analysis.recalibration import fit_for_saving
from milcore.home.exchange import INDEX
from milcore.imaging import Source
from milcore.study.recalibrations import save_recalibration
from tests.cohort.files import zipped


def members(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def recalibrate(study, kind, name):
    save_recalibration(study, fit_for_saving(PredictionSet.from_study(study), study, kind, name=name))


def repacked(files, changes, *, reindex=True):
    files = {name: data for name, data in (files | changes).items() if data is not None}
    if reindex:
        digests = {name: hashlib.sha256(data).hexdigest() for name, data in files.items() if name != INDEX}
        files[INDEX] = json.dumps(json.loads(files[INDEX]) | {"sha256": digests})
    return Source.from_bytes("received.zip", zipped(files))


def manifest_with(model, **changes):
    return {"study/study.json": json.dumps(json.loads(model["study/study.json"]) | changes).encode()}
