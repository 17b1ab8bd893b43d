"""Ending a browser session when its tab is closed, but not when its computer falls asleep.

Streamlit cannot tell the two apart. It keeps every disconnected session, uploads and all, for
`server.disconnectedSessionTTL`, and frees it only when it next looks one up.
"""

import asyncio

import streamlit as st
from starlette.status import WS_1001_GOING_AWAY
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from streamlit.runtime import get_instance

from milcore.ui.internals.uploads import return_memory

CLOSED_TAB_SECONDS = 20
"""A browser also says that it is going away when a link leaves the page, and Back may return to it."""
COLLECTION_SECONDS = 120
"""No one is served during a collection of garbage, so sessions that end within this time share one."""


class SessionCloser:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        self._timers: dict[str, asyncio.TimerHandle] = {}
        self._is_collection_due = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "websocket":
            return await self.app(scope, receive, send)
        session, tab_closed = "", False

        async def sending(message: Message) -> None:
            nonlocal session
            if not session and message.get("bytes"):
                session = ForwardMsg.FromString(message["bytes"]).new_session.initialize.session_id
                self._cancel(session)
            await send(message)

        async def receiving() -> Message:
            nonlocal tab_closed
            message = await receive()
            tab_closed = message.get("code") == WS_1001_GOING_AWAY
            return message

        try:
            await self.app(scope, receiving, sending)
        finally:
            if session:
                self._cancel(session)
                seconds = CLOSED_TAB_SECONDS if tab_closed else st.get_option("server.disconnectedSessionTTL")
                self._timers[session] = asyncio.get_running_loop().call_later(seconds, self._close, session)

    def _cancel(self, session: str) -> None:
        if timer := self._timers.pop(session, None):
            timer.cancel()

    def _close(self, session: str) -> None:
        del self._timers[session]
        runtime = get_instance()
        if not runtime.is_active_session(session):
            runtime.close_session(session)
            if not self._is_collection_due:
                self._is_collection_due = True
                asyncio.get_running_loop().call_later(COLLECTION_SECONDS, self._collect)

    def _collect(self) -> None:
        self._is_collection_due = False
        asyncio.get_running_loop().run_in_executor(None, return_memory)
