"""Serving the app."""

from streamlit.web import cli

from milcore.locations import bundle


def serve(*, host: str, port: int | None) -> None:
    """Blocks until the server stops. Without a port, it takes the first free one from 8501."""
    options = ["--server.address", host, *(["--server.port", str(port)] if port else [])]
    cli.main(["run", str(bundle() / "app.py"), *options], prog_name="streamlit")
