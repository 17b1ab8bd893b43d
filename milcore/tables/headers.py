"""The names under which people save the columns that milcore needs."""

import re
from collections.abc import Iterable
from functools import lru_cache

from milcore.errors import MilcoreError
from milcore.tables.cells import fold, letters
from milcore.words import listing

# Within a role, an earlier name wins over a later one.
SYNONYMS = {
    "patient": ("patient", "patientid", "patientno", "patientnumber", "patid", "pid", "subject", "subjectid",
                "participant", "participantid", "pseudonym", "case", "caseid"),
    "label": ("label", "outcome", "ytrue", "truelabel", "groundtruth", "truth", "target", "class",
              "classification", "pathology", "malignant", "malignancy", "perforated", "perforation",
              "event", "observed", "diagnosis", "y", "obs", "actual", "ytest", "trueclass", "actuallabel",
              "actualclass", "gt"),
    "image": ("image", "imagepath", "imagefile", "imagefilename", "imagename", "path", "filepath", "file",
              "filename", "images", "folder", "imagefolder", "directory", "imageid"),
    "bag": ("bag", "bagid"),
    "center": ("center", "centre", "site", "centerid", "centreid", "siteid", "hospital", "institution"),
    "angle": ("angle", "angledeg", "angledegrees", "scanangle", "meridian"),
    "image_label": ("imagelabel", "imagegrade", "imagescore"),
    "probability": ("probability", "predictedprobability", "prob", "proba", "risk", "predictedrisk", "yprob",
                    "yproba", "ypredproba", "ypredprob", "predprob", "predproba", "yscore", "prediction",
                    "pred", "ypred"),
    "id": ("id",),
    # Not "study number": to a radiologist a study is one examination, and a patient may have several.
    "record": ("recordid", "studycode"),
    "fold": ("fold",),
    "method": ("method",),
    "model": ("model",),
    "validation": ("validation",),
}  # fmt: skip

TRUTH = ("ytrue", "truelabel", "groundtruth", "truth", "target", "observed", "obs", "actual", "ytest",
         "trueclass", "actuallabel", "actualclass", "gt")  # fmt: skip
"""Names that set the real outcome apart from a predicted one, which may then be headed `label`."""
CARRIED = " (table)"
"""Ends the name of a column that is only carried along, though it is headed like one that plays a part."""

_LETTER = re.compile(r"[^\W\d]")
_ROLES = {name: role for role, names in SYNONYMS.items() for name in names}
# Cells hold these words too, so they are no sign of a header row.
_NAMES = SYNONYMS | {"side": ("imageside", "eye", "side", "laterality"), "view": ("imageview", "view")}
_NAMES["region"] = ("imageregion", "region", "mask", "masks", "maskpath", "maskfile", "maskfilename",
                    "masktumorfilename", "segmentation", "outline", "roi", "bbox", "box", "boxes",
                    "boundingbox", "maskotherfilename", "maskname", "lesionmask", "tumormask", "tumourmask",
                    "lesionbox")  # fmt: skip
_NAMES |= {
    "date": ("date", "scandate", "dateofscan", "examdate", "examinationdate", "dateofexamination",
             "studydate", "datum"),
    "histology": ("histology", "histopathology"),
    "call": ("call", "clinicianscall", "cliniciancall"),
}  # fmt: skip
# `Hospital #` has the key of a centre, but numbers the patient.
_PLAYS_NO_PART = re.compile(rf"{re.escape(CARRIED)}$|(?i:^hospital ?(#|\((no|number)))")


@lru_cache(maxsize=2**16)
def header_key(header: str) -> str:
    """`Patient ID`, `patient_id` and R's `Patient.ID` are one name. A note in brackets is not part of it."""
    return re.sub(r"\(.*\)|\[.*\]|[\W_]", "", fold(header))


def known_roles(cells: Iterable[str]) -> int:
    """How many roles the cells name: the mark of a header row."""
    roles = {
        "probability" if is_further_probability(cell) else _ROLES.get(header_key(cell))
        for cell in filter(_LETTER.search, set(cells))
        if len(cell) < 100
    }
    return len(roles - {None})


def is_further_probability(header: str) -> bool:
    return re.match(r"probability[_ .\-]+[^\s(\[%]", fold(header)) is not None


def named_for(headers: Iterable[str], role: str) -> list[str]:
    """The headers that bear any name for `role`, the best first."""
    names = _NAMES[role]
    named = [header for header in headers if header_key(header) in names]
    named.sort(key=lambda header: names.index(header_key(header)))
    return [header for header in named if not _PLAYS_NO_PART.search(header)]


def candidates(headers: Iterable[str], role: str) -> list[str]:
    """The headers that bear the best name for `role`. More than one is an ambiguity."""
    named = named_for(headers, role)
    return [header for header in named if header_key(header) == header_key(named[0])]


def best_named(headers: Iterable[str], role: str) -> str:
    """Return the first header that bears the best name for `role`, or a blank."""
    return next(iter(named_for(headers, role)), "")


def find_column(headers: Iterable[str], role: str, table: str) -> str | None:
    found = candidates(headers, role)
    if len(found) > 1:
        raise MilcoreError(f"{table}: columns {listing(found)} could each be '{role}'. Rename all but one.")
    return found[0] if found else None


def is_carried_outcome(name: str) -> bool:
    """Whether a column was headed as the outcome itself. `Label (reader 1)` is someone's opinion of it."""
    return name.endswith(CARRIED) and letters(name.removesuffix(CARRIED)) in ("label", *TRUTH)


def other_columns(headers: Iterable[str], used: Iterable[str | None], reserved: set[str]) -> dict[str, str]:
    """The columns to carry along as filters, each with a name that milcore's own columns do not have."""
    taken = set(used)

    def misleads(header: str) -> bool:
        """Saved beside milcore's own columns, it would be taken for one of them."""
        return header_key(header) in ("label", "patient", "center", *TRUTH) and not header.endswith(CARRIED)

    return {
        header: header + CARRIED if header in reserved or misleads(header) else header
        for header in headers
        if header not in taken
    }
