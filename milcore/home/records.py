"""What the home folder keeps for a study apart from its folder: whose it is, and erasing it for good."""

import json
import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from milcore import locations
from milcore.cases.outlining import picture_set
from milcore.cases.register.entry import IMAGES
from milcore.cases.register.store import Register
from milcore.cases.review.database import database_path, fetch, write_transaction
from milcore.errors import MilcoreError, explained
from milcore.study import Study, layout
from milcore.study.authors import form_ids
from milcore.study.catalogue import is_shipped, missing_studies, open_all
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

    def erase(self, keys: Keys, db: sqlite3.Connection) -> None:
        for table in self.tables:
            db.execute(f"DELETE FROM {table} WHERE {self.column} {_AMONG}", [json.dumps(list(keys))])


@dataclass(frozen=True)
class _Files:
    """Records in a folder of the home folder, with a file for each key."""

    folder: str
    title: str
    keys_of: KeysOf
    suffix: str = ".json"
    form: str = "[0-9a-f]{16}[0-9a-z]*"
    """Of a key. `--home` may name a folder that the user also fills."""

    def stored(self) -> Keys:
        files = (locations.home() / self.folder).glob(f"*{self.suffix}")
        return frozenset(file.stem for file in files if re.fullmatch(self.form, file.stem))

    def described(self, keys: Keys) -> list[str]:
        return [self.title.format(cases=counted(len(keys), "registered case"))]

    def erase(self, keys: Keys, db: sqlite3.Connection) -> None:
        for file in (layout.filed_under(self.folder, key, self.suffix) for key in keys):
            with explained(f"Could not delete {file}"):
                file.unlink(missing_ok=True)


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
    query = f"SELECT register, count(*) FROM register_entries WHERE register {_AMONG} GROUP BY register"
    return [
        f"A register of {counted(entries, 'simulated case' if key.startswith('simulated:') else 'case')}."
        for key, entries in _select(query, keys)
    ]


def _register_keys(study: Study) -> list[str]:
    return [*Register(study).keys, *Register(study, is_demo=True).keys]


def _image_keys(study: Study) -> list[str]:
    query = f"SELECT coalesce(key, id) FROM register_entries WHERE register {_AMONG}"
    return [str(key) for (key,) in _select(query, _register_keys(study))]


def _form_keys(study: Study) -> list[str]:
    return [*form_ids(study), *form_ids(study, of_register=True)]


_OWN_IDS = _with_cases(lambda study: study.manifest.ids)
_IMAGE_FOLDER = _with_cases(lambda study: [link_key(study)])
_KINDS = (
    _Rows(("register_entries", "register_blindings"), "register", _register_keys, _registers),
    _Files(IMAGES, "The images kept with {cases}.", _image_keys, ".zip", "[0-9a-f]{16}|[0-9]+"),
    _Rows(("review_changes", "corrections"), "study", _OWN_IDS, _reviews),
    _Rows(("reader_studies",), "study", _OWN_IDS, _reader_studies),
    _Rows(("outlines",), "picture", _with_cases(picture_set), _outlines),
    _Files("recalibrations", "Saved recalibrations.", filing_ids),
    _Files("thresholds", "Saved thresholds.", filing_ids),
    _Files("dictionaries", "Edits of the data dictionary.", filing_ids),
    _Files("manuscripts", "The authors' answers for a manuscript.", _form_keys),
    _Files("links/images", "The note of where the images lie.", _IMAGE_FOLDER, ".txt"),
)


@dataclass(frozen=True)
class Records:
    keys: Mapping[_Rows | _Files, Keys]
    owners: tuple[Path, ...] = ()
    """The folders of the studies that are to lose them."""

    @property
    def described(self) -> list[str]:
        """A line for each thing that they hold."""
        return [line for kind, keys in self.keys.items() for line in kind.described(keys)]

    def unshared(self) -> "Records":
        """Leave out those that any other study opens, as a copy or a validation may."""
        others = [study for study in _every_study() if study.folder not in self.owners]
        left = {kind: keys.difference(*map(kind.keys_of, others)) for kind, keys in self.keys.items() if keys}
        return Records({kind: keys for kind, keys in left.items() if keys}, self.owners)

    def erase(self) -> None:
        """Erase them for good, but for those of a study that has come back since they were listed."""
        unshared = self.unshared()
        with _erasing() as db:
            for kind, keys in unshared.keys.items():
                kind.erase(keys, db)


def records_of(study: Study, *sharers: Study) -> Records:
    """Find those of a study's that no other opens, apart from the `sharers`."""
    keys = {kind: stored.intersection(kind.keys_of(study)) for kind in _KINDS if (stored := kind.stored())}
    return Records(keys, tuple(owner.folder for owner in (study, *sharers))).unshared()


def of_shipped_studies() -> dict[str, Records]:
    """Find, by name, those of the studies that cannot be deleted. What two of them share is the first's."""
    shipped = [study for study in _every_study() if is_shipped(study.folder)]
    return {study.name: records_of(study, *shipped[place + 1 :]) for place, study in enumerate(shipped)}


def left_behind() -> Records:
    """Find those that no study opens."""
    return Records({kind: kind.stored() for kind in _KINDS}).unshared()


def _every_study() -> list[Study]:
    """Open them all, or refuse: any record may be that of a study which cannot be opened now."""
    studies, problems = open_all()
    hint = "Connect its drive or, if it is gone for good, remove it from the list under Storage."
    problems += [f"The study {folder} is not there. {hint}" for folder in missing_studies()]
    if problems:
        raise MilcoreError(f"No records can be erased until every study opens. {problems[0]}")
    return studies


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
