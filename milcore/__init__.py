"""Multiple-instance learning on small bags of medical images, with calibration analysis.

The names in `__all__` are the public API. Everything else may change between releases.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from milcore.errors import MilcoreError
from milcore.progress import Progress
from milcore.version import __version__

if TYPE_CHECKING:
    from milcore.api.evaluation import evaluate, report, thresholds
    from milcore.api.features import cross_validate
    from milcore.api.prediction import Prediction, predict
    from milcore.api.register import register_add, register_outcomes, register_show
    from milcore.api.studies import (
        export_outlines,
        export_study,
        import_study,
        sweep,
        train,
        train_again,
        validate,
    )
    from milcore.cohort import ImportChoices, Join
    from milcore.study import Study, open_study

__all__ = [
    "ImportChoices",
    "Join",
    "MilcoreError",
    "Prediction",
    "Progress",
    "Study",
    "__version__",
    "cross_validate",
    "evaluate",
    "export_outlines",
    "export_study",
    "import_study",
    "open_study",
    "predict",
    "register_add",
    "register_outcomes",
    "register_show",
    "report",
    "sweep",
    "thresholds",
    "train",
    "train_again",
    "validate",
]


def __getattr__(name: str) -> object:
    # Loaded on first use, so that `milcore --help` does not wait for pandas and SciPy.
    if name in __all__:
        for part in (
            "api.studies",
            "api.prediction",
            "api.evaluation",
            "api.register",
            "api.features",
            "cohort",
        ):
            if found := getattr(import_module(f"milcore.{part}"), name, None):
                return found
    raise AttributeError(f"module 'milcore' has no attribute '{name}'")


def __dir__() -> list[str]:
    return __all__
