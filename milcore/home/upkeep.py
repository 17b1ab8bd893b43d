"""Upkeep when milcore starts: close its folders to other accounts, and remove what killed work left."""

import os
import shutil
import stat
import sys
import time
from contextlib import suppress
from pathlib import Path

from milcore import access, atomic, locations

_HEX = "[0-9a-f]"
# `--home` may name a folder that the user also fills, so milcore's own entries are known by their form.
_OWN_ENTRIES = {
    "studies": ("*/study.json", ".*.partial"),
    "jobs": ("*/job.json",),
    "scans": (f"*-{_HEX * 8}",),
    "cache": ("features-*.sqlite*",),
    "encoders": (f"{_HEX * 64}.safetensors",),
    "dictionaries": (f"{_HEX * 8}*.json",),
    "recalibrations": (f"{_HEX * 8}*.json",),
    "thresholds": (f"{_HEX * 8}*.json",),
    "register": ("[0-9]*.zip", f"{_HEX * 16}.zip"),
    "manuscripts": (f"{_HEX * 8}*.json",),
    "links": (f"*/{_HEX * 16}.txt",),
}
# Drafts that have no lock: those of single files, and all that earlier releases made.
_UNLOCKED_DRAFTS = (
    *(f"{place}/.*{_HEX * 32}" for place in (*_OWN_ENTRIES, "jobs/*", "links/*")),
    f".removed-{_HEX * 32}",
    "studies/.import-*",
    "studies/.*.draft",
)
_ABANDONED_AFTER_SECONDS = 600


def tidy_home() -> None:
    """Sweep and tighten. Whatever cannot be changed now is tried again at the next start."""
    atomic.sweep()
    with suppress(OSError):
        _remove_unlocked_drafts(locations.home())
    if sys.platform != "win32":
        with suppress(OSError):
            _tighten_home(locations.home())


def _remove_unlocked_drafts(home: Path) -> None:
    for draft in [path for pattern in _UNLOCKED_DRAFTS for path in home.glob(pattern)]:
        changed = max(path.lstat().st_mtime for path in (draft, *draft.rglob("*")))
        if draft.name.startswith(".removed-") or time.time() - changed > _ABANDONED_AFTER_SECONDS:
            if draft.is_dir() and not draft.is_symlink():
                shutil.rmtree(draft, ignore_errors=True)
            else:
                draft.unlink()


def _tighten_home(home: Path) -> None:
    # A study elsewhere is closed once, with its link, so that its owner can then choose to share it.
    if _is_open(home / "links" / "studies"):
        for link in home.glob("links/studies/*.txt"):
            study = Path(os.fsdecode(link.read_bytes()))
            with suppress(OSError):
                if (study / "study.json").is_file():
                    _tighten(study)
    for name, patterns in _OWN_ENTRIES.items():
        part = home / name
        own = {part / path.relative_to(part).parts[0] for pattern in patterns for path in part.glob(pattern)}
        for entry in own:
            _tighten(entry)
        if own and own >= set(part.glob("[!.]*")):
            _tighten(part)
    for name in ("reviews.sqlite3", access.KEY_FILE, access.OWNER_TOKEN_FILE):
        _tighten(home / name)
    if home == locations.default_home():
        _tighten(home)


def _is_open(path: Path) -> bool:
    """Tell whether this account owns the path and others can use it. A link's target is the user's own."""
    with suppress(OSError):
        found = path.lstat()
        return found.st_uid == os.getuid() and not stat.S_ISLNK(found.st_mode) and bool(found.st_mode & 0o077)
    return False


def _tighten(path: Path) -> None:
    if _is_open(path) and not path.resolve().is_relative_to(locations.shipped_studies()):
        with suppress(OSError):
            path.chmod(stat.S_IMODE(path.stat().st_mode) & ~0o077)
