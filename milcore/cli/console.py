"""What every command shares: its options, and where its output goes."""

import json
from typing import Annotated

import typer
from rich.console import Console

# Users' text is never read as Rich markup. Progress and notices go to stderr, so that stdout can be piped.
out = Console(markup=False, highlight=False)
err = Console(markup=False, highlight=False, stderr=True)

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2, allow_nan=False))
