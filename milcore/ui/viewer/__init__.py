"""The image viewer: a Streamlit component whose tools all run in the browser."""

from milcore.imaging import Boxes
from milcore.ui.playback import Clip
from milcore.ui.viewer.component import Viewer
from milcore.ui.viewer.contents import FilmstripRow, HeatOf, ImageScores, Tile
from milcore.ui.viewer.outlining import outline_image
from milcore.ui.viewer.picture import Picture

__all__ = [
    "Boxes",
    "Clip",
    "FilmstripRow",
    "HeatOf",
    "ImageScores",
    "Picture",
    "Tile",
    "Viewer",
    "outline_image",
]
