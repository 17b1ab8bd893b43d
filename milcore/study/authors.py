"""What only a paper's authors know. The home folder keeps their answers by id, so they follow a rename."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field

from milcore.atomic import write_atomically
from milcore.errors import explained, known_format, unless_damaged
from milcore.study import layout
from milcore.study.folder import Study
from milcore.study.revisions import revisions_of

FORMAT = 1
LONGEST_ANSWER = 4000


@dataclass(frozen=True)
class Question:
    label: str
    wanted: str
    """What to write, for the form and for the gap that stands in place of the answer."""
    items: tuple[str, ...]
    """Of TRIPOD+AI, which an answer meets."""


QUESTIONS = {
    "title": Question("Title", "A title that names the patients, the images and the outcome", ("1",)),
    "setting": Question(
        "Setting", "Where the data came from: the design, the level of care and the centres", ("5a", "6a")
    ),
    "dates": Question("Dates", "When patients were recruited, and when follow-up ended", ("5b",)),
    "eligibility": Question("Eligibility", "Who was included and who was excluded", ("6b",)),
    "reference": Question(
        "Reference standard", "How and when the outcome was established, and by whom", ("8a", "8b")
    ),
    "blinding": Question(
        "Blinding", "Whether those who judged the outcome knew the images or the risks", ("8c",)
    ),
    "scanners": Question(
        "Scanners", "The scanners and their settings, and who took and chose the images", ("9b", "9c")
    ),
    "ethics": Question(
        "Ethics", "The approving committee, its reference, and consent or its waiver", ("17",)
    ),
}


class AuthorsForm(BaseModel, frozen=True):
    format: Literal[1] = 1
    answers: dict[str, Annotated[str, Field(max_length=LONGEST_ANSWER)]] = {}
    """By the keys of `QUESTIONS`. What is unanswered is absent."""

    @classmethod
    def from_bytes(cls, data: bytes, origin: Path | str) -> Self:
        with unless_damaged(f"The authors' answers in {origin} are damaged. Restore the file, or remove it."):
            return cls.model_validate(known_format(data, FORMAT, origin))

    def as_bytes(self) -> bytes:
        return self.model_dump_json(indent=2).encode()


def form_ids(study: Study, *, of_register: bool = False) -> tuple[str, ...]:
    """List where a study's answers may be filed. One that was trained again starts with the earlier one's."""
    ids = (*study.manifest.ids, *(revision.study for revision in reversed(revisions_of(study))))
    return tuple(f"{key}register" for key in ids) if of_register else ids


def read_form(ids: Sequence[str]) -> AuthorsForm:
    """Read the answers that are filed under the first of these ids that has any."""
    for path in filter(Path.is_file, map(_path, ids)):
        with explained(f"Could not read {path}"):
            return AuthorsForm.from_bytes(path.read_bytes(), path)
    return AuthorsForm()


def save_answers(ids: Sequence[str], answers: dict[str, str]) -> None:
    """Replace these answers and keep the others. A blank one is taken back."""
    merged = {key: text.strip() for key, text in (read_form(ids).answers | answers).items() if text.strip()}
    write_atomically(_path(ids[0]), AuthorsForm(answers=merged).as_bytes())


def _path(key: str) -> Path:
    return layout.filed_under("manuscripts", key)
