"""A study's register in the review database. Rows are only added, so nothing is ever overwritten."""

import json
import secrets
import sqlite3
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from milcore.atomic import write_atomically
from milcore.cases.register.entry import Blinding, Entry, Pictures, RefusedError, Stored
from milcore.cases.review.database import (
    database_path,
    fetch,
    insert,
    now,
    read_transaction,
    write_transaction,
)
from milcore.errors import MilcoreError
from milcore.imaging.fingerprints import first_copy
from milcore.study import Study
from milcore.study.catalogue import source_of
from milcore.study.recalibrations import DEMO, forget_recalibration, recalibrations_of
from milcore.tables.cells import identity
from milcore.words import listing

PAGE = 50
Listing = Literal["all", "pending"]
_OWN = "register IN (SELECT value FROM json_each(?))"
_STANDS = "withdrawn = ''"
_FROM = {
    "all": f"FROM register_states WHERE {_OWN} AND instr(code_key, ?) ORDER BY date DESC, id DESC",
    "pending": f"FROM register_states WHERE {_OWN} AND instr(code_key, ?) AND {_STANDS} AND outcome = '' "
    "ORDER BY date, id",
}


class DuplicateError(RefusedError):
    """The case's code or pictures are those of an entry that stands, which it may supersede."""

    def __init__(self, message: str, entry: int) -> None:
        super().__init__(message)
        self.entry = entry


@dataclass(frozen=True)
class Counts:
    total: int
    """With the withdrawn and the superseded."""
    standing: int
    pending: int
    simulated: int


