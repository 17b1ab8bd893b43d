"""Telling the account that runs the app from the computer's other accounts."""

import os
import platform
import socket
import stat
import struct
import sys
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

# Linux's interface for asking about one socket, as `ss` does: see sock_diag(7).
_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _REQUEST = 4, 20, 1
_ANY = 0xFFFFFFFF
_REPLY = struct.Struct("=4xH10x xB62xI")  # The message's type, the socket's state and its owner.
_ESTABLISHED = 1  # A socket that is closing may be reported as root's, whoever opened it.
_UNKNOWN_ACCOUNT = 65534

Endpoint = tuple[str, int]


def is_own_connection(client: Endpoint | None, server: Endpoint | None) -> bool:
    """Tell whether the system shows that this account opened the client's end of a connection."""
    # Under WSL, one relay makes the connections of every Windows account.
    if sys.platform == "linux" and client and server and "microsoft" not in platform.release().lower():
        with suppress(OSError, ValueError, struct.error):
            with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel:
                kernel.settimeout(1)
                kernel.send(_question(client, server))
                kind, state, owner = _REPLY.unpack_from(kernel.recv(4096))
            is_open = (kind, state) == (_SOCK_DIAG_BY_FAMILY, _ESTABLISHED)
            return is_open and owner == os.getuid() and owner != _UNKNOWN_ACCOUNT
    return False


def can_identify_visitors() -> bool:
    """Try `is_own_connection` on a connection to ourselves."""
    with (
        suppress(OSError),
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.create_connection(server.getsockname()) as client,
    ):
        return is_own_connection(client.getsockname(), server.getsockname())
    return False


def others_can_read_output() -> bool:
    """Tell whether standard output goes to the system's log, or to a file that other accounts can open."""
    try:
        mode = os.fstat(sys.stdout.fileno()).st_mode
        if sys.platform == "win32" or not stat.S_ISREG(mode):
            return stat.S_ISSOCK(mode) or stat.S_ISREG(mode)
        folders = Path(f"/dev/fd/{sys.stdout.fileno()}").resolve().parents
        return bool(mode & 0o044) and all(folder.stat().st_mode & 0o011 for folder in folders)
    except (OSError, ValueError):
        return True


def _question(client: Endpoint, server: Endpoint) -> bytes:
    source, target = ip_address(client[0]), ip_address(server[0])
    family = socket.AF_INET if source.version == 4 else socket.AF_INET6
    body = (
        struct.pack("=BBxxI", family, socket.IPPROTO_TCP, _ANY)
        + struct.pack("!HH16s16s", client[1], server[1], source.packed, target.packed)
        + struct.pack("=III", 0, _ANY, _ANY)  # On any interface, and with no cookie.
    )
    return struct.pack("=IHHII", 16 + len(body), _SOCK_DIAG_BY_FAMILY, _REQUEST, 0, 0) + body
