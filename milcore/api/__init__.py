"""The Python API: what the commands do, as functions. torch is imported only by those that need it."""

from collections.abc import Callable, Iterable
from os import PathLike

AnyPath = str | PathLike[str]
OnNote = Callable[[str], object] | None


def tell(on_note: OnNote, notes: Iterable[str | None]) -> None:
    if on_note:
        for note in filter(None, notes):
            on_note(note)
