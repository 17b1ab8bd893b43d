"""Access control in front of a stand-in app. Requests are made in memory: no socket is opened."""

import logging
import os
import tempfile
from types import SimpleNamespace
from unittest import mock

import pytest
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.testclient import TestClient
from starlette.websockets import WebSocket, WebSocketDisconnect

from milcore import access
from milcore.access import ReaderPass
from milcore.ui import accounts, visitors
from milcore.ui.access_control import OWNER, ROLE_HEADER, AccessControl

LOCAL = "127.0.0.1:8501"
READER = ReaderPass("pilot", "Reader A")
EVERYTHING = [
    ("GET", "/"),
    ("GET", "/cases"),
    ("GET", "/media/scan.png"),
    ("PUT", "/_stcore/upload_file/session/file"),
    ("GET", "/_stcore/metrics"),
    ("SOCKET", "/_stcore/stream"),
]


async def echo(scope, receive, send):
    roles = [value.decode() for name, value in scope["headers"] if name == ROLE_HEADER.encode()]
    seen = {"path": scope["path"], "roles": roles}
    if scope["type"] == "websocket":
        socket = WebSocket(scope, receive, send)
        await socket.accept()
        await socket.send_json(seen)
    else:
        await JSONResponse(seen)(scope, receive, send)


@pytest.fixture(autouse=True)
def environment():
    with mock.patch.dict(os.environ):
        yield


@pytest.fixture
def guarded(monkeypatch):
    """Wraps an app as `app.py` does, without leaving this process marked as a server."""
    monkeypatch.setattr(visitors, "_serving", mock.Mock())
    monkeypatch.setattr(visitors, "_address", lambda: "127.0.0.1")
    return visitors.middleware()[0].cls


@pytest.fixture
def same_account(monkeypatch):
    monkeypatch.setattr(accounts, "is_own_connection", lambda client, server: True)


def visitor(address="127.0.0.1", *, reached=LOCAL, **options):
    return TestClient(
        AccessControl(echo, address=address, **options), f"http://{reached}", follow_redirects=False
    )


def reach(client, method, path, **headers):
    """What the app saw of the request, or None if it was kept out."""
    if method == "SOCKET":
        try:
            with client.websocket_connect(
                f"ws://{client.base_url.netloc.decode()}{path}", headers=headers
            ) as socket:
                return socket.receive_json()
        except WebSocketDisconnect:
            return None
    response = client.request(method, path, headers=headers)
    return response.json() if response.status_code == 200 else None


@pytest.mark.parametrize(("method", "path"), EVERYTHING)
class TestEveryKindOfRequest:
    def test_loopback_demands_the_owners_token(self, method, path):
        assert reach(visitor(), method, path) is None
        assert reach(visitor(), method, f"{path}?token=", authorization="Bearer ") is None
        seen = reach(visitor(), method, path, authorization=f"Bearer {access.owner_token()}")
        assert seen == {"path": path, "roles": [OWNER]}
        assert access.allowed_roots() is None

    @pytest.mark.usefixtures("same_account")
    def test_the_same_account_needs_no_token_until_the_app_is_shared(self, method, path):
        assert reach(visitor(), method, path, origin=f"http://{LOCAL}") == {"path": path, "roles": [OWNER]}
        assert reach(visitor("0.0.0.0"), method, path, authorization=f"Bearer {access.owner_token()}") is None

    @pytest.mark.usefixtures("same_account")
    def test_foreign_hosts_and_origins_are_refused(self, method, path):
        for host in ("other.test", "localhost.other.test", "127.0.0.1.other.test:8501", "a@localhost", ""):
            assert reach(visitor(), method, path, host=host) is None
        for origin in ("http://other.test", "http://127.0.0.1:9000", "null", f"http://{LOCAL}.other.test"):
            assert reach(visitor(), method, path, origin=origin) is None

    @pytest.mark.parametrize("address", ["0.0.0.0", "::", "", "192.0.2.7"])
    def test_any_other_address_demands_the_token(self, method, path, address):
        client = visitor(address)
        assert reach(client, method, path) is None
        assert reach(client, method, path, authorization="token wrong", **{ROLE_HEADER: OWNER}) is None
        assert reach(client, method, path, authorization=f"token {access.access_token()}")

    def test_the_token_does_not_excuse_a_foreign_host_or_origin(self, method, path):
        client, token = visitor("0.0.0.0"), f"Bearer {access.access_token()}"
        assert reach(client, method, path, authorization=token, host="other.test") is None
        assert reach(client, method, path, authorization=token, origin="http://other.test") is None


@pytest.mark.parametrize("host", ["localhost:8501", "LOCALHOST", "[::1]:8501"])
def test_every_name_of_loopback(host, same_account):
    assert reach(visitor(), "GET", "/", host=host)


def test_a_server_that_listens_wider_than_its_settings_say_is_shared():
    announce = mock.Mock()
    assert visitor(reached="192.0.2.7:8501", on_start=announce).get("/").status_code == 401
    assert access.is_shared()
    announce.assert_called_once()


