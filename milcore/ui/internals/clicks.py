"""Keeping Streamlit from losing what a user has just done. It would, in five ways:

- Each input stops the run that carries the one before, even in the middle of its callback, or before the
  script has reached the button that was pressed. `InputsInTurn` makes the later input wait.
- The later input still carries the address from before the earlier one, and would undo a step to the next
  case. `InputsInTurn` gives it the new address.
- A download holds what its button was drawn with, before the field in focus was committed. `InputsInTurn`
  waits for the button to be drawn again, and asks for that file. This needs `data` to be a callable.
- Pressing a button takes the focus from a text box, which starts a redraw. If that moves the button before it
  is released, there is no click. The script in clicks.js sends nothing while the pointer is down.
- A restarted server knows no callbacks until it has drawn the page once, so `keep_clicks` has it do that.

`runner.fastReruns = false` makes none of this needless: a run is then interrupted at the same points.

Streamlit also adds up to four steps to the browser's history for one change of page, which defeats Back. The
script in history.js keeps to one for each click or key.
"""

import asyncio
import math
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlencode

import streamlit as st
from starlette.middleware import Middleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ClientState_pb2 import ClientState
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

# Streamlit never answers an input for a fragment that has gone.
LONGEST_WAIT_SECONDS = 5
_TRANSIT_SECONDS = 0.5
"""An input that arrives this soon after a new address was sent may have crossed it on the way."""
_SCRIPT = "".join(Path(__file__).with_name(name).read_text("utf-8") for name in ("clicks.js", "history.js"))


def middleware() -> list[Middleware]:
    return [Middleware(InputsInTurn)]


def keep_clicks() -> None:
    """Call once on every page, before anything that varies."""
    with st.container(key="keep-clicks"):
        st.html(f"<script>{_SCRIPT}</script>", unsafe_allow_javascript=True)
        # A browser that reconnects asks for a run only if the page has a timer.
        st.fragment(_nothing, run_every=24 * 3600)()


def complete_address(parameters: Mapping[str, str | Sequence[str]]) -> None:
    """Write into the address without the step in the browser's history that Streamlit would add."""
    st.html(
        f"""<script>{{
        const address = new URL(location);
        const wanted = new URLSearchParams("{urlencode(parameters, doseq=True)}");
        for (const key of wanted.keys()) address.searchParams.delete(key);
        for (const [key, value] of wanted) address.searchParams.append(key, value);
        history.replaceState(history.state, "", address);
        }}</script>""",
        unsafe_allow_javascript=True,
    )


def _nothing() -> None:
    pass


class InputsInTurn:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "websocket":
            await self.app(scope, receive, send)
            return
        connection = _Connection()

        async def receive_in_turn() -> Message:
            message = await receive()
            request = BackMsg.FromString(message.get("bytes") or b"")
            download = request.backend_operation_request.deferred_file
            if request.HasField("rerun_script") and not request.rerun_script.is_auto_rerun:
                await connection.admit(request.rerun_script)
            elif download.file_id:
                download.file_id = await connection.current_file(download.file_id)
            else:
                return message
            return {**message, "bytes": request.SerializeToString()}

        async def send_and_watch(message: Message) -> None:
            if message.get("bytes"):
                connection.watch(message["bytes"])
            await send(message)

        await self.app(scope, receive_in_turn, send_and_watch)


class _Connection:
    """How far one browser's latest input has got."""

    def __init__(self) -> None:
        self._begun, self._handled, self._redrawn = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._begun.set()
        self._handled.set()
        self._is_running = False
        self._browsers_place = ("", "")
        self._new_address, self._new_address_sent = "", -math.inf
        self._pressed: set[bytes] = set()
        self._buttons: dict[str, str] = {}
        """Each download's button, by the id of its file, which is new in every run."""
        self._files: dict[str, str] = {}
        """By button, the files drawn since the latest input."""

    async def admit(self, request: ClientState) -> None:
        """Wait until the input before is handled: its run has begun to draw, which is after the callbacks,
        and has drawn any button that was pressed. The rest of a slow page is not waited for."""
        arrived, place = time.monotonic(), (request.page_script_hash, request.query_string)
        await _wait_briefly(self._handled)
        has_crossed = self._new_address_sent > arrived - _TRANSIT_SECONDS
        if has_crossed and place == self._browsers_place and not request.is_history_navigation:
            request.query_string = self._new_address
        self._browsers_place = place
        self._pressed = {state.id.encode() for state in request.widget_states.widgets if state.trigger_value}
        self._begun.clear()
        self._handled.clear()
        self._files.clear()

    async def current_file(self, file_id: str) -> str:
        """Return the id of the file that the same button holds after the latest input."""
        button = self._buttons.get(file_id, "")
        await _wait_briefly(self._begun)
        while self._is_running and button not in self._files:
            self._redrawn.clear()
            await self._redrawn.wait()
        return self._files.get(button, file_id)

    def watch(self, sent: bytes) -> None:
        message = ForwardMsg.FromString(sent)
        kind, button = message.WhichOneof("type"), message.delta.new_element.download_button
        if button.deferred_file_id:
            self._buttons[button.deferred_file_id] = button.id
        if kind == "new_session":  # Streamlit's name for the start of every run.
            self._is_running = True
            self._begun.set()
        elif kind == "page_info_changed":
            self._new_address, self._new_address_sent = (
                message.page_info_changed.query_string,
                time.monotonic(),
            )
        elif kind == "script_finished":
            self._is_running = message.script_finished == ForwardMsg.FINISHED_EARLY_FOR_RERUN
        if self._begun.is_set() and kind in ("delta", "script_finished"):
            if button.deferred_file_id:
                self._files[button.id] = button.deferred_file_id
            self._pressed = {pressed for pressed in self._pressed if pressed not in sent}
            if kind == "script_finished" or not self._pressed:
                self._handled.set()
        self._redrawn.set()


async def _wait_briefly(event: asyncio.Event) -> None:
    with suppress(TimeoutError):
        await asyncio.wait_for(event.wait(), LONGEST_WAIT_SECONDS)
