"""Prints the benchmarks' rows as one Markdown table. Name some groups to run only those."""

import argparse
import os
import platform
import subprocess
import sys
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.speed.measuring import say

GROUPS = (
    "waits",
    "statistics",
    "heads",
    "encoding",
    "fine_tuning",
    "scale",
    "outlines",
    "browsing",
    "register",
    "crowd",
)
LONGEST_GROUP = 3600


def run_here(group: str) -> None:
    with TemporaryDirectory(prefix="milcore-bench-") as scratch:
        os.environ["MILCORE_HOME"] = str(Path(scratch) / "home")
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed milcore is compiled.
        for row in import_module(f"benchmarks.speed.{group}").rows(Path(scratch)):
            print(row, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=", ".join(GROUPS))
    parser.add_argument("--rows-only", action="store_true", help="one group, with no heading")
    options = parser.parse_args()
    if unknown := set(options.groups) - set(GROUPS):
        parser.error(f"there is no group {unknown.pop()}: choose from {', '.join(GROUPS)}")
    if options.rows_only:
        run_here(*options.groups)
        return
    libraries = ", ".join(f"{name} {version(name)}" for name in ("torch", "numpy", "streamlit"))
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}, {libraries}\n")
    print("| Work | milcore | Baseline | Ratio | Target | Holds |\n|---|---|---|---|---|---|", flush=True)
    # A process for each, so that no group inherits another's caches, imports or threads.
    for group in options.groups or GROUPS:
        say(f"Group {group}")
        command = [sys.executable, "-m", "benchmarks.speed", "--rows-only", group]
        subprocess.run(command, check=True, timeout=LONGEST_GROUP)


if __name__ == "__main__":
    main()
