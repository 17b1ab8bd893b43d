"""Zip files, judged by their index before anything is unpacked."""

import copy
import re
import stat
import struct
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

from milcore.atomic import make_folder
from milcore.errors import MilcoreError, explained
from milcore.imaging import limits
from milcore.imaging.formats import identify
from milcore.imaging.names import is_clutter
from milcore.imaging.scan import Scan, Source
from milcore.words import natural_key

ENCRYPTED = 0x1
DEFLATE64 = 9  # the method with which Windows Explorer zips over 2 GB
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError, OSError)
DAMAGED_MEMBER = "The zip's copy of this file is damaged. Make or copy the zip again."

UTF8_NAME, UNICODE_PATH = 0x800, 0x7075
# A zip on a Windows machine was most likely made there or nearby.
LIKELY_CODE_PAGE = "oem" if sys.platform == "win32" else "cp850"
CODE_PAGES = ("cp852", "cp857", "cp866", "cp737", "cp932", "gb18030", "cp949", "big5")


def is_archive(source: Source) -> bool:
    """Tell whether to unpack a file. A workbook is a zip too, so the name has a say."""
    suffix = PurePosixPath(source.name).suffix.lower()
    try:
        return suffix == ".zip" or (not suffix and identify(source) == "zip")
    except OSError:
        return False


@contextmanager
def open_archive(source: Source, budget: limits.Budget) -> Iterator[zipfile.ZipFile]:
    """Open the zip, once its files and their unpacked size have been charged to the upload's budget."""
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


@contextmanager
def open_named(source: Source) -> Iterator[zipfile.ZipFile]:
    """Open a zip that was given on its own, and put its name before any error."""
    try:
        with open_archive(source, limits.Budget()) as archive:
            yield archive
    except MilcoreError as error:
        raise MilcoreError(f"{source.name}: {error}") from None


def members(archive: zipfile.ZipFile) -> list[tuple[str, zipfile.ZipInfo]]:
    """List each file with its path, in natural order.

    Windows writes names in its OEM code page, and macOS in UTF-8, and neither says so. One code page is
    chosen for the whole zip, as a single name tells little.
    """
    names = [_name(member) for member in archive.infolist()]
    encoding = _code_page(b"\n".join(name for name in names if isinstance(name, bytes)))
    for member, name in zip(archive.infolist(), names, strict=True):
        text = name.decode(encoding, "replace") if isinstance(name, bytes) else name
        member.filename = text.partition("\0")[0].replace("\\", "/")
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
    """Write a zip's files under `folder`, and nowhere else. Return those left out, each with its reason."""
    left_out = []
    with explained(f"{source.name} could not be unpacked into {folder}"), open_named(source) as archive:
        for path, member in members(archive):
            if is_clutter(path):
                continue
            try:
                _check_member(member)
                _write_member(archive, member, folder / path)
            except MilcoreError as error:
                left_out.append(Scan.failed(f"{source.name}!{path}", str(error)))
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
    escapes = re.search(r"^/|(^|/)(\.\.[. ]*(/|$)|[A-Za-z]:)", member.filename)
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


def _name(member: zipfile.ZipInfo) -> str | bytes:
    """Give a member's name as text if it is in UTF-8, else as the stored bytes."""
    if member.flag_bits & UTF8_NAME:
        return member.orig_filename
    stored, extra = member.orig_filename.encode("cp437"), member.extra
    with suppress(UnicodeError, struct.error):
        # WinZip and 7-Zip add the name in UTF-8, with a checksum of the one that it stands for.
        while len(extra) >= 4:
            kind, length = struct.unpack_from("<HH", extra)
            if kind == UNICODE_PATH and struct.unpack_from("<I", extra, 5) == (zlib.crc32(stored),):
                return extra[9 : 4 + length].decode()
            extra = extra[4 + length :]
        return stored.decode()
    return stored


def _code_page(names: bytes) -> str:
    """Take the likely one if it spells words: on so few letters, detection garbles Western names."""
    if all(c.isascii() or c.isalpha() or c in "°§" for c in names.decode(LIKELY_CODE_PAGE, "replace")):
        return LIKELY_CODE_PAGE
    import chardet

    found = chardet.detect(names, include_encodings=CODE_PAGES, no_match_encoding=CODE_PAGES[0])
    return found["encoding"] or LIKELY_CODE_PAGE
