"""The ASGI middleware that every request passes: pages, the WebSocket, uploads and media alike.

A reader's link is a path, `/read/TOKEN/`, under which the browser asks for everything else. It needs no
cookie, so it can be bookmarked, and opening it leaves an organiser's other tabs as they were.
"""

import hashlib
import hmac
import html
import re
import socket
from collections.abc import Callable
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from string import Template
from urllib.parse import quote, urlencode, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from milcore import access
from milcore.doors import setting
from milcore.ui import accounts

# Set here on every request, whatever the browser sent: `OWNER`, or a reader's token.
ROLE_HEADER = "x-milcore-role"
OWNER = "owner"
READER_PATH = re.compile(r"/read/(?P<token>[^/]*)(?P<rest>/.*)?", re.DOTALL)
# The app's own code and its WebSocket. Not /media, whose files belong to no one session.
OPEN_TO_READERS = re.compile(
    r"/([\w-]*|favicon\.png|manifest\.json|static/.*|clip-frames/.*"
    r"|_stcore/(health|host-config|stream|bidi-components/.*))"
)
HOST = re.compile(r"(?:\[(?P<ipv6>[0-9a-f:.]+)\]|(?P<name>[a-z0-9._-]+))(?::\d{1,5})?", re.IGNORECASE)
_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-forwarded-host")
_OWNER_COOKIE_SECONDS = 30 * 24 * 3600
PAGE = Template((Path(__file__).parent / "assets" / "sign_in.html").read_text(encoding="utf-8"))


class AccessControl:
    def __init__(
        self,
        app: ASGIApp,
        *,
        address: str,
        base_path: str = "",
        on_start: Callable[[str], None] = lambda token: None,
    ) -> None:
        self.app, self.address, self.base_path, self.on_start = app, address, base_path, on_start
        # Collaborators never get the owner's token: it would outlast the sharing, and its limits on folders.
        shared = access.is_shared() or not is_loopback(address)
        self.token = access.access_token() if shared else access.owner_token()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            self.on_start(self.token)
            await self.app(scope, receive, send)
            return
        request = HTTPConnection(scope)
        self._share_if_reached_from_outside(scope)
        answer = self._refuse_foreign(request) or self._admit(request)
        if not isinstance(answer, Response):
            await self.app(answer, receive, _with_policies(send, request, self.base_path))
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            await answer(scope, receive, send)

    def _share_if_reached_from_outside(self, scope: Scope) -> None:
        """Another ASGI server may listen on an address that Streamlit's settings know nothing of."""
        if not access.is_shared() and not is_loopback((scope.get("server") or [""])[0]):
            self.token = access.access_token()
            self.on_start(self.token)

    def _refuse_foreign(self, request: HTTPConnection) -> Response | None:
        unexpected_proxy = any(name in request.headers for name in _PROXY_HEADERS) and not access.is_shared()
        if unexpected_proxy or not _is_own_host(request, self.address):
            return _page(
                403,
                "This address is not the app's own",
                "To reach milcore by another name or through a proxy, give that address in "
                f"{setting('url')}.",
            )
        if not _is_own_origin(request):
            return _page(403, "Refused", "This request came from another site.")
        return None

    def _admit(self, request: HTTPConnection) -> Scope | Response:
        if link := READER_PATH.fullmatch(request.scope["path"].removeprefix(self.base_path)):
            return self._admit_reader(request, link["token"], link["rest"])
        offered = request.query_params.get("token")
        right = _same((offered or "").strip(), self.token)
        if not (right or self._is_known(request)):
            return _ask_for_token(request, wrong=offered is not None)
        if offered is None or request.scope["type"] == "websocket":
            return _as_role(request.scope, OWNER)
        response = _redirect_without_token(request)
        if right:
            response.set_cookie(
                _cookie_name(request),
                _cookie_value(self.token),
                max_age=None if access.is_shared() else _OWNER_COOKIE_SECONDS,
                secure=request.scope["scheme"] == "https",
                httponly=True,
                samesite="lax",
            )
        return response

    def _is_known(self, request: HTTPConnection) -> bool:
        bearer = request.headers.get("authorization", "").partition(" ")[2]
        cookie = request.cookies.get(_cookie_name(request), "")
        if _same(bearer, self.token) or _same(cookie, _cookie_value(self.token)):
            return True
        # When the app is shared, the owner's account may be running a proxy or a blinded reader's browser.
        ends = request.scope.get("client"), request.scope.get("server")
        return not access.is_shared() and accounts.is_own_connection(*ends)

    def _admit_reader(self, request: HTTPConnection, token: str, rest: str | None) -> Scope | Response:
        if access.verify_reader(token) is None:
            return _page(
                403,
                "This reading link does not work",
                "Check that it was copied whole, or ask the study's organiser for a new one.",
            )
        if rest is None:
            return RedirectResponse(f"{self.base_path}/read/{token}/")
        if request.scope.get("method", "GET") not in ("GET", "HEAD") or not OPEN_TO_READERS.fullmatch(rest):
            return _page(
                403, "Not part of your reading", "A reader's link opens only their own reader study."
            )
        path = self.base_path + rest
        return _as_role({**request.scope, "path": path, "raw_path": quote(path).encode()}, token)


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        address = ip_address(host)
        return (getattr(address, "ipv4_mapped", None) or address).is_loopback
    return host.lower() == "localhost"


