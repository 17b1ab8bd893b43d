"""The study folder. This package is the only code that knows its format."""

from milcore.study.catalogue import list_studies, open_study, remember_study
from milcore.study.feature_space import FeatureSpace
from milcore.study.folder import Study
from milcore.study.images import ImageLibrary

__all__ = ["FeatureSpace", "ImageLibrary", "Study", "list_studies", "open_study", "remember_study"]