def test_the_token_becomes_a_cookie_and_leaves_the_address():
    client = visitor("0.0.0.0")
    assert "not the right one" in client.get("/?token=é").text
    response = client.get(f"/cases?case=7&token={access.access_token()}")
    assert (response.status_code, response.headers["location"]) == (303, "/cases?case=7")
    assert "HttpOnly" in response.headers["set-cookie"]
    assert all(reach(client, method, path) for method, path in EVERYTHING)


def test_the_owner_stays_signed_in_across_restarts_until_the_token_is_deleted(home):
    client, restarted = visitor(), visitor()
    refusal = client.get("/").text
    assert access.OWNER_TOKEN_FILE in refusal and access.owner_token() not in refusal
    assert "Max-Age" in client.get(f"/?token={access.owner_token()}").headers["set-cookie"]
    restarted.cookies = client.cookies
    assert all(reach(restarted, method, path) for method, path in EVERYTHING)
    (home / access.OWNER_TOKEN_FILE).unlink()
    renewed = visitor()
    renewed.cookies = client.cookies
    assert renewed.get("/").status_code == 401


def test_an_old_token_leaves_the_address_too_and_earns_no_cookie(same_account):
    response = visitor().get("/cases?token=old")
    assert response.headers["location"] == "/cases" and "set-cookie" not in response.headers


def test_signing_in_never_leads_to_another_host():
    response = visitor("0.0.0.0").get(f"http://{LOCAL}//other.test/?token={access.access_token()}")
    assert response.headers["location"] == "/other.test/"


def test_the_sign_in_form_keeps_a_deep_link_as_text():
    assert 'name="case" value="&quot;&gt;&lt;b&gt;"' in visitor("0.0.0.0").get('/?case="><b>').text


def test_a_proxy_must_be_declared_and_then_needs_the_token(same_account):
    forwarded = {"x-forwarded-for": "192.0.2.9"}
    assert reach(visitor(), "GET", "/", **forwarded) is None
    os.environ[access.URL_VARIABLE] = "https://milcore.test"
    client, public = visitor(), {"host": "milcore.test", "origin": "https://milcore.test", **forwarded}
    assert reach(client, "GET", "/", **public) is None
    assert reach(client, "GET", "/", authorization=f"Bearer {access.access_token()}", **public)


@pytest.mark.parametrize("address", ["127.0.0.1", "0.0.0.0"])
def test_a_readers_link_reaches_the_page_and_the_socket_only_and_always_as_that_reader(address):
    client, token = visitor(address), access.reader_token(READER)
    seen = [
        reach(client, method, f"/read/{token}{path}", **{ROLE_HEADER: OWNER}) for method, path in EVERYTHING
    ]
    assert [each for each in seen if each] == [
        {"path": path, "roles": [token]} for path in ("/", "/cases", "/_stcore/stream")
    ]
    assert reach(client, "SOCKET", f"/read/{token[:-1]}/_stcore/stream") is None
    assert client.get(f"/read/{token}").headers["location"] == f"/read/{token}/"
    assert not client.cookies


def test_a_readers_token_is_not_the_access_token():
    token = access.reader_token(READER)
    assert reach(visitor("0.0.0.0"), "GET", f"/?token={token}", authorization=f"token {token}") is None


def test_under_a_base_path():
    client, link = visitor("0.0.0.0", base_path="/mil"), f"/mil/read/{access.reader_token(READER)}"
    assert reach(client, "GET", f"{link}/static/app.js")["path"] == "/mil/static/app.js"
    assert reach(client, "GET", f"{link}/media/scan.png") is None


def test_scans_are_not_cached_or_lent_to_other_sites(same_account):
    headers = visitor().get("/media/scan.png").headers
    assert "no-store" in headers["cache-control"]
    assert headers["cross-origin-resource-policy"] == "same-origin"


def test_addresses_stay_out_of_the_servers_log(guarded, monkeypatch, caplog):
    log = logging.getLogger("uvicorn.access")
    monkeypatch.setattr(log, "handlers", [caplog.handler])
    monkeypatch.setattr(log, "propagate", False)
    guarded(echo)
    with caplog.at_level(logging.INFO, log.name):
        log.info("GET /?case=007")
        log.error("trouble")
    assert caplog.messages == ["trouble"]


def test_a_large_upload_stays_in_memory(guarded, same_account, monkeypatch):
    async def receive_upload(scope, receive, send):
        async with Request(scope, receive).form() as form:
            await JSONResponse(form["scan"].size)(scope, receive, send)

    monkeypatch.setattr(tempfile, "TemporaryFile", mock.Mock(side_effect=AssertionError("written to disk")))
    client = TestClient(guarded(receive_upload), f"http://{LOCAL}")
    assert client.put("/", files={"scan": bytes(3_000_000)}).json() == 3_000_000


def test_a_session_that_has_lost_its_connection_does_not_pass_for_the_owner(monkeypatch):
    def reader_given(headers):
        context = SimpleNamespace(headers=headers)
        monkeypatch.setattr(
            visitors, "st", SimpleNamespace(context=context, stop=mock.Mock(side_effect=SystemExit))
        )
        return visitors.current_reader()

    monkeypatch.setattr(visitors._serving, "is_set", lambda: True)
    assert reader_given({ROLE_HEADER: OWNER}) is None
    assert reader_given({ROLE_HEADER: access.reader_token(READER)}) == READER
    with pytest.raises(SystemExit):
        reader_given({})
