"""People who step through cases without a browser, so that only the server's time is counted."""

import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlencode

import numpy as np
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.sync.client import ClientConnection, connect

from benchmarks.speed.measuring import PATIENCE
from milcore.access import OWNER_TOKEN_FILE

LOOK = 1.5
"""The mean seconds that a person spends on a case."""


class User:
    """Says to the server what Streamlit's page would."""

    def __init__(self, socket: ClientConnection, case: str) -> None:
        self.socket, self.address, self.button = socket, urlencode({"case": case}), ""
        self.cached: list[str] = []

    def step(self) -> tuple[float, float]:
        """Press *Next case*, or first open the page. Return the seconds to its viewer and to its end."""
        request = BackMsg()
        request.rerun_script.query_string = self.address
        request.rerun_script.cached_message_hashes.extend(self.cached)
        if self.button:
            request.rerun_script.widget_states.widgets.add(id=self.button, trigger_value=True)
        start, self.cached = time.perf_counter(), []
        self.socket.send(request.SerializeToString())
        while not (message := ForwardMsg.FromString(self.socket.recv(PATIENCE))).HasField("script_finished"):
            element = message.delta.new_element
            assert not element.HasField("exception"), element.exception.message
            if message.metadata.cacheable or message.ref_hash:
                self.cached.append(message.ref_hash or message.hash)
            if message.HasField("page_info_changed"):
                self.address = message.page_info_changed.query_string
            elif element.button.id.endswith("case-next"):
                self.button = element.button.id
            elif element.bidi_component.id.endswith("case-viewer"):
                viewer = time.perf_counter() - start
        return viewer, time.perf_counter() - start


def step_together(url: str, home: Path, cases: list[str], steps: int) -> np.ndarray:
    """Start a person at each of `cases`, and return the times of all their steps, a row for each."""
    token = (home / OWNER_TOKEN_FILE).read_text().strip()

    def browse(person: int) -> list[tuple[float, float]]:
        stream = f"{url.replace('http', 'ws')}/_stcore/stream?token={token}"
        with connect(stream, origin=url, proxy=None, compression=None, max_size=None) as socket:
            user, times = User(socket, cases[person]), []
            user.step()
            for look in np.random.default_rng(person).uniform(0.5, 1.5, steps):
                time.sleep(look * LOOK)
                times.append(user.step())
            return times

    with ThreadPoolExecutor(len(cases)) as people:
        return np.concatenate(list(people.map(browse, range(len(cases)))))
