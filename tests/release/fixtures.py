"""What a release stored lies under its name. `inputs/` has the scans and the encoder that they all used."""

from pathlib import Path

import pytest

FIXTURES = Path(__file__).parent
RELEASES = ["e6b62d9", "1fd13d1"]
# Another processor rounds differently.
CLOSE = {"abs": 2e-4}


def since(release):
    return pytest.mark.parametrize("release", RELEASES[RELEASES.index(release) :])
