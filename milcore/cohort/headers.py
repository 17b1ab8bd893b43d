"""The names under which people save the columns that milcore needs."""

import re
from collections.abc import Iterable

from milcore.cohort.cells import fold
from milcore.errors import MilcoreError
from milcore.words import listing

# Within a role, an earlier name wins over a later one.
SYNONYMS = {
    "patient": ("patient", "patientid", "patientno", "patientnumber", "patid", "pid", "subject", "subjectid",
                "participant", "participantid", "pseudonym", "case", "caseid"),
    "label": ("label", "outcome", "ytrue", "truelabel", "groundtruth", "truth", "target", "class",
              "classification", "pathology", "malignant", "malignancy", "perforated", "perforation",
              "event", "observed", "diagnosis", "y"),
    "image": ("image", "imagepath", "imagefile", "imagefilename", "imagename", "path", "filepath", "file",
              "filename", "images", "folder", "imagefolder", "directory", "imageid"),
    "bag": ("bag", "bagid"),
    "center": ("center", "centre", "site", "centerid", "centreid", "siteid", "hospital", "institution"),
    "angle": ("angle", "angledeg", "angledegrees", "scanangle", "meridian"),
    "image_label": ("imagelabel",),
    "probability": ("probability", "predictedprobability", "prob", "proba", "risk", "predictedrisk", "yprob",
                    "prediction", "pred", "ypred"),
    "id": ("id",),
    "fold": ("fold",),
    "method": ("method",),
    "model": ("model",),
    "validation": ("validation",),
}  # fmt: skip

_ROLES = {name: role for role, names in SYNONYMS.items() for name in names}
_IDENTIFYING = re.compile(
    r"(patient|pat|subject|first|last|family|given|full|maiden|middle|sur|fore|vor|nach)?s?names?|(pr[eé])?nom"
    r"|initials|dob|.*(birthdate|birthday|dateofbirth|geburtsdatum|datedenaissance|geboortedatum).*"
    r"|(home|street|patient)?address|(tele)?phone(number)?|e?mail(address)?|ssn|nhs(no|number)|mrn"
)


def header_key(header: str) -> str:
    """`Patient ID`, `patient_id` and R's `Patient.ID` are one name. A note in brackets is not part of it."""
    return re.sub(r"\(.*\)|\[.*\]|[\W_]", "", fold(header))


def known_roles(cells: Iterable[str]) -> int:
    """How many roles the cells name: the mark of a header row."""
    roles = {
        "probability" if is_further_probability(cell) else _ROLES.get(header_key(cell))
        for cell in cells
        if len(cell) < 100
    }
    return len(roles - {None})


def is_further_probability(header: str) -> bool:
    return re.match(r"probability[_ .\-]+[^\s(\[%]", fold(header)) is not None


def is_identifying(header: str) -> bool:
    """Whether the column seems to hold names, birth dates or contact details."""
    return _IDENTIFYING.fullmatch(header_key(header)) is not None


def candidates(headers: Iterable[str], role: str) -> list[str]:
    """The headers that bear the best name for `role`. More than one is an ambiguity."""
    keys = {header: header_key(header) for header in headers}
    best = next((name for name in SYNONYMS[role] if name in keys.values()), None)
    return [header for header, key in keys.items() if key == best]


def find_column(headers: Iterable[str], role: str, table: str) -> str | None:
    found = candidates(headers, role)
    if len(found) > 1:
        raise MilcoreError(f"{table}: columns {listing(found)} could each be '{role}'. Rename all but one.")
    return found[0] if found else None


def other_columns(headers: Iterable[str], used: Iterable[str | None], reserved: set[str]) -> dict[str, str]:
    """The columns to carry along as filters, each with a name that milcore's own columns do not have."""
    taken = set(used)
    return {
        header: f"{header} (table)" if header in reserved else header
        for header in headers
        if header not in taken and not is_identifying(header)
    }
