"""The viewer's Python side.

The viewer itself gets only names and numbers. Each picture follows in an invisible element of its own, over
the session's WebSocket. So the numbers show at once, pictures arrive as they are decoded, a rerun does not
send them again, and no picture has an address that another session could fetch.
"""

import json
import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import streamlit as st
from numpy.typing import ArrayLike

from milcore.cases.regions import FrameRegions, HeatMap
from milcore.imaging import Box, Boxes
from milcore.ui.viewer.contents import FilmstripRow, HeatOf, ImageScores, Tile
from milcore.ui.viewer.picture import Picture

_SCRIPTS = (
    "received.js",
    "stage.js",
    "heat.js",
    "drawing.js",
    "regions.js",
    "filmstrip.js",
    "dial.js",
    "frames.js",
    "player.js",
    "keys.js",
    "viewer.js",
)


@dataclass(frozen=True)
class Viewer:
    key: str
    case: str
    """Anything that changes with the images. It reaches the browser."""

    @property
    def wants_heat(self) -> bool:
        return bool(self._state("heat"))

    @property
    def heat_first(self) -> int | None:
        """The open image, if the user is waiting for its heat map."""
        return self._for_this_case("heat").get("image")

    def show(
        self,
        tiles: Sequence[Tile],
        *,
        scores: ImageScores | None = None,
        first: int = 0,
        first_frame: int | None = None,
        explorable: bool = False,
        has_pixels: bool = True,
        outlined: bool = False,
        left_out: Collection[int] = (),
        on_left_out: Callable[[list[int]], None] | None = None,
        on_step: Callable[[int], None] | None = None,
        on_method: Callable[[str], None] | None = None,
        on_draw: Callable[[str, list[Boxes]], None] | None = None,
        on_done: Callable[[str], None] | None = None,
        height: int | None = None,
    ) -> None:
        """`explorable` adds unticking, the model's view and heat maps. No `height` fills the window.
        `outlined` says that the pictures will bring outlines. A `first` clip opens at `first_frame`.

        `on_draw` adds drawing, and gets the `case` that was drawn on with each of its images' boxes. With
        `on_done` the viewer is for outlining alone: it opens ready to draw, and offers "no lesion here".
        """
        data = {
            "key": self.key,
            "case": self.case,
            "tiles": [_tile(tile) for tile in tiles],
            "first": first,
            "firstFrame": first_frame,
            "height": height,
            "hasPixels": has_pixels,
            "outlined": outlined,
            "steps": on_step is not None,
        }
        if scores:
            data["scores"] = _scores(scores) | {"choosable": on_method is not None}
        if on_draw:
            data["drawing"] = {"edit": self._latest_edit("drawn"), "outlining": on_done is not None}
        if explorable:
            data |= {
                "explorable": True,
                "leftOut": [int(image) for image in left_out],
                "edit": self._latest_edit("left_out"),
                "heat": self.wants_heat,
            }
        mount = st.components.v2.component(
            "milcore_viewer",
            html=_read("viewer.html"),
            css=_read("viewer.css", "player.css", "regions.css"),
            js=_read(*_SCRIPTS),
        )
        mount(
            key=self.key,
            data=data,
            on_left_out_change=lambda: self._report_ticks(on_left_out),
            on_drawn_change=lambda: self._report_boxes(on_draw, on_done),
            on_heat_change=lambda: None,
            on_step_change=lambda: on_step and on_step(self._state("step")["by"]),
            on_method_change=lambda: on_method and on_method(self._state("method")),
        )

    def send_pictures(self, pictures: Iterable[tuple[int, Picture]]) -> None:
        with st.container(gap=None):
            for place, (index, picture) in enumerate(pictures):
                self._send_picture(place, index, picture)

    def send_ahead(self, index: int, picture: Picture, *, after: str) -> None:
        """Send this case's first image while the case `after` is open. A step forward shows it at once."""
        self._send_picture("ahead", index, picture, after)

    def send_heat(self, maps: Iterable[tuple[HeatOf, HeatMap]]) -> None:
        with st.container(gap=None):
            for place, (subject, heat) in enumerate(maps):
                header = vars(subject) | {"boxes": np.array(subject.boxes).tolist()}
                self._send("heat", place, header | {"rows": heat.values.tolist(), "note": heat.note})

    def _report_ticks(self, on_left_out: Callable[[list[int]], None] | None) -> None:
        if on_left_out and (ticks := self._for_this_case("left_out")):
            on_left_out(ticks["images"])

    def _report_boxes(
        self, on_draw: Callable[[str, list[Boxes]], None] | None, on_done: Callable[[str], None] | None
    ) -> None:
        if on_draw and (drawn := self._state("drawn")):
            on_draw(drawn["case"], [_boxes(frames) for frames in drawn["images"]])
            if on_done and drawn["done"]:
                on_done(drawn["case"])

    def _send_picture(self, place: int | str, index: int, picture: Picture, after: str | None = None) -> None:
        header = {
            "after": after,
            "image": index,
            "wholeBytes": len(picture.whole),
            "area": picture.area,
            "crop": picture.crop and [int(edge) for edge in picture.crop],
            "spacing": picture.column_spacing_mm,
            "aspect": picture.aspect,
            "frame": picture.frame,
            "outlines": picture.outlines,
            "problem": picture.problem,
            "note": picture.note,
        }
        self._send("picture", place, header, picture.whole + picture.model_view)

    def _send(self, kind: str, place: int | str, header: Mapping[str, object], body: bytes = b"") -> None:
        line = json.dumps({"viewer": self.key, "case": self.case, "kind": kind, **header})
        mount = st.components.v2.component("milcore_receiver", js=_read("received.js", "receive.js"))
        mount(key=f"{self.key}-{kind}-{place}", data=line.encode() + b"\n" + body)

    def _state(self, name: str) -> Any:
        return st.session_state.get(self.key, {}).get(name)

    def _latest_edit(self, name: str) -> int:
        """The browser numbers its edits, and so can tell whether a run has heard of them all."""
        return int((self._state(name) or {}).get("edit", 0))

    def _for_this_case(self, name: str) -> Mapping[str, Any]:
        state = self._state(name) or {}
        return state if state.get("case") == self.case else {}


