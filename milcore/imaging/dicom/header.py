"""A DICOM header, read without its pixels."""

import io
import zlib
from typing import BinaryIO

import pydicom
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset
from pydicom.filereader import read_dataset, read_preamble

from milcore.imaging import limits


def read_header(stream: BinaryIO) -> tuple[Dataset, BinaryIO]:
    """The header, and a stream that stands at the pixel data element (or at its end, if there is none)."""
    read_preamble(stream, force=True)
    meta = read_dataset(stream, False, True, stop_when=lambda tag, *_: tag.group != 2)
    deflated = meta.get("TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian
    if deflated:
        stream = _inflate(stream)
    stream.seek(0)
    header = pydicom.dcmread(stream, stop_before_pixels=True, force=True)
    header.file_meta = FileMetaDataset(meta)
    if deflated or not meta.get("TransferSyntaxUID"):
        header.file_meta.TransferSyntaxUID = _uncompressed_syntax(header)
    return header, stream


def _inflate(stream: BinaryIO) -> BinaryIO:
    """pydicom would inflate whatever it is given, so it is done here, under the limits."""
    inflater, inflated, packed = zlib.decompressobj(-zlib.MAX_WBITS), io.BytesIO(), 0
    while not inflater.eof and (chunk := stream.read(16_384)):
        inflated.write(inflater.decompress(chunk))
        packed += len(chunk)
        limits.check_unpacked_size(inflated.tell(), packed=packed)
        limits.check_file_size(inflated.tell())
    return inflated


def _uncompressed_syntax(header: Dataset) -> uid.UID:
    implicit, little_endian = header.original_encoding
    if implicit:
        return uid.ImplicitVRLittleEndian
    return uid.ExplicitVRLittleEndian if little_endian else uid.ExplicitVRBigEndian


def sop_class(header: Dataset) -> uid.UID:
    return uid.UID(header.file_meta.get("MediaStorageSOPClassUID") or header.get("SOPClassUID") or "")


def frame_attributes(header: Dataset, index: int, sequence: str) -> Dataset:
    """Where one frame's attributes are: in a functional group of an enhanced file, else in the header."""
    own = (header.get("PerFrameFunctionalGroupsSequence") or [])[index : index + 1]
    for groups in (*own, *(header.get("SharedFunctionalGroupsSequence") or [])):
        if groups.get(sequence):
            return groups.get(sequence)[0]
    return header
