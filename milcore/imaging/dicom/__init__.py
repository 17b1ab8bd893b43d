"""DICOM files. Only the frames asked for are decoded, and only allow-listed facts leave this package."""

import logging
import sys

# GDCM, which pydicom loads, takes any folder named `dl` on the import path for a Python 2 module.
sys.modules.setdefault("dl", None)  # type: ignore[arg-type]
try:
    import pydicom  # noqa: F401
finally:
    if sys.modules.get("dl") is None:
        sys.modules.pop("dl", None)

# pydicom's log quotes the values it finds odd, names included.
logging.getLogger("pydicom").propagate = False
