"""A reader's side of a reader study.

The blinding is enforced here, not on the page. A case is known only by its place in the reader's own order,
the model's opinion is refused until the unaided answer is stored, and no message names a case or a file.
"""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import pairwise
from typing import Literal

import numpy as np

from milcore.access import ReaderPass
from milcore.cases.readers.protocol import shown_variables
from milcore.cases.readers.reader_study import ReaderStudy, has_same_model, load, log
from milcore.cases.review.database import insert, now, read_transaction, write_transaction
from milcore.errors import MilcoreError
from milcore.imaging import Frame, Source, read, read_frame
from milcore.imaging.surround import black_out, find_surround
from milcore.mil.methods import CLINICAL_METHODS
from milcore.stats.classification import is_positive
from milcore.study import ImageLibrary, Study
from milcore.study.catalogue import studies_with_cases
from milcore.study.images import StoredInstance

Stage = Literal["unaided", "aided"]
CONFIDENCE = {1: "Guessing", 2: "Unsure", 3: "Fairly sure", 4: "Sure", 5: "Certain"}


@dataclass(frozen=True)
class Answer:
    diagnosis: int
    """1 for the positive outcome."""
    confidence: int


@dataclass(frozen=True)
class ReaderTask:
    position: int
    """The case's place in this reader's order, from 1."""
    locked: Answer | None = None

    @property
    def stage(self) -> Stage:
        return "aided" if self.locked else "unaided"


@dataclass(frozen=True, eq=False)
class Advice:
    """The model's opinion. The arrays follow the order in which this reader sees the images."""

    risk: float
    threshold: float
    image_risks: np.ndarray | None = None
    attention: np.ndarray | None = None
    frames: dict[int, dict[int, float]] = field(default_factory=dict)
    """For each clip, the probability of each scored frame."""

    @property
    def diagnosis(self) -> int:
        return int(is_positive(self.risk, self.threshold))


@dataclass(frozen=True, eq=False)
class BlindImage:
    """An image that was scored, with no sign of the model or the patient."""

    frame: Frame
    """A still without its place in its file, or a clip's middle frame. A radial scan keeps its angle."""
    is_verified: bool
    clip: Source | None = None
    frame_count: int = 1
    frame_rate: float | None = None
    surround: np.ndarray | None = None
    """To black out in each frame of the clip, as it is in `frame`."""