@dataclass(frozen=True)
class Register:
    """It belongs to a model, so a rebuilt study and an external validation find the same one."""

    study: Study
    is_demo: bool = False
    """The simulated year and the sample case are kept apart from the user's entries, and can be removed."""

    @cached_property
    def keys(self) -> tuple[str, ...]:
        manifest = self.study.manifest
        ids = (manifest.trained_on,) if manifest.trained_on else manifest.ids
        return tuple(f"simulated:{key}" if self.is_demo else key for key in ids)

    @property
    def name(self) -> str:
        return f"{self.study.name}-{'simulated-year' if self.is_demo else 'register'}"

    # Reading

    def counts(self) -> Counts:
        if not database_path().exists():
            return Counts(0, 0, 0, 0)
        tests = ("1", _STANDS, f"{_STANDS} AND outcome = ''", f"{_STANDS} AND simulated")
        sums = ", ".join(f"count(CASE WHEN {test} THEN 1 END)" for test in tests)
        return Counts(*fetch(f"SELECT {sums} FROM register_states WHERE {_OWN}", self._keys)[0])

    def revision(self) -> tuple[int, ...]:
        """Return a value that changes whenever the register does."""
        # Counted, since the number of an erased row is given out again.
        changes = ", ".join(
            f"(SELECT count(*) FROM {table} WHERE entry IN own)"
            for table in ("register_outcomes", "register_withdrawals")
        )
        own = f"WITH own AS (SELECT id FROM register_entries WHERE {_OWN})"
        [counts] = fetch(f"{own} SELECT count(*), coalesce(max(id), 0), {changes} FROM own", self._keys)
        return *counts, self.blinding() == "silent"

    def page(self, kind: Listing, number: int = 0, search: str = "") -> tuple[list[Stored], int]:
        """Return a page of entries, and how many match. The newest come first, or the oldest pending."""
        values = self._keys, identity(search)
        with read_transaction() as db:
            ids = [row[0] for row in db.execute(f"SELECT id {_FROM[kind]}", values)]
            return self._read(db, ids[number * PAGE : (number + 1) * PAGE]), len(ids)

    def entries(self) -> list[Stored]:
        """Read them all, withdrawn ones too, by date and then as they were scored."""
        with read_transaction() as db:
            query = f"SELECT id FROM register_entries WHERE {_OWN} ORDER BY date, id"
            return self._read(db, [row[0] for row in db.execute(query, (self._keys,))])

    def entry(self, number: int) -> Stored:
        with read_transaction() as db:
            return self._read(db, [number])[0]

    def standing(self) -> list[sqlite3.Row]:
        """List the `id`, `code`, `patient` and `outcome` of each entry that stands."""
        query = f"SELECT id, code, patient, outcome FROM register_states WHERE {_OWN} AND {_STANDS}"
        return fetch(query, self._keys)

    def find(self, code: str, pictures: Pictures) -> Stored | None:
        """Find the latest entry of this very case, even if it no longer stands."""
        query = (
            f"SELECT id FROM register_pictures CROSS JOIN register_entries ON entry = id WHERE +{_OWN} "
            "AND code_key = ? AND digests = ? ORDER BY id DESC"
        )
        rows = fetch(query, self._keys, identity(code), " ".join(pictures.digests))
        return self.entry(rows[0]["id"]) if rows else None

    def holding(self, pictures: Pictures) -> Stored | None:
        """Find the entry that stands for these very pictures."""
        query = (
            f"SELECT id FROM register_pictures CROSS JOIN register_states ON entry = id WHERE +{_OWN} "
            f"AND {_STANDS} AND digests = ?"
        )
        rows = fetch(query, self._keys, " ".join(pictures.digests)) if database_path().exists() else []
        return self.entry(rows[0]["id"]) if rows and pictures.digests else None

    def history(self, number: int) -> list[sqlite3.Row]:
        """List each `outcome` that an entry was given, with its `reason`, `author` and time (`at`)."""
        return fetch("SELECT * FROM register_outcomes WHERE entry = ? ORDER BY id", number)

    def withdrawal(self, number: int) -> sqlite3.Row:
        """Give the `author` and the time (`at`) of an entry's withdrawal."""
        return fetch("SELECT * FROM register_withdrawals WHERE entry = ?", number)[0]

    def blinding(self) -> Blinding:
        if not database_path().exists():  # Scoring a case leaves nothing behind, not even an empty database.
            return "open"
        with read_transaction() as db:
            return self._blinding(db)

    def why_hidden(self, pictures: Pictures) -> str:
        """Say why a new case's risk may not show, through any door. Empty if it may."""
        blinding = self.blinding()
        if blinding == "silent":
            return "This is a silent trial, so the risk is not shown."
        if blinding == "call" and not self.holding(pictures):
            return "The risk shows once the clinician's call is in the register."
        return ""

    # Writing

    def add(
        self,
        entry: Entry,
        pictures: Pictures,
        *,
        images: bytes | None = None,
        supersedes: int | None = None,
        reason: str = "",
    ) -> int:
        """Keep an entry, and return its number. It may supersede one that has its code or a picture."""
        self._refuse_training(entry, pictures)
        with write_transaction() as db:
            earlier = None if supersedes is None else self._standing(db, supersedes)
            if duplicate := self._duplicate(db, entry, pictures, "id IS NOT ?", supersedes):
                raise duplicate
            if earlier and not self._duplicate(db, entry, pictures, "id = ?", supersedes):
                raise MilcoreError(
                    f"'{entry.code}' has neither the code nor a picture of '{earlier.code}', so it cannot "
                    "supersede that entry. Keep it as a new one."
                )
            entry = entry.succeeding(earlier, self.study.manifest.recipe.covariates) if earlier else entry
            is_silent = self._blinding(db) == "silent"
            origin = {"register": self.keys[0], "code_key": identity(entry.code), "at": now()}
            origin["blinding"] = "silent" if is_silent else "call" if entry.call else "open"
            number = insert(db, "register_entries", entry.row | origin | {"key": secrets.token_hex(8)}) or 0
            known_by = {"digests": " ".join(pictures.digests), "fingerprints": "".join(pictures.fingerprints)}
            insert(db, "register_pictures", {"entry": number, **known_by})
            if earlier:
                self._withdraw(db, earlier.id, reason, entry.author, successor=number)
            # An outcome was given for a code, and another code may be another patient's.
            if earlier and earlier.outcome and entry.has_code_of(earlier):
                carried = {"outcome": earlier.outcome, "reason": f"Carried over from entry {earlier.id}"}
                _record(db, "register_outcomes", entry.author, entry=number, **carried)
            if images:
                write_atomically(self._read(db, [number])[0].images_file, images)
        return number

    def withdraw(self, number: int, reason: str, *, author: str = "") -> None:
        with write_transaction() as db:
            self._withdraw(db, self._standing(db, number).id, reason, author)

    def record_outcomes(self, outcomes: Mapping[int, str], *, reason: str = "", author: str = "") -> None:
        """Record classes by entry, all or none. An empty one is pending again. A change needs a `reason`."""
        names = self.study.manifest.outcome.classes
        if unknown := set(outcomes.values()) - {"", *names}:
            raise MilcoreError(
                f"{listing(unknown)} is no outcome of this study. "
                f"Use {listing(names, last='or', limit=len(names))}."
            )
        with write_transaction() as db:
            for entry in self._read(db, outcomes):
                _check_standing(entry)
                if entry.outcome == outcomes[entry.id]:
                    continue
                if entry.outcome and not reason.strip():
                    raise MilcoreError(
                        f"The outcome of '{entry.code}' is '{entry.outcome}'. Give a reason to change it."
                    )
                change = {"entry": entry.id, "outcome": outcomes[entry.id], "reason": reason.strip()}
                _record(db, "register_outcomes", author, **change)

    def set_blinding(self, blinding: Blinding, *, author: str = "") -> None:
        with write_transaction() as db:
            _record(db, "register_blindings", author, register=self.keys[0], blinding=blinding)

    def remove(self) -> None:
        """Remove the simulated year, with its recalibration. The database refuses to remove any other."""
        entries = self.entries()
        with write_transaction() as db:
            db.execute(f"DELETE FROM register_entries WHERE {_OWN}", (self._keys,))
        for entry in entries:
            entry.delete_images()
        found = recalibrations_of(self.study)
        for saved in (saved for saved in (*found.usable, *found.outdated) if saved.centre == DEMO):
            forget_recalibration(self.study, saved)

    @cached_property
    def _keys(self) -> str:
        return json.dumps(self.keys)

    def _blinding(self, db: sqlite3.Connection) -> Blinding:
        query = f"SELECT blinding FROM register_blindings WHERE {_OWN} ORDER BY id DESC"
        row = db.execute(query, (Register(self.study)._keys,)).fetchone()
        return row[0] if row else "open"

    def _read(self, db: sqlite3.Connection, ids: Iterable[int]) -> list[Stored]:
        """Every entry leaves the database here, so that a silent trial's risks never do."""
        wanted = list(ids)
        query = (
            "SELECT state.*, ? AND blinding = 'silent' AND outcome = '' AS hidden "
            "FROM json_each(?) AS wanted CROSS JOIN register_states AS state ON state.id = wanted.value "
            f"WHERE +{_OWN}"
        )
        values = self._blinding(db) == "silent", json.dumps(wanted), self._keys
        sides = self.study.manifest.label_names
        found = {row["id"]: Stored.read(row, sides) for row in db.execute(query, values)}
        if absent := set(wanted) - set(found):
            raise MilcoreError(f"{self.name} has no entry {min(absent)}. Choose one from its list.")
        return [found[number] for number in wanted]

    def _standing(self, db: sqlite3.Connection, number: int) -> Stored:
        return _check_standing(self._read(db, [number])[0])

    @staticmethod
    def _withdraw(db: sqlite3.Connection, number: int, reason: str, author: str, **more: object) -> None:
        if not reason.strip():
            raise MilcoreError("Give a reason. It stays in the register, with the entry.")
        _record(db, "register_withdrawals", author, entry=number, reason=reason.strip(), **more)

    def _duplicate(
        self, db: sqlite3.Connection, entry: Entry, pictures: Pictures, among: str, number: int | None
    ) -> DuplicateError | None:
        """Find a standing entry with its code or a picture, `among` those that `number` picks out."""
        query = (
            "SELECT id, code, code_key, date, digests, fingerprints FROM register_states "
            f"JOIN register_pictures ON entry = id WHERE {_OWN} AND {_STANDS} AND {among}"
        )
        others, key = db.execute(query, (self._keys, number)).fetchall(), identity(entry.code)
        hint = "Correct the code or the files, or else withdraw or supersede that entry."
        if same := next((other for other in others if other["code_key"] == key), None):
            message = f"'{entry.code}' is already in the register, dated {same['date']}."
            return DuplicateError(f"{message} {hint}", same["id"])
        digests = set(pictures.digests)
        same = next((other for other in others if not digests.isdisjoint(other["digests"].split())), None)
        place = first_copy(pictures.fingerprints, [other["fingerprints"] for other in others])
        if same := same or (None if place is None else others[place]):
            message = f"A picture of '{entry.code}' is already in the register, under '{same['code']}'."
            return DuplicateError(f"{message} {hint}", same["id"])
        return None

    def _refuse_training(self, entry: Entry, pictures: Pictures) -> None:
        patients, digests, fingerprints = self._training
        is_copy = first_copy(pictures.fingerprints, [fingerprints]) is not None
        if is_copy or any(digest in digests for digest in pictures.digests):
            raise RefusedError(
                f"The model saw a picture of '{entry.code}' in training, so its risk is no test. "
                "Register only new patients."
            )
        if identity(entry.patient) in patients:
            raise RefusedError(
                f"A patient '{entry.patient}' was in training, so the risk is no test. If this is "
                "someone else, choose a code that the study does not use."
            )

    @cached_property
    def _training(self) -> tuple[Collection[str], Collection[str], str]:
        """The training cohort's codes, digests and fingerprints, as far as a study here holds them."""
        study = self.study
        if study.manifest.model_only or study.manifest.trained_on:
            study = source_of(study) or study
        if study.manifest.model_only or study.manifest.trained_on:
            return (), self.study.training_digests, ""
        codes = set(map(identity, {*study.bags["patient"], *study.bags["bag"]}))
        return codes, study.training_digests, "".join(study.images.get("fingerprint", ()))


def _check_standing(entry: Stored) -> Stored:
    if entry.withdrawn:
        raise MilcoreError(f"That entry of '{entry.code}' was withdrawn or superseded. Reload the register.")
    return entry


def _record(db: sqlite3.Connection, table: str, author: str, **row: object) -> None:
    insert(db, table, {**row, "author": author.strip(), "at": now()})
