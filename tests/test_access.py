import os
import stat

import pytest
from hypothesis import given
from hypothesis import strategies as st

from milcore import access
from milcore.access import ReaderPass
from milcore.errors import MilcoreError


@pytest.fixture
def root(tmp_path, monkeypatch):
    folder = tmp_path / "scans"
    folder.mkdir()
    monkeypatch.setenv(access.TOKEN_VARIABLE, "a token for the tests")
    monkeypatch.setenv(access.ROOTS_VARIABLE, os.pathsep.join([str(tmp_path / "other"), str(folder)]))
    return folder


def test_an_app_that_is_not_shared_reads_any_folder(tmp_path):
    assert access.allowed_roots() is None
    assert access.check_folder(f"{tmp_path}/a/..") == tmp_path


def test_a_shared_app_reads_under_its_roots(root):
    assert access.check_folder(root / "2024" / "table.csv") == root / "2024" / "table.csv"


@pytest.mark.parametrize("path", ["..", "../scans-private", "link", "link/inside"])
def test_a_shared_app_reads_nothing_else(root, path):
    (root / "link").symlink_to(root.parent)
    with pytest.raises(MilcoreError, match="outside the folders"):
        access.check_folder(root / path)


def test_a_shared_app_without_roots_reads_no_folder(root, monkeypatch):
    monkeypatch.delenv(access.ROOTS_VARIABLE)
    with pytest.raises(MilcoreError, match="MILCORE_ROOTS"):
        access.check_folder(".")


def test_the_owners_token_is_private_and_an_emptied_one_is_replaced(tmp_path, monkeypatch):
    monkeypatch.setenv("MILCORE_HOME", str(tmp_path))
    token, file = access.owner_token(), tmp_path / access.OWNER_TOKEN_FILE
    assert access.owner_token() == token and stat.S_IMODE(file.stat().st_mode) == 0o600
    file.write_text("\n")
    assert access.owner_token() not in ("", token)


def test_bad_settings_are_refused(monkeypatch):
    monkeypatch.setenv(access.TOKEN_VARIABLE, "1234")
    monkeypatch.setenv(access.URL_VARIABLE, "milcore.example.org")
    with pytest.raises(MilcoreError, match="at least 16"):
        access.access_token()
    with pytest.raises(MilcoreError, match="not a web address"):
        access.public_url()


@given(st.text(max_size=12), st.text(max_size=12))
def test_a_reader_token_gives_back_its_reader(study, reader):
    assert access.verify_reader(access.reader_token(ReaderPass(study, reader))) == ReaderPass(study, reader)


def test_one_readers_signature_is_no_good_to_another():
    mine, theirs = (access.reader_token(ReaderPass("study", reader)).rpartition("-") for reader in "AB")
    for token in (f"{theirs[0]}-{mine[2]}", mine[0], "", "é-é"):
        assert access.verify_reader(token) is None


def test_the_key_is_private_and_deleting_it_ends_every_link(tmp_path, monkeypatch):
    monkeypatch.setenv("MILCORE_HOME", str(tmp_path))
    token, key = access.reader_token(ReaderPass("study", "A")), tmp_path / access.KEY_FILE
    assert stat.S_IMODE(key.stat().st_mode) == 0o600
    key.unlink()
    assert access.verify_reader(token) is None
    key.write_bytes(b"")
    with pytest.raises(MilcoreError, match="damaged"):
        access.verify_reader(token)
