import sqlite3
from contextlib import closing

import pytest

from milcore.cases.review import database, reviews
from milcore.cases.review.database import database_path, now, read_transaction, write_transaction
from milcore.cases.review.schema import MIGRATIONS
from milcore.errors import MilcoreError
from tests.cases.review.readings import call_of


def version():
    with closing(sqlite3.connect(database_path())) as db:
        return db.execute("PRAGMA user_version").fetchone()[0]


def notes(study):
    return [note.value for note in reviews.review(study, "P000").notes]


def test_an_older_database_is_upgraded_and_tells_what_was_judged(tiny_study, monkeypatch):
    kfold, loco = (call_of(tiny_study, "P000", "gated", validation) for validation in ("kfold", "loco"))
    rows = [
        ("note", "first try", None, None, "AB"),
        ("note", "shadow", None, None, "AB"),
        ("note", "withdrawn", None, None, "EF"),
        ("note", "", None, None, ""),
        ("note", "calipers", None, None, "CD"),
        ("verdict", "agree", "gated", kfold.risk, "AB"),
        ("verdict", "disagree", "gated", loco.risk, "CD"),
    ]
    with monkeypatch.context() as patch:
        patch.setattr(database, "MIGRATIONS", MIGRATIONS[:1])
        with write_transaction() as db:
            db.executemany(
                "INSERT INTO review_changes VALUES (NULL, ?, 'P000', ?, ?, NULL, ?, ?, ?, ?)",
                [(tiny_study.manifest.id, *row, now()) for row in rows],
            )
    assert version() == 1
    saved = reviews.review(tiny_study, "P000")
    assert version() == len(MIGRATIONS)
    assert notes(tiny_study) == ["shadow", "calipers"]
    assert [(each.value, each.call) for each in saved.verdicts] == [("disagree", loco)]
    assert len(saved.history) == len(rows)
    with read_transaction() as db:
        assert db.execute("SELECT * FROM answers").fetchall() == []


def test_an_upgrade_that_fails_changes_nothing(tiny_study, monkeypatch):
    reviews.write_note(tiny_study, "P000", "kept")
    with monkeypatch.context() as patch:
        patch.setattr(database, "MIGRATIONS", (*MIGRATIONS, ("DROP TABLE review_changes", "nonsense")))
        with pytest.raises(MilcoreError):
            reviews.reviews(tiny_study)
    assert (version(), notes(tiny_study)) == (len(MIGRATIONS), ["kept"])


def run_sql(script):
    with closing(sqlite3.connect(database_path())) as db:
        db.executescript(script)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: run_sql("PRAGMA user_version = 99"), "newer milcore.*Upgrade"),
        (lambda path: path.write_bytes(b"not a database" * 99), "damaged.*backup"),
        (lambda path: path.write_bytes(path.read_bytes()[:5000]), "damaged.*backup"),
        (lambda path: (path.unlink(), run_sql("CREATE TABLE other (x)")), "another program"),
    ],
)
def test_a_newer_or_damaged_database_is_explained_and_left_alone(tiny_study, spoil, message):
    reviews.write_note(tiny_study, "P000", "first")
    spoil(database_path())
    before = database_path().read_bytes()
    with pytest.raises(MilcoreError, match=rf"reviews\.sqlite3.*{message}"):
        reviews.write_note(tiny_study, "P000", "second")
    assert database_path().read_bytes() == before


def test_a_full_disk_loses_nothing_saved_before(tiny_study):
    reviews.write_note(tiny_study, "P000", "kept")
    with pytest.raises(MilcoreError, match="disk has space"), write_transaction() as db:
        db.execute("PRAGMA max_page_count = 1")  # SQLite then fails as it does on a full disk.
        db.execute(
            "INSERT INTO review_changes (study, bag, field, value, author, at) "
            "VALUES ('', '', 'note', ?, '', '')",
            ["x" * 10**6],
        )
    assert notes(tiny_study) == ["kept"]


def test_a_database_held_by_another_program_is_explained(tiny_study, monkeypatch):
    monkeypatch.setattr(database, "WAIT_SECONDS", 0)
    with write_transaction(), pytest.raises(MilcoreError, match="in use"):
        reviews.write_note(tiny_study, "P000", "waiting")


@pytest.mark.parametrize("statement", ["UPDATE review_changes SET value = ''", "DELETE FROM review_changes"])
def test_history_cannot_be_rewritten(tiny_study, statement):
    reviews.write_note(tiny_study, "P000", "kept")
    with pytest.raises(sqlite3.IntegrityError, match="never changed"), write_transaction() as db:
        db.execute(statement)
