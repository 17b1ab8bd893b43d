"""Scoring a cohort into a register, as an external validation scores it. Importing this loads torch."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any

from milcore.cases.new import NewCase, zipped
from milcore.cases.register.entry import Entry, Pictures, RefusedError
from milcore.cases.register.store import Register
from milcore.cohort import Cohort
from milcore.cohort.model import BAG_COLUMNS
from milcore.cohort.simulate import simulation_beside
from milcore.imaging.bags import Bag, listed_files, read_bag
from milcore.parallel import in_parallel
from milcore.pipelines.inference.new_case import ScoredCase, study_warnings
from milcore.pipelines.inference.scorer import Scorer
from milcore.pipelines.training.covariates import as_trained
from milcore.pipelines.training.external import encoded_bags
from milcore.progress import OnProgress, Progress
from milcore.study.recalibrations import choose_recalibration
from milcore.words import counted

_STAGE = "Scoring cases"


@dataclass
class Added:
    """What became of a batch's cases."""

    codes: list[str] = field(default_factory=list)
    """Of the new entries."""
    known: list[str] = field(default_factory=list)
    """Of those that were registered before, with the same pictures. A withdrawn one is not brought back."""
    refused: list[str] = field(default_factory=list)
    """A message for each of the others."""
    notes: list[str] = field(default_factory=list)

    @property
    def summary(self) -> str:
        known = f" Registered before: {counted(len(self.known), 'case')}." if self.known else ""
        refused = f" Refused: {counted(len(self.refused), 'case')}." if self.refused else ""
        return f"Registered {counted(len(self.codes), 'case')}.{known}{refused}"


def add_batch(
    register: Register,
    cohort: Cohort,
    on_progress: OnProgress,
    *,
    recalibration: str | None = None,
    keep_images: bool = False,
    author: str = "",
) -> Added:
    """Register the bags of `read_batch`. Each is committed alone, so a second run does only what is left."""
    study = register.study
    choice = choose_recalibration(study, recalibration)
    added = Added(notes=[*choice.warnings, *choice.notes])
    bags, covariates = as_trained(cohort, study.clinical)
    added.notes += covariates.warnings
    records = bags.sort_values("date", kind="stable").to_dict("records")
    simulated = register.is_demo or simulation_beside(cohort.table) is not None
    scorer = Scorer(study)
    waiting: dict[int, dict[Any, Any]] = {}
    files = cohort.images.groupby("bag")

    def read(record: dict[Any, Any]) -> Bag:
        rows = files.get_group(record["bag"]).to_dict("records")
        return read_bag(listed_files(cohort.root, rows), scorer.recipe.preprocessing)

    def new_bags() -> Iterator[Bag]:
        for done, (record, bag) in enumerate(zip(records, in_parallel(read, records), strict=True)):
            on_progress(Progress(_STAGE, done, len(records)))
            if fault := _fault(bag):
                added.refused.append(f"'{record['bag']}' {fault}")
            elif register.find(record["bag"], Pictures.of(bag.instances)):
                added.known.append(record["bag"])
            else:
                waiting[id(bag)] = record
                yield bag

    for bag, encoded in encoded_bags(scorer, new_bags()):
        record, warnings = waiting.pop(id(bag)), (*bag.warnings, *study_warnings(study, bag, encoded))
        new = NewCase(scorer, ScoredCase(bag, encoded, scorer.score(encoded), warnings))
        values = {name: text for name, text in record.items() if name not in (*BAG_COLUMNS, "date", "call")}
        case = replace(new.case, recalibration=choice.recalibration).with_values(values)
        known = {name: record[name] for name in ("patient", "center", "call")}
        try:
            day = date.fromisoformat(record["date"])
            entry = Entry.of(
                case,
                code=record["bag"],
                day=day,
                warnings=warnings,
                simulated=simulated,
                author=author,
                **known,
            )
            images = zipped(new, case, None) if keep_images else None
            register.add(entry, Pictures.of(bag.instances), images=images)
        except RefusedError as error:
            added.refused.append(str(error))
        else:
            added.codes.append(entry.code)
            added.notes += [
                f"'{entry.code}': {warning.message}" for warning in bag.warnings if not warning.is_note
            ]
    on_progress(Progress(_STAGE, len(records), len(records)))
    return added


def _fault(bag: Bag) -> str:
    """A risk cannot be corrected later, so a case waits until all of its files are sound."""
    for file in bag.files:
        if file.is_mask:
            return f"has a mask among its scans, '{file.name}'. Remove it."
        if file.outcome == "error" and not file.unread_format:
            return f"has a file that cannot be read, '{file.name}'. {file.reason}"
    return "" if bag else "has no readable image. Export its scans again."
