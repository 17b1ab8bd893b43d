"""What stands between the network and the app, and who it let in."""

import html
import logging
import socket
import threading
import webbrowser
from contextlib import suppress
from urllib.parse import quote, urlsplit

import streamlit as st
from starlette.formparsers import MultiPartParser
from starlette.middleware import Middleware
from starlette.types import ASGIApp

from milcore import access
from milcore.access import ReaderPass
from milcore.atomic import write_atomically
from milcore.doors import setting
from milcore.errors import MilcoreError
from milcore.home.upkeep import tidy_home
from milcore.locations import home
from milcore.ui import accounts
from milcore.ui.access_control import OWNER, ROLE_HEADER, AccessControl, is_loopback

EVERY_ADDRESS = ("", "0.0.0.0", "::")
LAUNCH_PAGE = "open-milcore.html"

_serving = threading.Event()


def middleware() -> list[Middleware]:
    return [Middleware(_access_control)]


def current_reader() -> ReaderPass | None:
    """Return the reader whose link opened this session, or None for someone who may use the whole app."""
    if not _serving.is_set():
        return None
    role = st.context.headers.get(ROLE_HEADER)
    if role == OWNER:
        return None
    # The headers go when the connection drops. An unknown visitor must not pass for the owner meanwhile.
    reader = access.verify_reader(role) if role else None
    if reader is None:
        st.stop()
    return reader


def reader_link(reader: ReaderPass) -> str:
    origin = st.context.headers.get("origin")
    # "localhost" in the organiser's address bar is of no use to a reader on another computer.
    usable = origin and not (access.is_shared() and is_loopback(urlsplit(origin).hostname or ""))
    url = access.public_url() or (f"{origin}{_base_path()}" if usable else _own_url())
    return f"{url}/read/{access.reader_token(reader)}/"


def _access_control(app: ASGIApp) -> AccessControl:
    _serving.set()
    tidy_home()
    # Uvicorn's notes on each request hold addresses, and so tokens and case ids. Streamlit turns them
    # off, but they come back whenever it reads its settings again.
    for name in ("uvicorn.access", "uvicorn.error"):
        logging.getLogger(name).addFilter(lambda record: record.levelno > logging.INFO)
    # Starlette would keep any upload over a megabyte in a temporary file. Zero means never.
    MultiPartParser.spool_max_size = 0
    return AccessControl(app, address=_address(), base_path=_base_path(), on_start=_announce)


def _address() -> str:
    return st.get_option("server.address") or ""


def _base_path() -> str:
    path = st.get_option("server.baseUrlPath").strip("/")
    return f"/{path}" if path else ""


def _own_url() -> str:
    host = socket.gethostname() if _address() in EVERY_ADDRESS else _address()
    scheme = "https" if st.get_option("server.sslCertFile") else "http"
    return f"{scheme}://{f'[{host}]' if ':' in host else host}:{st.get_option('server.port')}{_base_path()}"


def _announce(token: str) -> None:
    url = access.public_url() or _own_url()
    link = f"{url}/?token={quote(token)}"
    shown = _without_token(url, token) if accounts.others_can_read_output() else link
    if access.is_shared():
        roots = ", ".join(map(str, access.allowed_roots() or ())) or f"none (see {setting('root')})"
        lines = [
            "milcore is shared. Anyone with this address can see every study:",
            f"  {shown}",
            f"Server folders it may read: {roots}.",
        ]
        if not url.startswith("https") and not is_loopback(urlsplit(url).hostname or ""):
            lines.append(
                "This connection is not encrypted. Put TLS in front of it before showing patient data."
            )
    else:
        lines = ["milcore is running, for you only. Press Ctrl+C to stop it.", f"  {shown}"]
        if not st.get_option("server.headless"):
            threading.Thread(target=webbrowser.open, args=[_launch_address(url, link)], daemon=True).start()
    print("", *lines, "", sep="\n", flush=True)


def _without_token(url: str, token: str) -> str:
    """Say where the token is, for a log that must not hold it."""
    path = home() / (access.SHARED_TOKEN_FILE if access.is_shared() else access.OWNER_TOKEN_FILE)
    if access.is_shared():
        with suppress(MilcoreError):
            write_atomically(path, f"{token}\n".encode())
    return f"{url} (others may read this log, so the token is in {path})"


def _launch_address(url: str, link: str) -> str:
    """Return an address for the browser's command line, which every account can see, so without the token."""
    # Linux needs no token from the owner, and its sandboxed browsers cannot read the home folder.
    if not accounts.can_identify_visitors():
        target = html.escape(link)
        page = f'<meta http-equiv="refresh" content="0; url={target}"><a href="{target}">Open milcore</a>'
        with suppress(MilcoreError):
            write_atomically(home() / LAUNCH_PAGE, page.encode())
            return (home() / LAUNCH_PAGE).as_uri()
    return url
