"""The folder beside a study in training, from which a killed run resumes."""

import json
import shutil
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from milcore.atomic import write_atomically
from milcore.errors import MilcoreError


class Workspace:
    def __init__(self, study_folder: Path) -> None:
        self.folder = study_folder.with_name(f".{study_folder.name}.partial")
        self.fits = self.folder / "fits"

    def open(self, identity: dict[str, object]) -> None:
        """Finished fits are kept only if they belong to a run with the same identity."""
        record = self.folder / "run.json"
        if record.is_file() and any(self.fits.glob("*.outputs")):
            earlier = json.loads(record.read_bytes())
            if changed := [key for key in identity if earlier.get(key) != identity[key]]:
                raise MilcoreError(
                    f"{self.folder} holds an unfinished run, but these have changed since: "
                    f"{', '.join(changed)}. Change them back to resume, choose another --out, or delete that "
                    "folder to start afresh."
                )
        else:
            self.remove()
            write_atomically(record, json.dumps(identity, indent=2).encode())
        self.fits.mkdir(exist_ok=True)

    def array(self, name: str, rows: Iterable[np.ndarray], count: int) -> Path:
        """An .npy file written a row at a time, unless the interrupted run completed it."""
        path = self.folder / f"{name}.npy"
        if path.is_file():
            return path
        draft = path.with_suffix(".draft")
        try:
            with draft.open("wb") as file:
                for row in rows:
                    if not file.tell():
                        header = {
                            "descr": row.dtype.str,
                            "fortran_order": False,
                            "shape": (count, *row.shape),
                        }
                        np.lib.format.write_array_header_1_0(file, header)
                    file.write(row.tobytes())
            return draft.replace(path)
        except OSError as error:
            draft.unlink(missing_ok=True)
            raise MilcoreError(
                f"Could not write {path}: {error.strerror}. Free some space and run again."
            ) from error

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
