"""Whether a request was meant for this server, and was made by one of its own pages."""

import ipaddress
import re
import socket
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection

from milcore import access

HOST = re.compile(r"(?:\[(?P<ipv6>[0-9a-f:.]+)\]|(?P<name>[a-z0-9._-]+))(?::\d{1,5})?", re.IGNORECASE)


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        address = ipaddress.ip_address(host)
        return (getattr(address, "ipv4_mapped", None) or address).is_loopback
    return host.lower() == "localhost"


def is_own_host(request: HTTPConnection, listening_on: str) -> bool:
    """A foreign name means that another site has pointed its own name at this machine (DNS rebinding)."""
    match = HOST.fullmatch(request.headers.get("host", ""))
    if not match:
        return False
    host = (match["ipv6"] or match["name"]).lower()
    if is_loopback(host):
        return True
    reached = (request.scope.get("server") or [""])[0].removeprefix("::ffff:")
    machine = socket.gethostname().lower()
    public = urlsplit(access.public_url() or "").hostname
    return access.is_shared() and host in (listening_on.lower(), reached, machine, f"{machine}.local", public)


def is_own_origin(request: HTTPConnection) -> bool:
    """The match is exact: on any other origin, Streamlit asks a web service for this machine's address."""
    host = request.headers["host"]
    return all(
        origin in (f"http://{host}", f"https://{host}") for origin in request.headers.getlist("origin")
    )


def came_through_proxy(request: HTTPConnection) -> bool:
    return any(name in request.headers for name in ("forwarded", "x-forwarded-for", "x-forwarded-host"))
