"""A cohort's dictionary: what its tables and the user's dictionary say of the columns that it keeps."""

from collections.abc import Iterable, Iterator, Mapping

from milcore.cohort.model import BAG_COLUMNS, Problem
from milcore.tables.dictionary import Dictionary, Entry
from milcore.tables.headers import CARRIED, header_key
from milcore.tables.table import Table
from milcore.words import listing

_OF_IMAGES = ("view", "side")
"""A cohort's own names for columns that its clean table heads otherwise."""
_SAYS_NOTHING = ("imagelabel", "imageview", "imageside", "label", "view", "side", "eye")


def kept_entries(details: Table, columns: Iterable[str], roles: Mapping[str, str | None]) -> Dictionary:
    """File the entries under the cohort's names. A column that plays one of `roles` keeps its own label."""
    names = [name for name in columns if name not in (*BAG_COLUMNS, "path", "angle")]
    stated, entries = details.dictionary, {}
    for name in names:
        header = roles.get(name) or (name if name in details.headers else name.removesuffix(CARRIED))
        entry = stated.entries.get(header) or details.given.entries.get(name, Entry())
        if roles.get(name) and header_key(header) not in _SAYS_NOTHING:
            entry = entry.completed(header)
        if entry != Entry():
            entries[name] = entry
    return Dictionary(entries=entries).of(names)


def dictionary_remarks(details: Table) -> Iterator[Problem]:
    """Refuse the dictionary of another table, and tell of a role that would be lost to a slip."""
    given = details.given
    given.check_describes([*details.headers, *_OF_IMAGES], details.name)
    found = given.found_among(details.headers)
    if lost := [name for name in given.with_role("afterwards") if name not in found]:
        message = (
            f"The data dictionary says that {listing(lost)} is known only afterwards, but {details.name} has "
            "no such column. If it is there under another name, correct the dictionary."
        )
        yield Problem("dictionary", message, "warning")
