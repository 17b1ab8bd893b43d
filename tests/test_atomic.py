"""Folders are private, and whole or absent wherever their writing stops."""

import os
import shutil
import stat
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest

from milcore import atomic, locations
from milcore.analysis.report.files import PAGE, write_files
from milcore.cases.review.database import database_path, write_transaction
from milcore.errors import MilcoreError
from milcore.home.upkeep import tidy_home
from milcore.study.catalogue import remember_study

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX modes")
OLD = {PAGE: b"old", "figures/roc.svg": b"old", "tables/gone.csv": b"old"}
NEW = {PAGE: b"new", "figures/roc.svg": b"new", "tables/added.csv": b"new"}


@pytest.fixture(autouse=True)
def own_home(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("MILCORE_HOME", str(tmp_path_factory.mktemp("parent") / "home"))
    before = os.umask(0o022)
    yield locations.home()
    os.umask(before)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def contents(folder):
    return {p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def put(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def stop_at_move(patch, number, error):
    calls, move = count(), atomic._move

    def stopping(source, target):
        if next(calls) == number:
            raise error
        move(source, target)

    patch.setattr(atomic, "_move", stopping)


@pytest.mark.parametrize("killed", [False, True])
@pytest.mark.parametrize("step", range(9))
def test_an_interrupted_report_leaves_the_earlier_one_and_the_users_files(tmp_path, step, killed):
    write_files(OLD, tmp_path)
    put(tmp_path / "figures/mine.svg", "mine")
    before = contents(tmp_path)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        stop_at_move(patch, step, KeyboardInterrupt)
        if killed:
            patch.setattr(atomic, "_discard", lambda draft: None)
        write_files(NEW, tmp_path)
    if killed:
        shown = {name: data for name, data in contents(tmp_path).items() if not name.startswith(".")}
        assert not {b"old", b"new"} <= set(shown.values())
        assert shown == before or PAGE not in shown
        atomic.sweep()
    assert contents(tmp_path) == before
    write_files(NEW, tmp_path)
    assert set(contents(tmp_path)) == {*NEW, "figures/mine.svg", "report-files.txt"}


def test_a_first_report_is_absent_if_it_cannot_be_finished(tmp_path, monkeypatch):
    stop_at_move(monkeypatch, 1, OSError(28, "No space left on device"))
    with pytest.raises(MilcoreError, match="Free some space"):
        write_files(NEW, tmp_path / "report")
    assert not any(tmp_path.iterdir())


def test_a_report_needs_no_home_folder(tmp_path, own_home):
    put(own_home, "a file in the way")
    assert write_files(NEW, tmp_path).read_bytes() == b"new"


@pytest.mark.parametrize(("step", "expected"), [(1, b"old"), (2, b"old"), (3, b"new")])
def test_a_folder_is_replaced_whole_or_not_at_all(tmp_path, monkeypatch, step, expected):
    put(tmp_path / "study/old", "old")
    stop_at_move(monkeypatch, step, OSError("failed"))
    try:
        with atomic.whole_folder(tmp_path / "study", replace=True) as draft:
            put(draft / "new", "new")
    except OSError:
        assert expected == b"old"
    assert contents(tmp_path) == {f"study/{expected.decode()}": expected}


def test_the_sweep_spares_a_draft_until_its_process_is_killed(tmp_path, own_home):
    script = (
        "import pathlib, sys; from milcore.atomic import draft_in\n"
        "with draft_in(pathlib.Path(sys.argv[1])) as draft: print(draft, flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script, tmp_path], **pipes) as process:
        patients = put(Path(process.stdout.readline().strip()) / "bags.csv")
        with atomic.draft_in(tmp_path) as own:
            tidy_home()
            assert patients.exists() and own.exists()
        process.kill()
    tidy_home()
    assert not any(tmp_path.iterdir()) and not contents(own_home)


def test_what_earlier_releases_left_hidden_goes_once_it_is_still(own_home):
    name = "0123456789abcdef" * 2
    removed = put(own_home / f"studies/.removed-{name}/bags.csv")
    drafts = [f"scans/.{name}/a.png", "studies/.import-x1/study/bags.csv", "studies/.a.draft/bags.csv"]
    drafts = [put(own_home / path) for path in (*drafts, f"jobs/a/.cohort.csv.{name}")]
    kept = [
        put(own_home / path) for path in ("studies/.a.partial/run.json", f".mine-{name}/a", "scans/.notes")
    ]
    tidy_home()
    assert not removed.exists() and all(path.exists() for path in drafts)
    for path in own_home.rglob("*"):
        os.utime(path, (0, 0))
    tidy_home()
    assert {own_home / path for path in contents(own_home)} == set(kept)


@posix
def test_new_folders_and_the_database_are_private(tiny_study, own_home, tmp_path):
    with write_transaction():
        remember_study(tmp_path)
    folders = (own_home, own_home / "links", tiny_study.folder, tiny_study.folder.parent)
    assert [mode(folder) for folder in folders] == [0o700] * 4
    assert mode(database_path()) == 0o600


@posix
def test_only_what_milcore_made_is_tightened(own_home, tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).parent / "release/e6b62d9/home", own_home)
    monkeypatch.setattr(locations, "shipped_studies", lambda: tmp_path / "models")
    elsewhere, shipped = (put(tmp_path / name / "study.json").parent for name in ("out", "models/demo"))
    remember_study(elsewhere)
    remember_study(shipped)
    mine = put(own_home / "scans/mine/a.png").parent
    upload = put(own_home / "scans/zip-0123abcd/a.png").parent
    for path in (*own_home.rglob("*"), own_home, tmp_path):
        path.chmod(0o755)
    tidy_home()
    closed = ["studies", "studies/frozen", "jobs", "recalibrations", "links", "reviews.sqlite3"]
    assert {mode(path) for path in (elsewhere, upload, *(own_home / name for name in closed))} == {0o700}
    assert {mode(path) for path in (own_home, mine, mine.parent, shipped, tmp_path)} == {0o755}

    elsewhere.chmod(0o750)
    monkeypatch.setattr(locations, "default_home", lambda: own_home)
    tidy_home()
    assert (mode(own_home), mode(elsewhere)) == (0o700, 0o750)