class Participant:
    """One reader's part, as it stood when opened. Every change checks the database afresh."""

    def __init__(self, link: ReaderPass) -> None:
        self._link = link
        with read_transaction() as db:
            reader = self._reader(db)
            self.name: str = reader["name"]
            self.reader_study: ReaderStudy = load(db, link.study)
            rows = db.execute(
                """SELECT position, diagnosis, confidence FROM assignments a
                LEFT JOIN answers ON assignment = a.id AND stage = 'unaided' WHERE reader = ?
                AND NOT EXISTS (SELECT 1 FROM answers WHERE assignment = a.id AND stage = 'aided')
                ORDER BY position""",
                [reader["id"]],
            ).fetchall()
        self._left = [ReaderTask(place, Answer(*answer) if answer[1] else None) for place, *answer in rows]
        self.total = self.reader_study.protocol.sampling.size
        self.finished = self.total - len(self._left)

    def next_step(self, *, postponed: Sequence[int] = ()) -> ReaderTask | None:
        """Pick the first unfinished case. Those that were `postponed` come last, the latest last of all."""
        turns = {position: turn for turn, position in enumerate(postponed, start=1)}
        return min(self._left, key=lambda step: turns.get(step.position, 0), default=None)

    def find_study(self) -> Study:
        """Find it by its ids, though moved, renamed or rebuilt. One with the same model is best."""
        found = []
        for study in studies_with_cases()[0]:
            if self.reader_study.study_id in study.manifest.ids:
                with suppress(MilcoreError):
                    if has_same_model(self.reader_study, study):
                        return study
                    found.append(study)
        if not found:
            raise MilcoreError(
                "The cases are no longer on the server. Tell the organiser; your answers are safe."
            )
        return found[0]

    def clinical_values(self, position: int, study: Study) -> list[tuple[str, str]]:
        """Give the name and the value of each variable that the method is told."""
        if not (variables := shown_variables(study, self.reader_study.protocol.method)):
            return []
        with self._discreetly(position) as case:
            row = study.bags.set_index("bag").loc[case["bag"]]
            return [(column.entry.label, column.read(row[column.name]).named) for column in variables]

    def images(self, position: int, library: ImageLibrary) -> list[BlindImage]:
        """Read a case's images, shuffled. If one of them cannot be shown, none is."""
        with self._discreetly(position) as case:
            rows = library.study.rows(case["bag"])
            return [
                blind_image(library, int(row)) for row in rows.start + _order(case, rows.stop - rows.start)
            ]

    def may_see_images(self) -> bool:
        """Tell whether the link still works and the study is still open."""
        with suppress(MilcoreError), read_transaction() as db:
            self._reader(db)
            return load(db, self._link.study).closed is None
        return False

    def advice(self, position: int, study: Study) -> Advice:
        with read_transaction() as db:
            if "unaided" not in _answered(db, self._case(db, position)):
                raise MilcoreError("The model stays hidden until you lock your own answer.")
        with self._discreetly(position) as case:
            protocol, clinical = self.reader_study.protocol, study.manifest.clinical
            # The risk is the one that was copied at the start. A rebuilt model's values would not explain it.
            if protocol.method == "clinical" or not has_same_model(self.reader_study, study):
                return Advice(case["risk"], case["threshold"])
            method = (
                clinical.image_method if clinical and protocol.method in CLINICAL_METHODS else protocol.method
            )
            scores = protocol.viewed(study).scores(case["bag"], protocol.validation)
            order = _order(case, scores.size)
            # Only the method under study speaks: another head's attention would be a second opinion.
            attends = method in scores.attention_methods and scores.size > 1
            attention = scores.attention(method)[order] if attends else None
            rows = study.images.iloc[study.rows(case["bag"]).start + order]
            instances = [StoredInstance.from_row(row) for _, row in rows.iterrows()]
            frames = {
                place: dict(zip(instance.indices, scores.frame_probabilities(order[place]), strict=True))
                for place, instance in enumerate(instances)
                if instance.is_clip
            }
            return Advice(
                case["risk"], case["threshold"], scores.image_probabilities()[order], attention, frames
            )

    def clock(self, step: ReaderTask, action: Literal["shown", "paused"]) -> None:
        with write_transaction() as db:
            row = (self._case(db, step.position)["id"], step.stage, action, now())
            db.execute("INSERT INTO clock VALUES (NULL, ?, ?, ?, ?)", row)

    def answer(self, step: ReaderTask, answer: Answer, *, risk_alone: bool = False) -> None:
        """Store an answer for good. `risk_alone` records that the advice had no values per image."""
        if answer.diagnosis not in (0, 1) or answer.confidence not in CONFIDENCE:
            raise MilcoreError("Choose a diagnosis and how sure you are.")
        with write_transaction() as db:
            case = self._case(db, step.position)
            answered = _answered(db, case)
            if answered.get(step.stage) == answer:  # A second click on the same button.
                return
            if load(db, self._link.study).closed:
                raise MilcoreError("The organiser has closed this study, so it takes no more answers.")
            if step.stage in answered:
                raise MilcoreError(
                    "You had already answered this, perhaps in another window. That answer stands."
                )
            if step.stage == "aided" and not answered:
                raise MilcoreError("Lock your own answer first.")
            at = now()
            seconds, showings = _timing(db, case, step, at)
            row = {"assignment": case["id"], "stage": step.stage, "risk_alone": risk_alone, **vars(answer)}
            insert(db, "answers", row | {"seconds": seconds, "showings": showings, "at": at})

    def _reader(self, db: sqlite3.Connection) -> sqlite3.Row:
        reader = db.execute(
            "SELECT * FROM readers WHERE reader_study = ? AND link_key = ? AND removed IS NULL",
            (self._link.study, self._link.reader),
        ).fetchone()
        if reader is None:
            raise MilcoreError("This reading link no longer works. Ask the organiser for a new one.")
        if load(db, self._link.study).archived:
            raise MilcoreError("The organiser has archived this reader study. Your answers are kept.")
        return reader

    def _case(self, db: sqlite3.Connection, position: int) -> sqlite3.Row:
        case = db.execute(
            """SELECT id, bag, image_seed, risk, threshold
            FROM assignments JOIN reader_study_cases USING (bag)
            WHERE reader_study = ? AND reader = ? AND position = ?""",
            (self._link.study, self._reader(db)["id"], position),
        ).fetchone()
        if case is None:
            raise MilcoreError(f"This study has no case {position}. Reload the page.")
        return case

    @contextmanager
    def _discreetly(self, position: int) -> Iterator[sqlite3.Row]:
        """Open a case. An error may quote a path like malignant/007.png, which only the organiser sees."""
        with read_transaction() as db:
            case = self._case(db, position)
        try:
            yield case
        except Exception as error:
            text = f"{self.name} could not open case {case['bag']}: {error}"
            with write_transaction() as db:
                known = "SELECT 1 FROM reader_study_events WHERE reader_study = ? AND text = ?"
                if not db.execute(known, (self._link.study, text)).fetchone():
                    log(db, self._link.study, text, problem=True)
            raise MilcoreError("This case could not be opened. The organiser's page says why.") from None


