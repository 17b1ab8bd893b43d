"""The study folder. This package is the only code that knows its format."""

from milcore.study.catalogue import list_studies, open_study, remember_study
from milcore.study.folder import FeatureSpace, Study
from milcore.study.images import ImageLibrary, forget_folder, use_folder
from milcore.study.manifest import EncoderIdentity, Manifest
from milcore.study.writer import StudyContents, write_study

__all__ = [
    "EncoderIdentity",
    "FeatureSpace",
    "ImageLibrary",
    "Manifest",
    "Study",
    "StudyContents",
    "forget_folder",
    "list_studies",
    "open_study",
    "remember_study",
    "use_folder",
    "write_study",
]
