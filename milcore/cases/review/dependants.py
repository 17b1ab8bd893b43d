"""What people have recorded about a study, to be named before it is deleted or exported."""

import json
from collections.abc import Collection
from dataclasses import dataclass

from milcore.cases.readers.reader_study import ReaderStudy, reader_studies
from milcore.cases.review.database import read_transaction
from milcore.cases.review.reviews import OF_STUDY
from milcore.study import Study


@dataclass(frozen=True)
class Dependants:
    reviewed_cases: int
    reader_studies: tuple[ReaderStudy, ...]
    """The archived ones too."""

    @property
    def being_read(self) -> tuple[ReaderStudy, ...]:
        """Those whose readers still need the scans."""
        return tuple(found for found in self.reader_studies if not found.closed)


def dependants(study: Study, *, besides: Collection[str] = ()) -> Dependants:
    """Find them, but for those filed under the ids in `besides`.

    It reads the manifest alone, so it serves a study whose other files are damaged or absent.
    """
    ids = [key for key in study.manifest.ids if key not in besides]
    with read_transaction() as db:
        count = db.execute(
            f"SELECT count(DISTINCT bag) FROM review_changes WHERE {OF_STUDY}", [json.dumps(ids)]
        )
        cases = count.fetchone()[0]
    return Dependants(cases, tuple(found for found in reader_studies(study) if found.study_id in ids))
