"""The open case's images: where they come from, which are ticked, and what the encoder has made of them."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Protocol

import streamlit as st

from milcore.analysis.selection import Selection
from milcore.cases.case import Case, cohort_case
from milcore.cases.markup import PICTURE_SIZE
from milcore.cases.regions import HeatMap
from milcore.cases.thumbnails import Thumbnail, cohort_thumbnail, poster, thumbnail
from milcore.cases.worklist import Worklist
from milcore.errors import MilcoreError
from milcore.imaging import Frame, Preprocessing, Source
from milcore.imaging.bags import Bag
from milcore.study import ImageLibrary
from milcore.ui.viewer import Clip, HeatOf, Picture, Viewer

if TYPE_CHECKING:
    from milcore.pipelines.inference.scorer import Encoded

_READ_AHEAD = 12
_reader = ThreadPoolExecutor(1, "read-ahead")


class Images(Protocol):
    """Each is asked for by its place in the case."""

    def frames(self, image: int) -> list[Frame]:
        """The scored ones. Raises `MilcoreError` if they cannot be shown."""

    def picture(self, image: int) -> Picture: ...
    def printed(self, image: int) -> Thumbnail: ...
    def clip(self, image: int) -> Clip | None: ...


@dataclass(frozen=True)
class CohortImages:
    library: ImageLibrary
    start: int
    """The case's first row in `study.images`."""

    def frames(self, image: int) -> list[Frame]:
        return _frames(self.library, self.start + image)

    def picture(self, image: int) -> Picture:
        try:
            return _picture(self.library, self.start + image)
        except MilcoreError as error:
            return Picture(problem=str(error))

    def printed(self, image: int) -> Thumbnail:
        preprocessing = self.library.study.manifest.recipe.preprocessing
        return cohort_thumbnail(self.library, self.start + image, size=PICTURE_SIZE, cut_to=preprocessing)

    def clip(self, image: int) -> Clip | None:
        row, library = self.start + image, self.library
        instance = library.instance(row)
        if (path := library.locate(instance.path)) is None:
            return None
        return Clip(
            Source.from_path(path),
            instance.total_frames,
            instance.frame_rate,
            is_allowed=lambda: library.status(row) in ("verified", "unverified"),
        )


@dataclass(frozen=True)
class UploadedImages:
    bag: Bag
    preprocessing: Preprocessing
    _pictures: dict[int, Picture] = field(default_factory=dict)

    def frames(self, image: int) -> list[Frame]:
        return self.bag.instances[image].frames()

    def picture(self, image: int) -> Picture:
        if image not in self._pictures:
            self._pictures[image] = Picture.of(poster(self.frames(image)), self.preprocessing)
        return self._pictures[image]

    def printed(self, image: int) -> Thumbnail:
        return thumbnail(poster(self.frames(image)), size=PICTURE_SIZE, cut_to=self.preprocessing)

    def clip(self, image: int) -> Clip:
        instance = self.bag.instances[image]
        return Clip(instance.source, instance.scan.total_frames, instance.scan.frame_rate)


@dataclass
class Pixels:
    """Lives in one browser session, for as long as its case is open."""

    id: str
    images: Images
    present: bool = True
    outlined: bool = False
    left_out: frozenset[int] = frozenset()
    encoded: "Encoded | None" = None
    heat: dict[HeatOf, HeatMap] = field(default_factory=dict)
    _clips: dict[int, Clip | None] = field(default_factory=dict)

    @property
    def viewer(self) -> Viewer:
        return Viewer("case-viewer", self.id)

    def leave_out(self, images: list[int]) -> None:
        self.left_out = frozenset(images)

    def clip(self, image: int) -> Clip | None:
        """Its frames are served for as long as it is held here."""
        if image not in self._clips:
            self._clips[image] = self.images.clip(image)
        return self._clips[image]

    def close(self) -> None:
        """Let go of the images now. Streamlit holds on to this object, through callbacks, for a while yet."""
        del self.images
        self._clips.clear()


def cohort_pixels(library: ImageLibrary, bag: str) -> Pixels:
    """Return the open case's. Its ticks outlast a visit to other cases."""
    wanted, held = _pixels(library, bag), st.session_state.get("case-pixels")
    if held is None or held.id != wanted.id:
        ticks = st.session_state.setdefault("case-ticks", {})
        if held:
            ticks[held.id] = held.left_out
        wanted.left_out = ticks.get(wanted.id, frozenset())
        held = st.session_state["case-pixels"] = wanted
    return held


def opening_order(case: Case, asked: int = 0) -> list[int]:
    """Order a case's images as they travel. The first one opens.

    That is the one `asked` for by its number, or else the most suspicious. Those with no lesion come last.
    """
    scores = case.image_risks
    found = {image for image, frames in case.regions.items() if any(f.is_found for f in frames.values())}
    return sorted(
        range(case.size), key=lambda image: (image + 1 != asked, image not in found, -scores[image])
    )


def read_ahead(library: ImageLibrary, worklist: Worklist, following: Selection) -> None:
    """Decode the next case while this one is being looked at. A user who hurries on cancels the rest."""
    for task in st.session_state.get("case-read-ahead", []):
        task.cancel()
    pixels = _pixels(library, following.case)
    if pixels.present:
        case = cohort_case(worklist.study, following.case, worklist.validation)
        first, *rest = opening_order(case, following.image)[:_READ_AHEAD]
        pixels.viewer.send_ahead(
            first, pixels.images.picture(first), after=st.session_state["case-pixels"].id
        )
        st.session_state["case-read-ahead"] = [_reader.submit(pixels.images.picture, image) for image in rest]


def _pixels(library: ImageLibrary, bag: str) -> Pixels:
    study, rows = library.study, library.study.rows(bag)
    return Pixels(
        f"{study.manifest.id}/{study.manifest.build}/{id(library)}/{bag}",
        CohortImages(library, rows.start),
        present=bool(study.manifest.simulation)
        or any(library.locate(path) for path in study.images["path"].iloc[rows]),
        outlined=any(map(library.cell, range(rows.start, rows.stop))),
    )


def _frames(library: ImageLibrary, row: int) -> list[Frame]:
    if (frames := library.scored_frames(row)) is None:
        raise MilcoreError(f"{library.instance(row).path} is not in the study's folder of scans.")
    return frames


@lru_cache(maxsize=96)
def _picture(library: ImageLibrary, row: int) -> Picture:
    """A failure is not cached, so a file that is put right shows at once."""
    picture = Picture.of(poster(_frames(library, row)), library.study.manifest.recipe.preprocessing)
    outlines = zip(library.instance(row).indices, library.outlines(row), strict=True)
    return replace(
        picture,
        note="Unverified" if library.status(row) == "unverified" else "",
        outlines={frame: outline.path for frame, outline in outlines if outline},
    )
