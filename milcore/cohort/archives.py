"""Zips of scans, uploaded or fetched, kept unpacked in the home folder for as long as a study needs them."""

import hashlib
import re
import urllib.request
from collections.abc import Callable
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path, PurePosixPath

from milcore import locations
from milcore.atomic import draft_in
from milcore.errors import MilcoreError, cause_and_hint
from milcore.imaging import Scan, Source, unpack

_CHUNK = 2**18
_PATIENCE_SECONDS = 30


@dataclass(frozen=True)
class PublicArchive:
    url: str
    sha256: str
    megabytes: int
    page: str
    """Where a person can download it by hand."""


BREAST_USG = PublicArchive(
    url="https://www.cancerimagingarchive.net/wp-content/uploads/"
    "BrEaST-Lesions_USG-images_and_masks-Dec-15-2023.zip",
    sha256="c32e49cdfa54042e065582d0cb35978b5fc5e5b5e461b33bf773fb50cfdad355",
    megabytes=70,
    page="the collection Breast-Lesions-USG at www.cancerimagingarchive.net",
)


def scans_home() -> Path:
    return locations.home() / "scans"


def kept_folders() -> list[Path]:
    """The zips unpacked so far, newest first."""
    folders = [path for path in scans_home().glob("*") if path.is_dir() and not path.name.startswith(".")]
    return sorted(folders, key=lambda folder: folder.stat().st_mtime, reverse=True)


def keep_zip(name: str, data: bytes) -> tuple[Path, list[Scan]]:
    """Unpack a zip, whole or not at all. Gives its folder, and the members left out with their reasons."""
    stem = re.sub(r"[^\w-]+", "-", PurePosixPath(name).stem).strip("-")[:40] or "scans"
    folder = scans_home() / f"{stem}-{hashlib.sha256(data).hexdigest()[:8]}"
    try:
        with draft_in(scans_home()) as draft:
            unpacked = draft / folder.name
            left_out = unpack(Source.from_bytes(name, data), unpacked)
            if not any(path.is_file() for path in unpacked.rglob("*")):
                cause = f" {left_out[0].reason}" if left_out else " Zip the folder of scans again."
                raise MilcoreError(f"{name} holds no file that can be unpacked.{cause}")
            if not folder.exists():
                unpacked.rename(folder)
    except OSError as error:
        raise MilcoreError(f"{name} could not be unpacked into {folder}: {cause_and_hint(error)}") from error
    return folder, left_out


def fetch(archive: PublicArchive, on_progress: Callable[[float], object]) -> Path:
    """Download, verify and unpack. `on_progress` is told the share received."""
    by_hand = f"Download the images yourself from {archive.page}, unzip them, and choose their folder."
    expected = archive.megabytes * 2**20
    data = bytearray()
    try:
        with urllib.request.urlopen(archive.url, timeout=_PATIENCE_SECONDS) as response:
            # Far more than expected cannot be the archive, and the hash will say so.
            while len(data) <= 4 * expected and (chunk := response.read(_CHUNK)):
                data += chunk
                on_progress(min(len(data) / expected, 1))
    except (OSError, HTTPException) as error:
        raise MilcoreError(f"The download failed ({getattr(error, 'reason', error)}). {by_hand}") from error
    if hashlib.sha256(data).hexdigest() != archive.sha256:
        raise MilcoreError(
            f"The download is not the published archive: its SHA-256 differs, so it was discarded. {by_hand}"
        )
    return keep_zip(PurePosixPath(archive.url).name, bytes(data))[0]
