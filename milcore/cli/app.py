"""`milcore app`"""

import os
from pathlib import Path
from typing import Annotated

import typer

from milcore import access
from milcore.cli.console import Home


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
