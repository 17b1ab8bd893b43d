"""What is known of each bag besides its anatomy and its outcome. A study keeps it, so it holds no date."""

import posixpath
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from statistics import mean, median_low

import pandas as pd

from milcore.imaging import Scan
from milcore.imaging.formats import IMAGE_SUFFIXES
from milcore.tables.headers import header_key
from milcore.words import natural_key

NUMBERS = ["id_order", "file_order", "date_order", "width", "height", "colour", "images"]
COLUMNS = ["bag", "folder", "file_type", "scanner", *NUMBERS]

_DATES = (
    "scandate",
    "examdate",
    "examinationdate",
    "studydate",
    "acquisitiondate",
    "dateofscan",
    "visitdate",
    "date",
)
_SCANNERS = ("scanner", "scannermodel", "device", "machine", "manufacturermodelname")
_SAME_TYPE = {"JPEG": "JPG", "TIF": "TIFF", "DCM": "DICOM"}
_SAME_ORDER = 0.99


def bag_traits(bags: pd.DataFrame, images: pd.DataFrame, scans: Mapping[str, Scan]) -> pd.DataFrame:
    """Give the `COLUMNS` for each bag. `images` has a row per instance, and `scans` is by path.

    The table's own date and scanner go before those in the files, which an anonymiser may have changed.
    """
    paths: dict[str, list[str]] = {bag: [] for bag in bags["bag"]}
    for bag, path in zip(images["bag"].tolist(), images["path"].tolist(), strict=True):
        paths[bag].append(path)
    files = [[scans[path] for path in own if path in scans] for own in paths.values()]
    sizes = [
        median_low([(s.width * s.height, s.width, s.height) for s in own] or [(None,) * 3]) for own in files
    ]
    dates = _dates(_stated(bags, images, _DATES))
    if dates.isna().all():
        dates = pd.Series([min(filter(None, (scan.date for scan in own)), default=None) for own in files])
    scanners = _stated(bags, images, _SCANNERS)
    traits = pd.DataFrame(
        {
            "bag": list(paths),
            "folder": _folders(list(paths.values()), bags["patient"].tolist()),
            "file_type": [_all_of(map(_file_type, own)) for own in paths.values()],
            "scanner": scanners if scanners.any() else [_all_of(s.scanner for s in own) for own in files],
            "id_order": _order(bags["patient"].tolist()),
            "file_order": _order([min(map(_stem, own), key=natural_key) for own in paths.values()]),
            "date_order": (dates.rank(pct=True) * 100).round(),
            "width": [width for _, width, _ in sizes],
            "height": [height for _, _, height in sizes],
            "colour": [round(mean(scan.has_colour for scan in own), 3) if own else None for own in files],
            "images": list(map(len, paths.values())),
        }
    ).astype(dict.fromkeys(NUMBERS, float))
    orders = traits[["id_order", "file_order"]]
    # Files that are named after their patients say nothing new.
    repeats_ids = orders.corr("spearman").iloc[0, 1] > _SAME_ORDER
    return traits.assign(file_order=float("nan")) if repeats_ids else traits


def _stated(bags: pd.DataFrame, images: pd.DataFrame, names: Sequence[str]) -> pd.Series:
    """Give each bag's first cell in the column with the earliest of these names, or else a blank."""
    columns = {header_key(header): (table, header) for table in (images, bags) for header in table}
    table, header = next((columns[name] for name in names if name in columns), (bags.assign(none=""), "none"))
    cells = table[table[header] != ""].drop_duplicates("bag").set_index("bag")[header]
    return cells.reindex(bags["bag"], fill_value="").reset_index(drop=True)


def _dates(cells: pd.Series) -> pd.Series:
    """Read the cells in the one layout that fits most of them."""
    days = cells.str.replace(r"[ T]\d\d?:\d\d.*", "", regex=True).str.replace("[./]", "-", regex=True)
    layouts = ("%Y-%m-%d", "%d-%m-%Y", "%m-%d-%Y", "%Y%m%d")
    return max(
        (pd.to_datetime(days, format=layout, errors="coerce") for layout in layouts), key=pd.Series.count
    )


def _order(names: Sequence[str]) -> list[int]:
    places = {name: place for place, name in enumerate(sorted(dict.fromkeys(names), key=natural_key))}
    return [places[name] for name in names]


def _stem(path: str) -> str:
    start, suffix = posixpath.splitext(name := posixpath.basename(path))
    return start if suffix.lower() in IMAGE_SUFFIXES else name


def _file_type(path: str) -> str:
    suffix = posixpath.splitext(path)[1]
    name = suffix[1:].upper() if suffix.lower() in IMAGE_SUFFIXES else "DICOM"
    return _SAME_TYPE.get(name, name)


def _all_of(names: Iterable[str | None]) -> str:
    return " and ".join(sorted(filter(None, set(names))))


def _folders(paths: Sequence[Sequence[str]], patients: Sequence[str]) -> list[str]:
    """Name each bag's commonest folder by the parts that other patients' paths have too.

    A folder that is one patient's own cannot tell of another, and would hide the folder above it.
    """
    commonest = [Counter(map(posixpath.dirname, own)).most_common(1)[0][0] for own in paths]
    # What all absolute paths begin with tells only of this machine.
    absolute = {folder for folder in commonest if Path(folder).is_absolute()}
    root = posixpath.commonpath(absolute) if absolute else ""
    folders = [folder.removeprefix(root).strip("/").split("/") for folder in commonest]
    owned = {(name, patient) for names, patient in zip(folders, patients, strict=True) for name in names}
    owners = Counter(name for name, _ in owned)
    return ["/".join(name for name in names if owners[name] > 1) or "." for names in folders]
