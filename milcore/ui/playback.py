"""Serving a clip's frames to the viewer's player, a short run at a time.

They go over HTTP, behind access control, because the WebSocket is silent while a page is being drawn.
`app.py` imports this before the server listens, so the imaging libraries are imported only when needed.
"""

import secrets
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

import streamlit as st
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from milcore.errors import MilcoreError
from milcore.ui.access_control import ROLE_HEADER

if TYPE_CHECKING:
    import numpy as np

    from milcore.imaging import Source

RUN_FRAMES = 64
# Scans stay out of the browser's disk cache, and gain nothing from gzip.
_HEADERS = {"Cache-Control": "private, no-store", "Content-Encoding": "identity"}


@dataclass(frozen=True, eq=False)
class Clip:
    """Its frames are served for as long as this object lives, and only to the visitor whose page made it."""

    source: "Source"
    frame_count: int
    frame_rate: float | None
    is_allowed: Callable[[], bool] = lambda: True
    """Asked before each run of frames."""
    surround: "np.ndarray | None" = None
    """Given for a blinded reader, who gets every frame with its surround blacked out."""
    token: str = field(init=False, repr=False, default_factory=secrets.token_urlsafe)
    role: str | None = field(
        init=False, repr=False, default_factory=lambda: st.context.headers.get(ROLE_HEADER)
    )

    def __post_init__(self) -> None:
        _clips[self.token] = self

    @property
    def address(self) -> str:
        """Relative, so that a reader asks for it under their own link."""
        return f"clip-frames/{self.token}"


_clips: WeakValueDictionary[str, Clip] = WeakValueDictionary()


def routes() -> list[Route]:
    return [Route("/{base:path}clip-frames/{token}/{kind}/{start:int}", _respond)]


def _respond(request: Request) -> Response:
    """A `run` is for playing. A `still` is one frame without loss, for when the clip is paused."""
    token, kind, start = (request.path_params[name] for name in ("token", "kind", "start"))
    clip = _clips.get(token)
    if not (clip and clip.role == request.headers.get(ROLE_HEADER) and clip.is_allowed()):
        return Response(status_code=404)
    frames = _encoded(clip, start, still=kind == "still")
    return StreamingResponse(frames, headers=_HEADERS, media_type="application/octet-stream")


def _encoded(clip: Clip, start: int, *, still: bool) -> Iterator[bytes]:
    """Each picture follows its length, in four bytes."""
    from milcore.imaging import play
    from milcore.imaging.surround import black_out
    from milcore.ui.viewer.picture import jpeg_bytes, png_bytes

    count, encode = (1, png_bytes) if still else (RUN_FRAMES, jpeg_bytes)
    # The error would name the file, which a reader must not see. The player reports frames that fail to come.
    with suppress(MilcoreError), closing(play(clip.source, start)) as frames:
        for frame in islice(frames, count):
            shown = frame if clip.surround is None else black_out(frame, clip.surround)
            picture = encode(shown.pixels)
            yield len(picture).to_bytes(4) + picture
