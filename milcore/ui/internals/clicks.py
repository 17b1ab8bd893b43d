"""Keeping Streamlit from losing what a user has just done. It would, in three ways:

- Each input stops the run that carries the one before, even in the middle of its callback, or before the
  script has reached the button that was pressed. `InputsInTurn` makes the later input wait.
- Pressing a button takes the focus from a text box, which starts a redraw. If that moves the button before it
  is released, there is no click. The script in clicks.js sends nothing while the pointer is down.
- A restarted server knows no callbacks until it has drawn the page once, so `keep_clicks` has it do that.

It also adds up to four steps to the browser's history for one change of page, which defeats Back. The script
in history.js keeps to one for each click or key.
"""

import asyncio
from contextlib import suppress
from pathlib import Path

import streamlit as st
from starlette.middleware import Middleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ClientState_pb2 import ClientState
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

# Streamlit never answers an input for a fragment that has gone.
LONGEST_WAIT_SECONDS = 5
_SCRIPT = "".join(Path(__file__).with_name(name).read_text("utf-8") for name in ("clicks.js", "history.js"))


def middleware() -> list[Middleware]:
    return [Middleware(InputsInTurn)]


def keep_clicks() -> None:
    """Call once on every page, before anything that varies."""
    st.html("<style>:has(> .st-key-keep-clicks) { display: none; }</style>")
    with st.container(key="keep-clicks"):
        st.html(f"<script>{_SCRIPT}</script>", unsafe_allow_javascript=True)
        # A browser that reconnects asks for a run only if the page has a timer.
        st.fragment(_nothing, run_every=24 * 3600)()


def _nothing() -> None:
    pass


class InputsInTurn:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "websocket":
            await self.app(scope, receive, send)
            return
        latest: _Input | None = None

        async def receive_in_turn() -> Message:
            nonlocal latest
            message = await receive()
            request = BackMsg.FromString(message.get("bytes") or b"")
            if request.HasField("rerun_script") and not request.rerun_script.is_auto_rerun:
                if latest:
                    with suppress(TimeoutError):
                        await asyncio.wait_for(latest.handled.wait(), LONGEST_WAIT_SECONDS)
                latest = _Input(request.rerun_script)
            return message

        async def send_and_watch(message: Message) -> None:
            if latest and not latest.handled.is_set() and message.get("bytes"):
                latest.watch(message["bytes"])
            await send(message)

        await self.app(scope, receive_in_turn, send_and_watch)


class _Input:
    """Handled once its run has begun to draw, which is after the callbacks, and has drawn any button that
    was pressed. The rest of a slow page is not waited for."""

    def __init__(self, request: ClientState) -> None:
        self.handled = asyncio.Event()
        self._pressed = {state.id.encode() for state in request.widget_states.widgets if state.trigger_value}
        self._has_begun = False

    def watch(self, sent: bytes) -> None:
        kind = ForwardMsg.FromString(sent).WhichOneof("type")
        if kind == "new_session":  # Streamlit's name for the start of every run.
            self._has_begun = True
        elif self._has_begun and kind in ("delta", "script_finished"):
            self._pressed = {button for button in self._pressed if button not in sent}
            if kind == "script_finished" or not self._pressed:
                self.handled.set()
