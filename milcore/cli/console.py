"""What every command shares: its options, and where its output goes."""

import codecs
import io
import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, TypeVar

import typer
from rich import box
from rich import progress as bars
from rich.console import Console
from rich.table import Table

from milcore.errors import MilcoreError
from milcore.home.upkeep import tidy_home
from milcore.locations import HOME_VARIABLE
from milcore.progress import OnProgress, Progress

T = TypeVar("T")

# Users' text is never read as Rich markup. Progress and notices go to stderr, so that stdout can be piped.
out = Console(markup=False, highlight=False, soft_wrap=True)
err = Console(markup=False, highlight=False, soft_wrap=True, stderr=True)

# Escaped, a minus sign runs into its number: \u22120.265.
_PLAIN_SIGNS = str.maketrans({"−": "-", "–": "-", "≤": "<=", "≥": ">=", "×": "x"})


def tolerate_code_pages() -> None:
    """Write in ASCII the signs and letters that Windows lacks in the code page of redirected output."""
    codecs.register_error("milcore", _in_ascii)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="milcore")


def _in_ascii(error: UnicodeError) -> tuple[str, int]:
    if not isinstance(error, UnicodeEncodeError):
        raise error
    lacking = error.object[error.start : error.end].translate(_PLAIN_SIGNS)
    return lacking.encode("ascii", "backslashreplace").decode(), error.end


def _use_home(folder: Path | None) -> Path | None:
    if folder is not None:
        os.environ[HOME_VARIABLE] = str(folder.resolve())
    tidy_home()
    return folder


StudyName = Annotated[str, typer.Argument(help="A study's folder or name, such as breast-ultrasound.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
Recalibration = Annotated[
    str | None, typer.Option(metavar="CENTRE", help="A saved one's centre, 'all', or 'none' for raw risks.")
]
Home = Annotated[
    Path | None,
    typer.Option("--home", callback=_use_home, help="The folder for your studies, caches and reviews."),
]


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2, allow_nan=False))


def table(headers: Iterable[str], rows: Iterable[Iterable[str]]) -> Table:
    drawn = Table(*headers, box=box.SIMPLE_HEAD)
    for row in rows:
        drawn.add_row(*row)
    return drawn


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        err.print(f"Warning: {warning}")


def print_note(note: str) -> None:
    err.print(f"Note: {note}")


def parse_settings(pairs: list[str] | None, flag: str = "--set") -> dict[str, str]:
    from milcore.tables.names import split_option

    settings = {}
    for pair in pairs or []:
        key, value = split_option(pair)
        if value is None:
            raise MilcoreError(f"'{flag} {pair}' has no value. Write it as KEY=VALUE, such as {flag} seed=1.")
        settings[key] = value
    return settings


def follow(work: Callable[..., T], *arguments: object, **options: object) -> T:
    """Call a function of the API, and show its progress and its notes."""
    with progress_bars() as show:
        return work(*arguments, **options, on_progress=show, on_note=print_note)


@contextmanager
def progress_bars() -> Iterator[OnProgress]:
    """Show a bar for each stage. Where stderr is a file, print a line at every tenth of the way instead."""
    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeRemainingColumn(elapsed_when_finished=True),
    )
    tasks: dict[str, bars.TaskID] = {}
    logged: set[tuple[str, int]] = set()
    with bars.Progress(*columns, console=err, disable=not err.is_terminal) as display:

        def show(progress: Progress) -> None:
            if progress.stage not in tasks:
                tasks[progress.stage] = display.add_task(progress.stage)
            display.update(tasks[progress.stage], completed=progress.done, total=progress.total)
            step = (progress.stage, 10 * progress.done // max(progress.total, 1))
            if not err.is_terminal and step not in logged:
                logged.add(step)
                err.print(f"{progress.stage}: {progress.done}/{progress.total}")

        yield show
