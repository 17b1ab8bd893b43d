"""Zip files, judged by their index before anything is unpacked."""

import copy
import re
import stat
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from milcore.atomic import make_folder
from milcore.errors import MilcoreError, cause_and_cure
from milcore.imaging import limits
from milcore.imaging.formats import identify
from milcore.imaging.names import is_clutter
from milcore.imaging.scan import Scan
from milcore.imaging.source import Source
from milcore.imaging.zip_names import decode_names
from milcore.words import natural_key

ENCRYPTED = 0x1
DEFLATE64 = 9  # the method with which Windows Explorer zips over 2 GB
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError, OSError)
DAMAGED_MEMBER = "The zip's copy of this file is damaged. Make or copy the zip again."


def is_archive(source: Source) -> bool:
    """A workbook is a zip too, so the name has a say."""
    suffix = PurePosixPath(source.name).suffix.lower()
    try:
        return suffix == ".zip" or (not suffix and identify(source) == "zip")
    except OSError:
        return False


@contextmanager
def open_archive(source: Source, budget: limits.Budget) -> Iterator[zipfile.ZipFile]:
    """The zip, once its files and their unpacked size have been charged to the upload's budget."""
    if source.path and source.path.is_dir():
        raise MilcoreError("It is a folder. Give the zip itself, as it was before it was unpacked.")
    try:
        archive = zipfile.ZipFile(source.path or source.open())
    except FileNotFoundError:
        raise MilcoreError("The zip does not exist. Check its name and folder.") from None
    except DAMAGE:
        raise MilcoreError("The zip is damaged or cut short. Make or copy it again.") from None
    with archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        limits.check_unpacked_size(unpacked, packed=source.size())
        budget.spend(files=sum(not member.is_dir() for member in archive.infolist()), unpacked=unpacked)
        yield archive


def members(archive: zipfile.ZipFile) -> list[tuple[str, zipfile.ZipInfo]]:
    """Each file with its path, in natural order."""
    for member, name in zip(archive.infolist(), decode_names(archive.infolist()), strict=True):
        member.filename = name
    files = [(member.filename, member) for member in archive.infolist() if not member.filename.endswith("/")]
    return sorted(files, key=lambda file: natural_key(file[0]))


def read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    _check_member(member)
    try:
        return b"".join(_unpacked(archive, member))
    except DAMAGE:
        raise MilcoreError(DAMAGED_MEMBER) from None
    except MemoryError:
        raise MilcoreError("There is not enough memory to read this file. Unpack the zip first.") from None


def unpack(source: Source, folder: Path) -> list[Scan]:
    """Write a zip's files under `folder`, and nowhere else. Gives those left out, each with its reason."""
    left_out = []
    try:
        with open_archive(source, limits.Budget()) as archive:
            for path, member in members(archive):
                if is_clutter(path):
                    continue
                try:
                    _check_member(member)
                    _write_member(archive, member, folder / path)
                except MilcoreError as error:
                    left_out.append(Scan.failed(f"{source.name}!{path}", str(error)))
    except MilcoreError as error:
        raise MilcoreError(f"{source.name}: {error}") from None
    except OSError as error:
        raise MilcoreError(
            f"{source.name} could not be unpacked into {folder}: {cause_and_cure(error)}"
        ) from None
    return left_out


def _write_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, target: Path) -> None:
    try:
        make_folder(target.parent)
        file = target.open("xb")
    except (FileExistsError, NotADirectoryError):
        raise MilcoreError("Another file in the zip has the same name. Rename one of them.") from None
    try:
        with file:
            file.writelines(_unpacked(archive, member))
    except DAMAGE as error:
        target.unlink()
        if isinstance(error, OSError):
            raise
        raise MilcoreError(DAMAGED_MEMBER) from None


def _unpacked(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    """Yield a member in small parts, which bounds the memory used even if the index lies."""
    if member.compress_type != DEFLATE64:
        with archive.open(member) as stream:
            yield from iter(lambda: stream.read(limits.MEGABYTE), b"")
        return
    from inflate64 import Inflater

    packed = copy.copy(member)
    packed.compress_type, packed.file_size = zipfile.ZIP_STORED, member.compress_size
    del packed.CRC  # it is that of the unpacked bytes
    inflater, size, checksum = Inflater(), 0, 0
    with archive.open(packed) as stream:
        # A byte can unpack to some 30 kB.
        while size <= member.file_size and (chunk := stream.read(2048)):
            part = inflater.inflate(chunk)
            size, checksum = size + len(part), zlib.crc32(part, checksum)
            yield part
    if (size, checksum) != (member.file_size, member.CRC):
        raise zipfile.BadZipFile


def _check_member(member: zipfile.ZipInfo) -> None:
    # Windows drops a name's trailing dots and spaces, and reads "C:" as a drive wherever it stands.
    escapes = re.search(r"^/|(^|/)(\.\.[. ]*(/|$)|[A-Za-z]:)", member.filename.replace("\\", "/"))
    if escapes or stat.S_ISLNK(member.external_attr >> 16):
        raise MilcoreError(
            "This entry points outside the zip's own folder. Make the zip again from one folder."
        )
    if member.flag_bits & ENCRYPTED:
        raise MilcoreError("The zip has a password. Unpack it first, and give the files themselves.")
    # Python unpacks the other methods without any bound on memory.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, DEFLATE64):
        raise MilcoreError(
            "The zip uses an unusual compression method. Unpack it first, or zip it as Deflate."
        )
    limits.check_file_size(member.file_size)
