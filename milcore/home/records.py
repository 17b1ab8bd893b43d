"""What the home folder keeps for a study apart from its folder: whose it is, and erasing it for good."""

import json
import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from milcore import locations
from milcore.cases.outlining import picture_set
from milcore.cases.register.store import Register, images_of
from milcore.cases.review.database import database_path, fetch, write_transaction
from milcore.errors import MilcoreError, explained
from milcore.study import Study, layout
from milcore.study.authors import form_ids
from milcore.study.catalogue import is_shipped, open_all, sound_studies
from milcore.study.images import link_key
from milcore.study.store import filing_ids
from milcore.words import counted

_AMONG = "IN (SELECT value FROM json_each(?1))"
Keys = frozenset[str]
KeysOf = Callable[[Study], Iterable[str]]
"""Lists the keys under which a study finds its records of one kind."""


@dataclass(frozen=True)
class _Rows:
    """Records in the review database. The rows that refer to them go with them."""

    tables: tuple[str, ...]
    column: str
    keys_of: KeysOf
    described: Callable[[Keys], list[str]]

    def stored(self) -> Keys:
        query = " UNION ".join(f"SELECT DISTINCT {self.column} FROM {table}" for table in self.tables)
        return frozenset(key for (key,) in fetch(query)) if database_path().exists() else frozenset()


@dataclass(frozen=True)
class _Files:
    """Records in a folder of the home folder, with a file for each key."""

    folder: str
    title: str
    keys_of: KeysOf
    suffix: str = ".json"

    def stored(self) -> Keys:
        # `--home` may name a folder that the user also fills, so milcore's files are known by their form.
        files = (locations.home() / self.folder).glob(f"{'[0-9a-f]' * 16}*{self.suffix}")
        return frozenset(file.stem for file in files if file.stem.isalnum())

    def described(self, keys: Keys) -> list[str]:
        return [self.title]


def _with_cases(keys_of: KeysOf) -> KeysOf:
    return lambda study: () if study.manifest.model_only else keys_of(study)


def _select(query: str, keys: Iterable[str]) -> list[sqlite3.Row]:
    return fetch(query, json.dumps(list(keys)))


def reviewed_cases(ids: Iterable[str]) -> int:
    """Count the cases with a review or a correction under any of these ids of a study."""
    reviewed = "SELECT study, bag FROM review_changes UNION SELECT study, bag FROM corrections"
    return _select(f"SELECT count(DISTINCT bag) FROM ({reviewed}) WHERE study {_AMONG}", ids)[0][0]


def _reviews(ids: Keys) -> list[str]:
    return [f"The reviews and corrections of {counted(reviewed_cases(ids), 'case')}."]


def _reader_studies(ids: Keys) -> list[str]:
    rows = _select(f"SELECT protocol FROM reader_studies WHERE study {_AMONG}", ids)
    return [f"The reader study '{json.loads(protocol)['title']}', with its answers." for (protocol,) in rows]


def _outlines(pictures: Keys) -> list[str]:
    return [f"The outlines drawn on {counted(len(pictures), 'image')}."]


def _registers(keys: Keys) -> list[str]:
    lines = []
    for key in sorted(keys):
        if entries := _entries([key]):
            noun = "simulated case" if key.startswith("simulated:") else "case"
            kept = sum(images_of(entry).exists() for entry in entries)
            images = f", with the images of {kept:,}" if kept else ""
            lines.append(f"A register of {counted(len(entries), noun)}{images}.")
    return lines


def _entries(keys: Iterable[str]) -> list[int]:
    return [entry for (entry,) in _select(f"SELECT id FROM register_entries WHERE register {_AMONG}", keys)]


def _register_keys(study: Study) -> list[str]:
    return [*Register(study).keys, *Register(study, is_demo=True).keys]


def _form_keys(study: Study) -> list[str]:
    return [*form_ids(study), *form_ids(study, of_register=True)]


