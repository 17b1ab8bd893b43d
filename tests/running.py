"""The command line, run in this process."""

import json
import sys
from unittest.mock import patch

from milcore.cli import main


def milcore_command(capsys, *arguments, settings=None):
    """The exit code, standard output and standard error."""
    pairs = [part for key, value in (settings or {}).items() for part in ("--set", f"{key}={value}")]
    capsys.readouterr()
    with patch.object(sys, "argv", ["milcore", *map(str, arguments), *pairs]):
        try:
            main()
        except SystemExit as stop:
            return (stop.code, *capsys.readouterr())
    raise AssertionError("the command did not exit")


def milcore_json(capsys, *arguments):
    code, out, err = milcore_command(capsys, *arguments, "--json")
    assert code == 0, err
    return json.loads(out)
