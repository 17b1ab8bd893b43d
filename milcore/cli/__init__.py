"""The `milcore` command. Its subcommands import what they need only when they run, so help comes quickly."""

import atexit
import gc
import os
import sys
from typing import Annotated

import typer

from milcore import doors
from milcore.cli import cohorts, evaluate, inspect, installation, predict, register, studies
from milcore.cli.console import err, tolerate_code_pages
from milcore.errors import MilcoreError
from milcore.version import __version__

# Locals stay out of tracebacks: they may hold patient data.
commands = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)

for command in (
    *(installation.app, installation.doctor),
    *(inspect.inspect, cohorts.check, cohorts.simulate),
    *(studies.train, studies.train_again, studies.sweep, studies.recipe),
    *(predict.predict, evaluate.evaluate, evaluate.thresholds, evaluate.report),
    *(studies.export, studies.outlines, studies.import_),
):
    commands.command(command.__name__.removesuffix("_").replace("_", "-"))(command)
commands.add_typer(register.commands, name="register")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"milcore {__version__}")
        raise typer.Exit


@commands.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
    device: Annotated[
        str | None, typer.Option(help="auto, cpu, cuda, cuda:N or mps. Also MILCORE_DEVICE.")
    ] = None,
) -> None:
    """Train, review and calibrate multiple-instance models of medical images. For research use only."""
    if device:
        os.environ["MILCORE_DEVICE"] = device


def main() -> None:
    doors.enter("cli")
    gc.set_threshold(50_000)  # Each collection walks every module and every cell, and frees next to nothing.
    atexit.register(gc.freeze)  # Those at exit would take two seconds, once torch is loaded.
    tolerate_code_pages()
    try:
        commands(prog_name="milcore")
    except MilcoreError as error:
        err.print(f"Error: {error}")
        sys.exit(1)