_OWN_IDS = _with_cases(lambda study: study.manifest.ids)
_REGISTERS = _Rows(("register_entries", "register_blindings"), "register", _register_keys, _registers)
_KINDS = (
    _REGISTERS,
    _Rows(("review_changes", "corrections"), "study", _OWN_IDS, _reviews),
    _Rows(("reader_studies",), "study", _OWN_IDS, _reader_studies),
    _Rows(("outlines",), "picture", _with_cases(picture_set), _outlines),
    _Files("recalibrations", "Saved recalibrations.", filing_ids),
    _Files("thresholds", "Saved thresholds.", filing_ids),
    _Files("dictionaries", "Edits of the data dictionary.", filing_ids),
    _Files("manuscripts", "The authors' answers for a manuscript.", _form_keys),
    _Files(
        "links/images",
        "The note of where the images lie.",
        _with_cases(lambda study: [link_key(study)]),
        ".txt",
    ),
)


@dataclass(frozen=True)
class Records:
    keys: Mapping[_Rows | _Files, Keys]

    @property
    def described(self) -> list[str]:
        """A line for each thing that they hold."""
        return [line for kind, keys in self.keys.items() for line in kind.described(keys)]

    def erase(self) -> None:
        """Erase them for good. The files go first, so that a second try still finds the registered images."""
        files, deletions = [images_of(entry) for entry in _entries(self.keys.get(_REGISTERS, ()))], []
        for kind, keys in self.keys.items():
            if isinstance(kind, _Files):
                files += [layout.filed_under(kind.folder, key, kind.suffix) for key in keys]
            else:
                deletions += [(f"{table} WHERE {kind.column} {_AMONG}", keys) for table in kind.tables]
        for file in files:
            with explained(f"Could not delete {file}"):
                file.unlink(missing_ok=True)
        with _erasing() as db:
            for rows, keys in deletions:
                db.execute(f"DELETE FROM {rows}", [json.dumps(list(keys))])


def records_of(study: Study, others: Collection[Study]) -> Records:
    """Find those of a study's that none of the `others` opens, as a copy or a validation may."""
    return _unopened(
        {kind: stored.intersection(kind.keys_of(study)) for kind in _KINDS if (stored := kind.stored())},
        others,
    )


def of_shipped_studies() -> dict[str, Records]:
    """Find, by name, those of the studies that cannot be deleted. What two of them share is the first's."""
    studies = sound_studies()
    shipped = [study for study in studies if is_shipped(study.folder)]
    own = [study for study in studies if study not in shipped]
    return {study.name: records_of(study, [*own, *shipped[:place]]) for place, study in enumerate(shipped)}


def left_behind() -> Records:
    """Find those that no listed study opens."""
    studies, problems = open_all()
    if problems:
        raise MilcoreError(f"Whose the other records are cannot be told. {problems[0]}")
    return _unopened({kind: kind.stored() for kind in _KINDS}, studies)


def _unopened(found: Mapping[_Rows | _Files, Keys], studies: Collection[Study]) -> Records:
    left = {kind: keys.difference(*map(kind.keys_of, studies)) for kind, keys in found.items() if keys}
    return Records({kind: keys for kind, keys in left.items() if keys})


@contextmanager
def _erasing() -> Iterator[sqlite3.Connection]:
    """Lift the guards against deleting for one transaction, and leave no trace of what it deleted."""
    with write_transaction() as db:
        db.execute("PRAGMA defer_foreign_keys = ON")
        guards = db.execute("SELECT name, sql FROM sqlite_master WHERE type = 'trigger'").fetchall()
        for guard in guards:
            db.execute(f"DROP TRIGGER {guard['name']}")
        yield db
        while orphans := db.execute("PRAGMA foreign_key_check").fetchall():
            for orphan in orphans:
                db.execute(f"DELETE FROM {orphan['table']} WHERE rowid = ?", [orphan["rowid"]])
        for guard in guards:
            db.execute(guard["sql"])
        # A deleted row stays readable in the file until that is rewritten, which no transaction may do.
        for statement in ("COMMIT", "VACUUM", "BEGIN"):
            db.execute(statement)
