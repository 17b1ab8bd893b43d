"""`milcore app` serves the app, and `milcore doctor` examines the installation."""

import gc
import os
import platform
import re
import shutil
from importlib import metadata
from pathlib import Path
from typing import Annotated

import typer

from milcore import access, locations
from milcore.cli.console import AsJson, Home, out, print_json
from milcore.errors import MilcoreError
from milcore.mil.encoders import SHORT_LIST, is_downloaded
from milcore.version import __version__

LIBRARIES = (
    *("torch", "torchvision", "timm", "transformers", "huggingface-hub", "streamlit", "numpy", "pandas"),
    *("scipy", "scikit-learn", "pydicom", "python-gdcm", "pillow", "opencv-python-headless", "ray"),
)


def app(
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="The first free port from 8501 if not given.")
    ] = None,
    host: Annotated[
        str, typer.Option(help="The address to listen on. Any but loopback shares the app, behind a token.")
    ] = "127.0.0.1",
    url: Annotated[
        str | None, typer.Option(help="The address collaborators use, such as a proxy's. Shares the app.")
    ] = None,
    root: Annotated[
        list[Path] | None,
        typer.Option(
            exists=True, file_okay=False, help="A folder that a shared app may read. Can be repeated."
        ),
    ] = None,
    home: Home = None,
) -> None:
    """Open the app in your browser."""
    gc.disable()  # Until `ui.preload` is done: importing makes no garbage, and the search for it is slow.
    from milcore.ui.server import serve

    if url:
        os.environ[access.URL_VARIABLE] = url
    if root:
        os.environ[access.ROOTS_VARIABLE] = os.pathsep.join(str(folder.resolve()) for folder in root)
    if access.is_shared():
        # A bad setting is reported in a sentence now, rather than in the server's log later.
        access.public_url()
        access.access_token()
    serve(host=host, port=port)


def doctor(as_json: AsJson = False, home: Home = None) -> None:
    """Show versions, the device, the home folder and the encoders' weights. It reads no study or scan."""
    problems: list[str] = []
    facts = {
        "milcore": __version__,
        "python": platform.python_version(),
        "system": f"{platform.system()} {platform.release()}, {platform.machine()}, {os.cpu_count()} cores",
        "device": _device(problems),
        "home": _home(problems),
    }
    libraries = {name: _version(name) for name in LIBRARIES}
    if _version("opencv-python"):
        problems.append(
            "opencv-python and its headless build overwrite each other. Keep the headless one alone."
        )
    weights = {choice.name: is_downloaded(choice.name) for choice in SHORT_LIST}
    if as_json:
        print_json(facts | {"libraries": libraries, "encoder_weights": weights, "problems": problems})
        return
    sections = (
        facts,
        {name: version or "not installed" for name, version in libraries.items()},
        {name: "on this machine" if here else "downloads when first used" for name, here in weights.items()},
    )
    for section in sections:
        width = max(map(len, section))
        lines = (f"{name:<{width}}  {value}" for name, value in section.items())
        out.print("\n".join(lines), end="\n\n")
    out.print("\n".join(problems) or "No problem was found.")


def _device(problems: list[str]) -> str:
    try:
        # The encoder's libraries are loaded too, as a torch and a torchvision of different builds fail there.
        import milcore.mil.nn.encoder  # noqa: F401
        from milcore.mil.nn.devices import describe_device

        return describe_device()
    except MilcoreError as error:
        problems.append(str(error))
    except (ImportError, OSError, RuntimeError) as error:
        problems.append(
            f"torch does not load ({error}). Install torch and torchvision again, from one source."
        )
    return "none"


def _home(problems: list[str]) -> str:
    folder = locations.home().absolute()
    nearest = next((place for place in (folder, *folder.parents) if place.exists()), None)
    shown = re.sub(rf"^{re.escape(str(Path.home()))}(?=[/\\]|$)", "~", str(folder))  # without the user's name
    if nearest is None or not nearest.is_dir() or not os.access(nearest, os.W_OK):
        problems.append(f"The home folder {shown} cannot be written to. Set MILCORE_HOME to another.")
        return shown
    return f"{shown} ({shutil.disk_usage(nearest).free / 1024**3:,.0f} GB free)"


def _version(library: str) -> str | None:
    try:
        return metadata.version(library)
    except metadata.PackageNotFoundError:
        return None
