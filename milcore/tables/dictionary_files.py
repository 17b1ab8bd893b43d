"""A data dictionary as people keep it: names with descriptions, REDCap's export, or a statistics file."""

import html
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import pandas as pd

from milcore.errors import MilcoreError
from milcore.tables.cells import fold, identity, is_missing
from milcore.tables.dictionary import Dictionary, Entry, Role
from milcore.tables.grids import HEADER_SEARCH_ROWS, CellGrid, fit_header, is_unit
from milcore.tables.headers import header_key
from milcore.tables.table import read_bytes, read_grids, read_table, statistics_program
from milcore.tables.writing import csv_bytes
from milcore.words import listing

MOST_ENTRIES = 50_000
ROLE_TITLES: dict[Role, str] = {
    "": "",
    "predictor": "predictor",
    "afterwards": "known only afterwards",
    "identifier": "identifier",
}

# Within a field, an earlier heading wins over a later one.
_HEADINGS = {
    "column": "variablefieldname fieldvariablename variablename columnname fieldname varname variable column "
    "field var header feature attribute name item",
    "label": "fieldlabel variablelabel label title displayname name description variabledescription "
    "definition meaning question",
    "unit": "unit units measurementunit unitofmeasure unitofmeasurement",
    "values": "choicescalculationsorsliderlabels choices valuelabels values codes coding levels categories "
    "options allowedvalues possiblevalues value code",
    "value name": "valuelabel valuename codelabel meaning",
    "role": "role",
    "type": "fieldtype",
    "note": "fieldnote",
    "identifier": "identifier",
}
_ROLES: dict[Role, str] = {
    "afterwards": r"(known )?(only )?(afterwards?|after\b.*|later)( only)?|post.?(hoc|op\w*|outcome)|outcome"
    r"|target|label|follow.?up|not a predictor",
    "identifier": "identifier|identifying",
    "predictor": "(known )?before(hand)?|predictor",
    "": "baseline|covariate|feature|input|comparator|score|subgroup|filter|descriptive|other|none|id|patient"
    "|cent(er|re)|image",
}
_FIXED_CHOICES = {"yesno": {"0": "no", "1": "yes"}, "truefalse": {"0": "false", "1": "true"}}
_LEGEND = re.compile(r"(.*?)\s*(?:[(\[]([^()\[\]]*=[^()\[\]]*)[)\]]|[:;,.] +(\S+ ?=.*=.*))\.?")


def read_dictionary(
    source: Dictionary | str | Path | None, data: bytes | None = None, *, encoding: str | None = None
) -> Dictionary:
    """Read a dictionary's file. With `data`, `source` only names it. No source gives an empty one."""
    if source is None or isinstance(source, Dictionary):
        return source or Dictionary()
    path = Path(source)
    data = read_bytes(path, data)
    if path.suffix.lower() == ".json":
        return Dictionary.from_bytes(data, path.name)
    if statistics_program(data):
        return Dictionary(entries=dict(read_table(path, data, encoding=encoding).labels))
    grids = read_grids(path.name, data, encoding)
    rows = [row for grid in grids for row in _rows(path.name, grid)]
    if not rows:
        raise MilcoreError(
            f"{path.name} is no data dictionary, or describes nothing. Give it a row for "
            "each column of the cohort, under the headings 'name' and 'label' or 'description'."
        )
    if len(rows) > MOST_ENTRIES:
        raise MilcoreError(f"{path.name} has over {MOST_ENTRIES:,} rows. Keep those of the cohort's columns.")
    return Dictionary(entries=_entries(rows))


def is_named_dictionary(path: str) -> bool:
    return re.search("dictionary|code.?book", PurePosixPath(path).name, re.IGNORECASE) is not None


def dictionary_table(dictionary: Dictionary) -> bytes:
    """Write the CSV that `read_dictionary` reads back, with a row for every column."""
    entries = {
        name: dictionary.entries.get(name, Entry()) for name in dictionary.columns
    } | dictionary.entries
    rows = [
        (name, entry.label, entry.unit, written_values(entry), ROLE_TITLES[entry.role])
        for name, entry in entries.items()
    ]
    return csv_bytes(pd.DataFrame(rows, columns=["name", "label", "unit", "values", "role"]))


def written_values(entry: Entry) -> str:
    pairs = [f"{code} = {name}" for code, name in entry.values.items()]
    # A bar says that commas and semicolons separate nothing.
    return " | ".join(pairs) + " |" * (len(pairs) == 1)


