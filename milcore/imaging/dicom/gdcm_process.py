"""GDCM in a process of its own. On some damaged frames it aborts, which would take the whole app with it.

This file is also that process's script. A request is a line of JSON and then the compressed frame; the
answer is a line of JSON and then the values. Both go through pipes, so nothing touches the disk.
"""

import atexit
import faulthandler
import json
import os
import subprocess
import sys
import threading
from contextlib import suppress
from typing import IO, Any

import numpy as np

PATIENCE = 60  # seconds for one frame

_lock = threading.Lock()
_workers: dict[int, subprocess.Popen[bytes]] = {}  # by owner, as a forked child must not share its parent's


def decode(frame: bytes, syntax: str, options: dict[str, Any]) -> np.ndarray:
    """One frame's stored values. The worker is kept for the next frame, and replaced if it has died."""
    with _lock:
        worker = _worker()
        assert worker.stdin and worker.stdout
        try:
            _send(worker.stdin, {"syntax": syntax, "options": options}, frame)
            answer, values = _receive(worker.stdout)
        except BaseException:
            _stop()
            raise
    if not values:
        raise ValueError("GDCM could not decode the frame")
    return np.frombuffer(values, answer["dtype"]).reshape(answer["shape"]).copy()


def _worker() -> subprocess.Popen[bytes]:
    owner = os.getpid()
    if owner not in _workers or _workers[owner].poll() is not None:
        _workers[owner] = subprocess.Popen(
            [sys.executable, "-P", __file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
    return _workers[owner]


@atexit.register
def _stop() -> None:
    if worker := _workers.pop(os.getpid(), None):
        with suppress(OSError), worker:
            worker.kill()


def _send(pipe: IO[bytes], facts: dict[str, Any], body: bytes) -> None:
    pipe.write(json.dumps({**facts, "length": len(body)}).encode() + b"\n" + body)
    pipe.flush()


def _receive(pipe: IO[bytes]) -> tuple[dict[str, Any], bytes]:
    facts = json.loads(pipe.readline())
    return facts, pipe.read(facts["length"])


def _serve() -> None:
    # Whatever the C libraries print must not land among the answers.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    sys.modules["dl"] = None  # type: ignore[assignment]  # see this package's __init__
    from pydicom.encaps import encapsulate
    from pydicom.pixels import get_decoder

    while True:
        request, frame = _receive(sys.stdin.buffer)
        faulthandler.dump_traceback_later(PATIENCE, exit=True)
        try:
            decoder = get_decoder(request["syntax"])
            values, _ = decoder.as_array(encapsulate([frame]), decoding_plugin="gdcm", **request["options"])
        except Exception:
            values = np.empty(0)
        faulthandler.cancel_dump_traceback_later()
        _send(answers, {"dtype": values.dtype.str, "shape": values.shape}, values.tobytes())


if __name__ == "__main__":
    _serve()
