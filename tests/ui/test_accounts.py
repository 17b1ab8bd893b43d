"""Knowing the owner by a loopback socket, and keeping the token from other accounts."""

import os
import socket
import stat
import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path
from unittest import mock

import pytest

from milcore import access
from milcore.ui import accounts, visitors

TOKEN = "a-token-for-the-tests"


@pytest.mark.skipif(not accounts.can_identify_visitors(), reason="needs Linux")
@pytest.mark.parametrize(
    ("listening", "reached"),
    [("127.0.0.1", "127.0.0.1"), ("127.0.0.1", "::ffff:127.0.0.1"), ("::1", "::1")],
)
def test_a_connection_is_ours_only_if_this_account_holds_it_open(listening, reached, monkeypatch):
    try:
        family = socket.AF_INET6 if ":" in listening else socket.AF_INET
        server = socket.create_server((listening, 0), family=family)
        client = socket.create_connection((reached, server.getsockname()[1]))
    except OSError:
        pytest.skip("needs IPv6")
    with server, client, server.accept()[0] as accepted:
        ends = accepted.getpeername()[:2], accepted.getsockname()[:2]
        assert accounts.is_own_connection(*ends)
        assert not accounts.is_own_connection(("127.0.0.2", ends[0][1]), ends[1])
        with monkeypatch.context() as patch:
            patch.setattr(os, "getuid", mock.Mock(return_value=os.getuid() + 1))
            assert not accounts.is_own_connection(*ends)
        client.close()
        assert not accounts.is_own_connection(*ends)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX modes")
@pytest.mark.parametrize(("mode", "shared"), [(0o600, False), (0o644, False), (0o600, True), (0o644, True)])
def test_the_token_is_printed_only_where_others_cannot_read_it(mode, shared, home, monkeypatch):
    monkeypatch.setattr(visitors.webbrowser, "open", mock.Mock())
    monkeypatch.setenv(access.TOKEN_VARIABLE, TOKEN if shared else "")
    token = access.access_token() if shared else access.owner_token()
    with tempfile.NamedTemporaryFile("w+", dir="/tmp") as log, redirect_stdout(log):
        Path(log.name).chmod(mode)
        visitors._announce(token)
        printed = Path(log.name).read_text()
    assert (token in printed) == (mode == 0o600)
    if token not in printed:
        file = home / (access.SHARED_TOKEN_FILE if shared else access.OWNER_TOKEN_FILE)
        assert str(file) in printed and file.read_text().strip() == token
        assert stat.S_IMODE(file.stat().st_mode) == 0o600


@pytest.mark.parametrize("identified", [True, False])
def test_the_browsers_command_line_holds_no_token(identified, home, monkeypatch):
    monkeypatch.setattr(accounts, "can_identify_visitors", lambda: identified)
    url, page = "http://127.0.0.1:8501", home / visitors.LAUNCH_PAGE
    assert visitors._launch_address(url, f"{url}/?token={TOKEN}") == (url if identified else page.as_uri())
    assert identified or (TOKEN in page.read_text() and stat.S_IMODE(page.stat().st_mode) == 0o600)
