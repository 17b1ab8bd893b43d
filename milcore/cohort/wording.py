"""A cohort's dictionary: what is said of the columns that it keeps, and which of them may be predictors."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from milcore.cohort.model import BAG_COLUMNS, Cohort, Problem
from milcore.cohort.outcome_columns import tells_outcome
from milcore.errors import MilcoreError
from milcore.mil.clinical.columns import understand
from milcore.mil.clinical.per_image import with_summary
from milcore.mil.clinical.scores import Score, read_score
from milcore.mil.clinical.variable import Variable
from milcore.outcome import CLASS
from milcore.tables.dictionary import Dictionary, Entry
from milcore.tables.headers import CARRIED, header_key, is_carried_outcome
from milcore.tables.table import Table
from milcore.words import listing

_OF_IMAGES = ("view", "side")
"""A cohort's own names for columns that its clean table heads otherwise."""
_SAYS_NOTHING = ("imagelabel", "imageview", "imageside", "label", "view", "side", "eye")


def kept_entries(
    details: Table, columns: Iterable[str], roles: Mapping[str, str | None], label: str
) -> Dictionary:
    """File the entries under the cohort's names. A column that plays one of `roles` keeps its own label.

    The outcome's column, `label`, is kept where the classes say less than it does, and is no predictor.
    """
    names = [name for name in columns if name not in (*BAG_COLUMNS, CLASS, "path", "angle")]
    stated, entries = details.dictionary, {}
    for name in names:
        if roles.get(name) in {*names} - {name}:  # That column is kept too, and has the entry.
            continue
        header = roles.get(name) or (name if name in details.headers else name.removesuffix(CARRIED))
        entry = stated.entries.get(header) or details.given.entries.get(name, Entry())
        if roles.get(name) and header_key(header) not in _SAYS_NOTHING:
            entry = entry.completed(header)
        elif header == label and not roles.get(name):
            entry = entry.updated(Entry(role="afterwards"))
        if entry != Entry():
            entries[name] = entry
    return Dictionary(entries=entries).of(names)


def dictionary_remarks(details: Table) -> Iterator[Problem]:
    """Say what the dictionary describes, or refuse it. Tell of a role that would be lost to a slip."""
    given = details.given
    given.check_describes([*details.headers, *_OF_IMAGES], details.name)
    found = given.found_among(details.headers)
    if found:
        titles = listing(details.dictionary.titles(found.values()).values(), limit=30)
        yield Problem("dictionary", f"The data dictionary describes {titles}.", "note")
    if later := details.dictionary.with_role("afterwards"):
        yield Problem("dictionary", f"Known only afterwards, and so no predictor: {listing(later)}.", "note")
    if lost := [name for name in given.with_role("afterwards") if name not in found]:
        message = (
            f"The data dictionary says that {listing(lost)} is known only afterwards, but {details.name} has "
            "no such column. If it is there under another name, correct the dictionary."
        )
        yield Problem("dictionary", message, "warning")


def predictors(
    cohort: Cohort, names: Sequence[str], *, order: Mapping[str, Sequence[str]], categorical: Collection[str]
) -> list[Variable]:
    """Make a variable of each named column, or refuse one that is an outcome or known only afterwards."""
    found = understand(cohort.bags, names, order=order, categorical=categorical)
    variables = [variable.worded(cohort.dictionary) for variable in found]
    for variable in variables:
        variable.check_predictor()
        if is_carried_outcome(variable.name):
            raise MilcoreError(
                f"The column '{variable.name.removesuffix(CARRIED)}' is headed as an outcome, so it may not "
                "be a predictor. Leave it out or, if it is known before the diagnosis, rename it."
            )
        if variable.entry.role != "predictor" and tells_outcome(cohort.bags, variable.name, cohort.outcome):
            raise MilcoreError(
                f"The column '{variable.name}' gives the outcome away, so it may not be a predictor. Leave "
                "it out or, if it is known before the diagnosis, give it the role 'predictor' in a data "
                "dictionary file."
            )
    return variables


def cohort_score(
    cohort: Cohort, name: str, *, order: Mapping[str, Sequence[str]], cutoffs: Mapping[str, str]
) -> Score:
    cases = with_summary(cohort.bags.set_index("bag"), cohort.image_details, name, order)
    return read_score(
        cases, name, cohort.label_names, order=order, cutoffs=cutoffs, dictionary=cohort.dictionary
    )
