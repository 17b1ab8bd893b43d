"""What stands between the network and the app, and who it let in."""

import logging
import socket
import threading
import webbrowser
from urllib.parse import quote, urlsplit

import streamlit as st
from starlette.formparsers import MultiPartParser
from starlette.middleware import Middleware
from starlette.types import ASGIApp

from milcore import access
from milcore.access import ReaderPass
from milcore.home.upkeep import tidy_home
from milcore.ui.access_control import OWNER, ROLE_HEADER, AccessControl
from milcore.ui.hosts import is_loopback

EVERY_ADDRESS = ("", "0.0.0.0", "::")

_serving = threading.Event()


def middleware() -> list[Middleware]:
    return [Middleware(_access_control)]


def current_reader() -> ReaderPass | None:
    """Whose link opened this session. None for someone who may use the whole app."""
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


def _announce() -> None:
    url = access.public_url() or _own_url()
    if not access.is_shared():
        print(
            f"\nmilcore is running at {url}, for this computer only. Press Ctrl+C to stop it.\n", flush=True
        )
        if not st.get_option("server.headless"):
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
        return
    roots = ", ".join(map(str, access.allowed_roots() or ())) or "none (see --root)"
    lines = [
        "milcore is shared. Anyone with this address can see every study:",
        f"  {url}/?token={quote(access.access_token())}",
        f"Server folders it may read: {roots}.",
    ]
    if not url.startswith("https") and not is_loopback(urlsplit(url).hostname or ""):
        lines.append("This connection is not encrypted. Put TLS in front of it before showing patient data.")
    print("", *lines, "", sep="\n", flush=True)