def _order(case: sqlite3.Row, size: int) -> np.ndarray:
    # RandomState's stream is frozen, so a study resumed after an upgrade keeps its order.
    return np.random.RandomState(divmod(case["image_seed"], 2**32)).permutation(size)


def _answered(db: sqlite3.Connection, case: sqlite3.Row) -> dict[str, Answer]:
    rows = db.execute("SELECT stage, diagnosis, confidence FROM answers WHERE assignment = ?", [case["id"]])
    return {stage: Answer(*answer) for stage, *answer in rows}


def _timing(db: sqlite3.Connection, case: sqlite3.Row, step: ReaderTask, at: str) -> tuple[float | None, int]:
    """Count the seconds on screen, and the showings. One that was simply left has no known length."""
    rows = db.execute(
        "SELECT action, at FROM clock WHERE assignment = ? AND stage = ? ORDER BY id",
        (case["id"], step.stage),
    )
    ticks = [(action, datetime.fromisoformat(moment)) for action, moment in [*rows, ("answered", at)]]
    spans = [
        max((end - start).total_seconds(), 0)
        for (first, start), (second, end) in pairwise(ticks)
        if first == "shown" and second != "shown"
    ]
    return (round(sum(spans), 3) if spans else None), sum(action == "shown" for action, _ in ticks)


def blind_image(library: ImageLibrary, row: int) -> BlindImage:
    """Read an image for a reader. Errors name the file, so they are for the organiser alone."""
    instance, angle = library.instance(row), library.study.images["angle"].iloc[row]
    if (frame := library.frame(row)) is None:
        raise MilcoreError(f"{instance.path} is missing. Point the study at its images again.")
    is_verified = library.status(row) == "verified"
    if instance.is_clip and (clip := library.source(row)):
        # Not the study's own choice of frame, which would mark one that was scored.
        middle = replace(read_frame(clip, instance.total_frames // 2), angle=None)
        surround = find_surround(read(clip, skip_blank=True).frames or [middle])
        shown = black_out(middle, surround)
        return BlindImage(shown, is_verified, clip, instance.total_frames, instance.frame_rate, surround)
    still = replace(frame, index=0, angle=None if np.isnan(angle) else float(angle))
    return BlindImage(black_out(still), is_verified)
