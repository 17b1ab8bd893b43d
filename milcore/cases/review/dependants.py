"""What people have recorded about a study, to be named before it is deleted or exported."""

from dataclasses import dataclass

from milcore.cases.readers.reader_study import ReaderStudy, reader_studies
from milcore.cases.review.database import read_transaction
from milcore.cases.review.reviews import OF_STUDY, ids_of
from milcore.study import Study
from milcore.words import counted


@dataclass(frozen=True)
class Dependants:
    reviewed_cases: int
    reader_studies: tuple[ReaderStudy, ...]
    """The archived ones too."""

    @property
    def being_read(self) -> tuple[ReaderStudy, ...]:
        """Those whose readers still need the scans."""
        return tuple(each for each in self.reader_studies if not each.closed)

    @property
    def sentences(self) -> list[str]:
        reviews = [f"Reviews of {counted(self.reviewed_cases, 'case')}."] if self.reviewed_cases else []
        return reviews + [
            f"The {each.state} reader study '{each.protocol.title}'." for each in self.reader_studies
        ]


def dependants(study: Study) -> Dependants:
    """It reads the manifest alone, so it serves a study whose other files are damaged or absent."""
    with read_transaction() as db:
        count = db.execute(
            f"SELECT count(DISTINCT bag) FROM review_changes WHERE {OF_STUDY}", [ids_of(study)]
        )
        cases = count.fetchone()[0]
    return Dependants(cases, tuple(reader_studies(study)))
