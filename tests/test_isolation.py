import os
import time

import pytest

from milcore import isolation
from milcore.errors import MilcoreError
from milcore.isolation import ReaderError, isolated


def reader(fault=None):
    os.write(1, b"A library's chatter.")
    match fault:
        case "crash":
            os.abort()
        case "hang":
            time.sleep(600)
        case "hoard":
            hoard = b"x" * 300 * 2**20
            time.sleep(600)
            return len(hoard)
        case Exception():
            raise fault
    return os.getpid()


@pytest.mark.slow
def test_a_worker_is_kept_through_errors_and_replaced_after_a_crash():
    worker = isolated(reader)
    with pytest.raises(MilcoreError, match="too large"):
        isolated(reader, MilcoreError("too large"))
    with pytest.raises(ReaderError, match="bad record"):
        isolated(reader, ValueError("bad record"))
    assert isolated(reader) == worker != os.getpid()
    with pytest.raises(ReaderError, match="crashed"):
        isolated(reader, "crash")
    assert isolated(reader) != worker


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "limits"),
    [("hang", {"MAX_SECONDS": 0.02}), ("hoard", {"BASE_MEMORY": 100 * 2**20, "MAX_SECONDS": 600})],
)
def test_a_reader_is_ended_at_its_limit(fault, limits, monkeypatch):
    isolated(reader)
    for name, limit in limits.items():
        monkeypatch.setattr(isolation, name, limit)
    with pytest.raises(ReaderError, match="limit"):
        isolated(reader, fault)
