"""The Python API: what the commands do, as functions. torch is imported only by those that need it."""

from os import PathLike

AnyPath = str | PathLike[str]