def value_names(text: str) -> dict[str, str]:
    """Read `1, Female | 2, Male` or `1 = female; 2 = male`. A range or a bare list names no value."""
    if re.search(r"[|\n]", text):
        parts, pair = re.split(r"[|\n]", text), r"([\w.-]+), *(.+)|(.+?) *(?:(?<![<>])=|:) *(.+)"
    else:
        parts, pair = re.split(r"[;,/] *(?=[^;,/=:]+[=:])", text), r"(.+?) *(?:(?<![<>])=|:) *(.+)"
    found = [re.fullmatch(pair, part.strip(" ;,\r")) for part in parts if part.strip()]
    pairs = [[side.strip("\"'") for side in match.groups() if side] for match in found if match]
    return dict(pairs) if len(pairs) == len(found) else {}


def _rows(file: str, grid: CellGrid) -> Iterator[tuple[str, dict[str, str]]]:
    """Yield each row's place, and its cells by field. A sheet that is no dictionary has none."""
    for start, (_, header) in enumerate(grid.rows[:HEADER_SEARCH_ROWS]):
        if "column" in (fields := _fields(header)) and len(fields) > 1:
            body = [row for row in grid.rows[start + 1 :] if any(row[1]) and row[1] != header]
            if grid.separator:
                fields = _fields(fit_header(file, header, body, grid.separator))
            for line, cells in body:
                held = {field: cells[place] if place < len(cells) else "" for field, place in fields.items()}
                said = {field: cell for field, cell in held.items() if not is_missing(cell)}
                yield f"{file}, row {line}", dict.fromkeys(_HEADINGS, "") | said
            return


def _fields(header: list[str]) -> dict[str, int]:
    places = {header_key(heading): place for place, heading in reversed(list(enumerate(header)))}
    fields = {}
    for field, headings in _HEADINGS.items():
        if heading := next((heading for heading in headings.split() if heading in places), None):
            fields[field] = places.pop(heading)
    return fields


def _entries(rows: list[tuple[str, dict[str, str]]]) -> dict[str, Entry]:
    """A column may have a row for each of its values, of which only the first need name it."""
    entries: dict[str, Entry] = {}
    column = ""
    for place, row in rows:
        column = " ".join(row["column"].split()) or (column if row["values"] else "")
        for name, entry in _described(column, row, place) if column else ():
            earlier = entries.get(name, Entry())
            if earlier.label and entry.label and fold(earlier.label) != fold(entry.label):
                raise MilcoreError(
                    f"{place}: '{name}' is labelled {listing([entry.label])} here, and "
                    f"{listing([earlier.label])} above. Keep one."
                )
            entries[name] = earlier.updated(entry).model_copy(
                update={"values": earlier.values | entry.values}
            )
    return {name: entry for name, entry in entries.items() if entry != Entry()}


def _described(column: str, row: dict[str, str], place: str) -> Iterator[tuple[str, Entry]]:
    """Yield the row's entry. REDCap exports a checkbox field as a column for each choice."""
    kind, role = fold(row["type"]), _role(row, place)
    label, listed = (_without_markup(row[field]) if kind else row[field] for field in ("label", "values"))
    if row["value name"]:
        values = {identity(listed) if listed[:1].isdigit() else listed: row["value name"]}
    elif kind in ("calc", "slider", "sql"):
        values = {}
    else:
        values = _FIXED_CHOICES.get(kind) or value_names(
            listed + "|" * (kind in ("checkbox", "radio", "dropdown"))
        )
    if (legend := _LEGEND.fullmatch(label)) and len(named := value_names(legend[2] or legend[3])) > 1:
        label, values = legend[1], values or named
    label = label.rstrip(" :")
    unit = (row["unit"] or (row["note"] if is_unit(row["note"]) else "")).removeprefix("in ")
    if kind != "checkbox":
        yield column, Entry(label=label, unit=unit, values=values, role=role)
        return
    for code, choice in values.items():
        name = f"{column}___{re.sub('[^a-z0-9]', '_', code.lower())}"
        yield name, Entry(label=f"{label or column}: {choice}", values=_FIXED_CHOICES["yesno"], role=role)


def _role(row: dict[str, str], place: str) -> Role:
    said = fold(row["role"].replace("_", " ").replace("-", " "))
    if fold(row["identifier"]) in ("y", "yes"):
        return "identifier"
    for role, words in _ROLES.items():
        if re.fullmatch(words, said or "none"):
            return role
    raise MilcoreError(
        f"{place}: the role {listing([row['role']])} is unknown. Write 'known only afterwards', 'identifier' "
        "or 'predictor', or leave it blank."
    )


def _without_markup(text: str) -> str:
    """Remove the tags of REDCap's rich text editor."""
    return html.unescape(re.sub(r"</?[a-z][a-z\d]*(?: [^<>]*)?/?>", " ", text)).strip()
