"""A named file, on disk or in memory. Uploads are read without ever being written to disk."""

import io
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, Self


@dataclass(frozen=True)
class Source:
    name: str
    path: Path | None = None
    data: bytes = field(default=b"", repr=False)

    @classmethod
    def from_path(cls, path: Path | str, *, name: str | None = None) -> Self:
        path = Path(path)
        return cls(name or path.name or path.resolve().name, path=path)

    @classmethod
    def from_bytes(cls, name: str, data: bytes) -> Self:
        return cls(name, data=bytes(data))

    def open(self) -> BinaryIO:
        return self.path.open("rb") if self.path else io.BytesIO(self.data)

    def size(self) -> int:
        return self.path.stat().st_size if self.path else len(self.data)
