"""The folder beside a study in training. One run holds it at a time, and a killed run resumes from it."""

import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from milcore.atomic import make_folder, write_atomically
from milcore.doors import setting
from milcore.errors import MilcoreError, cause_and_hint
from milcore.study.writer import check_destination

_FORMAT = 3
"""Of the finished fits. Those of another format are fitted again, so that a study never mixes two."""


class Workspace:
    def __init__(self, study_folder: Path) -> None:
        self.study_folder = study_folder
        self.folder = study_folder.with_name(f".{study_folder.name}.partial")
        self.fits = self.folder / "fits"
        self._record, self._lock = self.folder / "run.json", self.folder / "lock"

    @contextmanager
    def held(self) -> Iterator["Workspace"]:
        """Hold the folder. Afterwards it keeps only the finished fits of a study that has not been saved."""
        check_destination(self.study_folder)
        with ExitStack() as stack:
            try:
                make_folder(self.folder)
                stack.callback(self._remove_if_empty)
                stack.enter_context(FileLock(self._lock, timeout=0))
            except Timeout:
                stack.pop_all()
                raise MilcoreError(
                    f"Another run is making {self.study_folder} at this moment. Wait for it to finish, or "
                    f"change {setting('out')}."
                ) from None
            except OSError as error:
                raise MilcoreError(f"Could not write {self.folder}: {cause_and_hint(error)}") from error
            stack.callback(self._clear)
            check_destination(self.study_folder)
            yield self

    def resume(self, identity: dict[str, object]) -> None:
        """Keep finished fits only if they belong to a run with the same identity."""
        earlier = self._earlier_identity()
        if earlier is None:
            shutil.rmtree(self.fits, ignore_errors=True)
            record = {"format": _FORMAT, "run": identity}
            write_atomically(self._record, json.dumps(record, indent=2).encode())
        elif changed := [key for key in identity | earlier if earlier.get(key) != identity.get(key)]:
            raise MilcoreError(
                f"{self.folder} holds an unfinished run, but these have changed since: "
                f"{', '.join(changed)}. Change them back to resume, change {setting('out')}, or delete that "
                "folder to start afresh."
            )
        self.fits.mkdir(exist_ok=True)

    def array(self, name: str, rows: Iterable[np.ndarray]) -> Path:
        """Write an .npy file a row at a time."""
        path = self.folder / f"{name}.npy"
        try:
            with path.open("wb") as file:
                for count, row in enumerate(rows, 1):
                    header = {"descr": row.dtype.str, "fortran_order": False, "shape": (count, *row.shape)}
                    if count == 1:
                        np.lib.format.write_array_header_1_0(file, header)
                    file.write(row.tobytes())
                # NumPy pads the header, so that the count of rows can grow in place.
                file.seek(0)
                np.lib.format.write_array_header_1_0(file, header)
        except OSError as error:
            raise MilcoreError(f"Could not write {path}: {cause_and_hint(error)}") from error
        return path

    def _earlier_identity(self) -> dict[str, object] | None:
        with suppress(OSError, ValueError, KeyError, TypeError):
            record = json.loads(self._record.read_bytes())
            if record["format"] == _FORMAT and any(self.fits.glob("*.outputs")):
                return record["run"]
        return None

    def _clear(self) -> None:
        with suppress(OSError):
            for array in self.folder.glob("*.npy"):
                array.unlink()
            if any(self.study_folder.glob("*")) or not any(self.fits.glob("*.outputs")):
                shutil.rmtree(self.fits, ignore_errors=True)
                for leftover in set(self.folder.iterdir()) - {self._lock}:
                    leftover.unlink()

    def _remove_if_empty(self) -> None:
        with suppress(OSError):
            if set(self.folder.iterdir()) <= {self._lock}:
                self._lock.unlink(missing_ok=True)
                self.folder.rmdir()
