"""DICOM files. Only the frames asked for are decoded, and only allow-listed facts leave this package."""

import importlib
import logging
import sys


def _import_pydicom() -> None:
    """GDCM, which pydicom loads, takes any folder named `dl` on the import path for a Python 2 module."""
    hidden = "dl" not in sys.modules
    if hidden:
        sys.modules["dl"] = None  # type: ignore[assignment]
    try:
        importlib.import_module("pydicom")
    finally:
        if hidden:
            sys.modules.pop("dl", None)


_import_pydicom()
# pydicom's log quotes the values it finds odd, names included.
logging.getLogger("pydicom").propagate = False
