"""Where things live: the user's home folder, and the files that ship with milcore."""

import os
from pathlib import Path

import platformdirs

HOME_VARIABLE = "MILCORE_HOME"


def home() -> Path:
    """The folder for the user's studies, caches and reviews. `--home` works by setting the variable."""
    chosen = os.environ.get(HOME_VARIABLE)
    return Path(chosen).expanduser().resolve() if chosen else default_home()


def default_home() -> Path:
    return platformdirs.user_data_path("milcore", False)


def user_studies() -> Path:
    return home() / "studies"


def bundle() -> Path:
    """The folder that holds `app.py`, `pages/` and `models/`, in an installed package or a checkout."""
    package = Path(__file__).resolve().parent
    installed = package / "bundle"
    return installed if installed.is_dir() else package.parent


def shipped_studies() -> Path:
    return bundle() / "models"
