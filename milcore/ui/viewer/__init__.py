"""The image viewer: a Streamlit component whose tools all run in the browser."""

from milcore.ui.viewer.component import Findings, Viewer, show_images
from milcore.ui.viewer.picture import Picture

__all__ = ["Findings", "Picture", "Viewer", "show_images"]
