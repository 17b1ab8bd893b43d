"""One image to draw boxes on, with nothing of its risk, its outcome or its file's name."""

from collections.abc import Callable, Iterable

from milcore.cases.regions import FrameRegions
from milcore.imaging import Box, Boxes
from milcore.ui.playback import Clip
from milcore.ui.viewer.component import Viewer
from milcore.ui.viewer.contents import Tile
from milcore.ui.viewer.picture import Picture


def outline_image(
    image: str,
    picture: Picture,
    boxes: Boxes,
    *,
    on_change: Callable[[str, Boxes], None],
    on_done: Callable[[str], None],
    proposed: Box | None = None,
    clip: Clip | None = None,
    frames: Iterable[int] = (),
    height: int | None = None,
) -> None:
    """Show an image with its saved `boxes`, and a `proposed` box on the picture's own frame.

    `image` tells it from the others. It reaches the browser, so it must not give the outcome away. Each edit
    calls `on_change` with it and with all the image's boxes, which the next run should pass back. Enter
    accepts the proposal or the boxes, and calls `on_done` after that. Either may come late or twice, so go by
    the `image` that they are given, not by the one on show.

    A `clip` can be drawn on in its scored `frames`. Hold it in the session for as long as it should play.
    """
    regions = {
        frame: FrameRegions(boxes=boxes.get(frame), proposed=proposed if frame == picture.frame else None)
        for frame in {picture.frame, *frames, *boxes}
    }
    viewer = Viewer("outlining", image)
    viewer.show(
        [Tile(clip=clip, regions=regions)],
        on_draw=lambda drawn_on, images: on_change(drawn_on, images[0]),
        on_done=on_done,
        height=height,
    )
    viewer.send_pictures([(0, picture)])
