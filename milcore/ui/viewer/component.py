"""The viewer's Python side.

The viewer itself gets only names and numbers. Each image follows in an invisible element of its own, a
parcel, over the session's WebSocket. So the numbers show at once, images arrive as they are decoded, a rerun
does not send them again, and no scan ever has an address that another session could fetch.
"""

import hashlib
import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import streamlit as st
from numpy.typing import ArrayLike

from milcore.imaging import Frame
from milcore.ui.viewer.picture import Picture

_SCRIPTS = ("parcels.js", "stage.js", "tiles.js", "dial.js", "viewer.js")


@dataclass(frozen=True)
class Findings:
    """What the model makes of each image. NaN stands for an image that was left out."""

    probabilities: ArrayLike
    attention: Mapping[str, ArrayLike]
    """By the title of its method, the preferred one first."""
    unfamiliar: Sequence[int] = ()
    note: str = ""


@dataclass(frozen=True)
class Viewer:
    key: str
    case: str
    """Anything that changes with the images. It reaches the browser."""

    @property
    def left_out(self) -> list[int]:
        """The images that the user has unticked."""
        state = self._state("left_out") or {}
        return state["images"] if state.get("case") == self.case else []

    @property
    def wants_heat(self) -> bool:
        return bool(self._state("heat"))

    def show(
        self,
        names: Sequence[str],
        *,
        angles: ArrayLike | None = None,
        findings: Findings | None = None,
        first: int = 0,
        explorable: bool = False,
        has_pixels: bool = True,
        on_step: Callable[[int], None] | None = None,
        height: int | None = None,
    ) -> None:
        """`explorable` adds unticking, the model's view and heat maps. No `height` fills the window."""
        data = {
            "key": self.key,
            "case": self.case,
            "names": list(names),
            "angles": _numbers(np.full(len(names), np.nan) if angles is None else angles),
            "first": first,
            "height": height,
            "hasPixels": has_pixels,
            "steps": on_step is not None,
        }
        if findings:
            data["findings"] = asdict(findings) | {
                "probabilities": _numbers(findings.probabilities),
                "attention": {title: _numbers(weights) for title, weights in findings.attention.items()},
            }
        if explorable:
            data |= {"explorable": True, "leftOut": self.left_out, "heat": self.wants_heat}
        mount = st.components.v2.component(
            "milcore_viewer", html=_read("viewer.html"), css=_read("viewer.css"), js=_read(*_SCRIPTS)
        )
        mount(
            key=self.key,
            data=data,
            on_left_out_change=lambda: None,
            on_heat_change=lambda: None,
            on_step_change=lambda: on_step and on_step(self._state("step")["by"]),
        )

    def send_pictures(self, pictures: Iterable[tuple[int, Picture]]) -> None:
        with st.container(gap=None):
            for place, (index, picture) in enumerate(pictures):
                self._send_picture(place, index, picture)

    def send_ahead(self, index: int, picture: Picture) -> None:
        """One image of a case that is not open yet. It waits in the browser, and shows as soon as it is."""
        self._send_picture("ahead", index, picture)

    def send_heat(self, maps: Iterable[tuple[int, np.ndarray]]) -> None:
        """Each map is (rows, columns) over the model's view."""
        with st.container(gap=None):
            for place, (index, heat) in enumerate(maps):
                self._send("heat", place, {"index": index, "rows": heat.tolist()})

    def _send_picture(self, place: int | str, index: int, picture: Picture) -> None:
        label = {
            "index": index,
            "wholeBytes": len(picture.whole),
            "crop": picture.crop and [int(edge) for edge in picture.crop],
            "spacing": picture.column_spacing_mm,
            "problem": picture.problem,
        }
        self._send("picture", place, label, picture.whole + picture.model_view)

    def _send(self, kind: str, place: int | str, label: Mapping[str, object], body: bytes = b"") -> None:
        address = {"viewer": self.key, "case": self.case, "kind": kind}
        mount = st.components.v2.component("milcore_parcel", js=_read("parcels.js", "courier.js"))
        mount(
            key=f"{self.key}-{kind}-{place}", data=json.dumps(address | dict(label)).encode() + b"\n" + body
        )

    def _state(self, name: str) -> Any:
        return st.session_state.get(self.key, {}).get(name)


def show_images(
    frames: Sequence[Frame],
    *,
    key: str,
    angles: ArrayLike | None = None,
    probabilities: ArrayLike | None = None,
    attention: ArrayLike | None = None,
    height: int = 560,
) -> None:
    """Images under neutral names. Given only frames, nothing but their pixels reaches the browser."""
    pictures = [Picture.of(frame) for frame in frames]
    viewer = Viewer(key, hashlib.sha256(b"".join(picture.whole for picture in pictures)).hexdigest()[:16])
    findings = None
    if probabilities is not None:
        findings = Findings(probabilities, {} if attention is None else {"": attention})
    with st.container(gap=None):
        viewer.show([""] * len(frames), angles=angles, findings=findings, height=height)
        viewer.send_pictures(enumerate(pictures))


def _numbers(values: ArrayLike) -> list[float | None]:
    return [None if math.isnan(value) else value for value in np.asarray(values, dtype=float).tolist()]


@cache
def _read(*names: str) -> str:
    """Inline scripts cannot import one another, so they are joined."""
    return "\n".join((Path(__file__).parent / name).read_text(encoding="utf-8") for name in names)