def _tile(tile: Tile) -> dict[str, object]:
    clip = tile.clip
    return vars(tile) | {
        "angle": _numbers([np.nan if tile.angle is None else tile.angle])[0],
        "clip": clip and {"address": clip.address, "count": clip.frame_count, "rate": clip.frame_rate},
        "regions": {int(frame): _regions(regions) for frame, regions in tile.regions.items()},
    }


def _regions(regions: FrameRegions) -> dict[str, object]:
    return {
        "looked": regions.looked and regions.looked.path,
        "boxes": regions.boxes and np.array(regions.boxes).tolist(),
        "proposed": regions.proposed and np.array(regions.proposed).tolist(),
    }


def _boxes(frames: Mapping[str, list[list[int]] | None]) -> Boxes:
    outlined = {frame: boxes for frame, boxes in frames.items() if boxes is not None}
    return {int(frame): tuple(Box(*box) for box in boxes) for frame, boxes in outlined.items()}


def _scores(scores: ImageScores) -> dict[str, object]:
    return {
        "probability": _row(scores.probability),
        "attention": scores.attention and _row(scores.attention),
        "summary": scores.summary,
        "note": scores.note,
        "classes": scores.classes,
        "frames": {
            int(image): [(int(frame), float(value)) for frame, value in frames.items()]
            for image, frames in scores.frames.items()
        },
    }


def _row(row: FilmstripRow) -> dict[str, object]:
    return vars(row) | {"values": _numbers(row.values)}


def _numbers(values: ArrayLike) -> list[float | None]:
    return [None if math.isnan(value) else value for value in np.asarray(values, dtype=float).tolist()]


@cache
def _read(*names: str) -> str:
    """Inline scripts cannot import one another, so they are joined."""
    return "\n".join((Path(__file__).parent / name).read_text(encoding="utf-8") for name in names)
