"""`milcore app`"""

from typing import Annotated

import typer

from milcore.cli.console import Home


def app(
    port: Annotated[int | None, typer.Option(help="The first free port from 8501 if not given.")] = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    home: Home = None,
) -> None:
    """Open the app in your browser."""
    from milcore.ui.server import serve

    serve(host=host, port=port)
