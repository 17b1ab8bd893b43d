import asyncio
import tomllib
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import MagicMock

import pytest
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

from milcore.locations import bundle
from milcore.ui.internals import sessions


@pytest.mark.parametrize(("codes", "closed"), [([1001], True), ([1006], False), ([1001, 1006], False)])
def test_a_closed_tab_ends_its_session_and_a_lost_connection_does_not(monkeypatch, codes, closed):
    runtime = MagicMock(**{"is_active_session.return_value": False})
    monkeypatch.setattr(sessions, "get_instance", lambda: runtime)
    monkeypatch.setattr(sessions, "return_memory", runtime.return_memory)
    monkeypatch.setattr(sessions, "CLOSED_TAB_SECONDS", 0)
    monkeypatch.setattr(sessions, "COLLECTION_SECONDS", 0)
    greeting = ForwardMsg(new_session={"initialize": {"session_id": "one"}}).SerializeToString()

    async def streamlit(scope, receive, send):
        await send({"type": "websocket.accept"})
        await send({"type": "websocket.send", "bytes": greeting})
        await receive()

    async def send(message):
        pass

    async def visits():
        closer, endings = sessions.SessionCloser(streamlit), asyncio.Queue()
        for code in codes:
            endings.put_nowait({"type": "websocket.disconnect", "code": code})
            await closer({"type": "websocket"}, endings.get, send)
        for _ in range(3):  # A turn of the loop for each timer, however busy the machine is.
            await asyncio.sleep(0.01)

    # Playwright may hold this thread's event loop.
    with ThreadPoolExecutor(1) as pool:
        pool.submit(asyncio.run, visits()).result()
    assert runtime.close_session.call_args_list == ([(("one",),)] if closed else [])
    assert runtime.return_memory.call_count == closed


def test_a_session_outlasts_a_night():
    settings = tomllib.loads((bundle() / ".streamlit/config.toml").read_text())
    assert settings["server"]["disconnectedSessionTTL"] > 16 * 3600