def _is_own_host(request: HTTPConnection, listening_on: str) -> bool:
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


def _is_own_origin(request: HTTPConnection) -> bool:
    """The match is exact: on any other origin, Streamlit asks a web service for this machine's address."""
    host = request.headers["host"]
    return all(
        origin in (f"http://{host}", f"https://{host}") for origin in request.headers.getlist("origin")
    )


def _as_role(scope: Scope, role: str) -> Scope:
    headers = [pair for pair in scope["headers"] if pair[0] != ROLE_HEADER.encode()]
    return {**scope, "headers": [*headers, (ROLE_HEADER.encode(), role.encode())]}


def _same(offered: str, secret: str) -> bool:
    return hmac.compare_digest(offered.encode(), secret.encode())


def _cookie_name(request: HTTPConnection) -> str:
    """Browsers share cookies between ports, and two apps on one machine have different tokens."""
    return "milcore-" + re.sub(r"\W", "-", request.headers["host"])


def _cookie_value(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def _other_parameters(request: HTTPConnection) -> list[tuple[str, str]]:
    return [(name, value) for name, value in request.query_params.multi_items() if name != "token"]


def _redirect_without_token(request: HTTPConnection) -> Response:
    # One leading slash, or a browser would read the path as another host.
    path, query = "/" + quote(request.scope["path"].lstrip("/")), urlencode(_other_parameters(request))
    return RedirectResponse(f"{path}?{query}" if query else path, status_code=303)


def _ask_for_token(request: HTTPConnection, *, wrong: bool) -> Response:
    kept = "".join(
        f'<input type="hidden" name="{html.escape(name)}" value="{html.escape(value)}">'
        for name, value in _other_parameters(request)
    )
    form = (
        f'<form>{kept}<label for="token">Access token</label>'
        '<input id="token" name="token" type="password" autofocus required>'
        "<button>Open milcore</button></form>"
    )
    problem = "That token is not the right one. " if wrong else ""
    readers = " If you are a reader, use the link you were sent."
    if access.is_shared():
        advice = "The token is printed where the app was started."
        return _page(401, "This app is shared", problem + advice + readers, form)
    advice = (
        "Open the link that was printed where the app was started, or paste the token here. It is kept in "
        f"<code>{access.OWNER_TOKEN_FILE}</code>, in the home folder that <code>milcore doctor</code> names."
    )
    return _page(401, "This app is private", problem + advice + readers, form)


def _page(status: int, title: str, text: str, form: str = "") -> Response:
    headers = {"Cache-Control": "no-store", "X-Frame-Options": "DENY"}
    return HTMLResponse(PAGE.substitute(title=title, text=text, form=form), status, headers)


def _with_policies(send: Send, request: HTTPConnection, base_path: str) -> Send:
    """Have the browser itself refuse to load from, send to or be framed by another host."""
    host = request.headers["host"]
    policies = {
        "Content-Security-Policy": f"default-src 'self' ws://{host} wss://{host} data: blob: 'unsafe-inline' "
        "'unsafe-eval'; form-action 'self'; frame-ancestors 'self'",
        "Cross-Origin-Resource-Policy": "same-origin",
        "Referrer-Policy": "same-origin",
    }
    if request.scope["path"].startswith(f"{base_path}/media/"):
        policies["Cache-Control"] = "private, no-store"  # scans stay out of the browser's disk cache

    async def send_with_policies(message: Message) -> None:
        if message["type"] == "http.response.start":
            MutableHeaders(scope=message).update(policies)
        await send(message)

    return send_with_policies
