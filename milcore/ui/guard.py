"""What stands between the network and the app."""

from starlette.middleware import Middleware


def middleware() -> list[Middleware]:
    return []
