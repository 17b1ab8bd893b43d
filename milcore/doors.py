"""What each door calls a setting: the command line a flag, the app a field and the Python API an argument.

A message names a setting with `setting`, and so reads right wherever it is then quoted or stored.
"""

import shlex
from typing import Literal

Door = Literal["cli", "app", "python"]

current: Door = "python"
"""The door that this process serves."""

# The app's field for each choice in reading a table.
CHOICES = {
    "any_positive": "The outcome is given for",
    "bag": "Eye, side or visit",
    "classes": "Classes",
    "dictionary": "Data dictionary",
    "encoding": "Encoding",
    "image": "Image or folder",
    "label": "Outcome",
    "leave_out": "Leave out these patients",
    "negative": "Negative outcome",
    "negative_name": "Call the negative outcome",
    "patient": "Patient",
    "pattern": "Pattern of the file names",
    "positive": "Positive outcome",
    "positive_name": "Call the positive outcome",
    "probability": "Predicted risk",
    "sheet": "Sheet",
    "side": "Side of the image",
}
# The recipe's keys that have a field of their own. The others are typed.
RECIPE_KEYS = {
    "covariates": "Clinical variables",
    "encoder": "Encoders",
    "folds": "Folds",
    "order": "Correct how a column is read",
}
# These follow no rule: the command line's words, the app's and Python's.
OTHERS = {
    "device": ("`--device` or `MILCORE_DEVICE`", "`MILCORE_DEVICE`", "`MILCORE_DEVICE`"),
    "grid": ("`--grid seed=0,1,2`", "the field “Encoders”", "`grid={'seed': [0, 1, 2]}`"),
    "join_on": ("`--join-on COLUMN`", "the field “Join by”", "`Join(table, on='COLUMN')`"),
    "more_images": (
        "one `--image` for each column",
        "the field “Further columns of files”",
        "`choices={'more_images': ['COLUMN']}`",
    ),
    "out": ("`--out`", "the field “Name of the study”", "`out`"),
    "masks": ("`--region-column COLUMN`", "the field “Outlines”", "`choices={'region': 'COLUMN'}`"),
    "region": ("`--region-column ''`", "the field “Outlines”", "`choices={'region': ''}`"),
    "root": ("`--root`", "`MILCORE_ROOTS`", "`MILCORE_ROOTS`"),
    "save": (
        "`milcore check --save FILE`",
        "the button “Download clean table”",
        "`milcore check --save FILE`",
    ),
    "url": ("`--url`", "`MILCORE_URL`", "`MILCORE_URL`"),
    "view": ("`--view CLASS`", "the field “Positive classes”", "`view=['CLASS']`"),
}


def enter(door: Door) -> None:
    """Word this process's messages for `door` from now on."""
    global current
    current = door


def setting(name: str, example: object = "") -> str:
    """Name a choice, a recipe's key or one of the `OTHERS`. A field is named without the example."""
    if name in OTHERS:
        return OTHERS[name][("cli", "app", "python").index(current)]
    if current == "python":
        return f"`{'choices' if name in CHOICES else 'settings'}={ {name: example}!r}`"
    if current == "app":
        field = (CHOICES | RECIPE_KEYS).get(name.partition(".")[0])
        return f"the field “{field}”" if field else f"`{name}={example}` under “Advanced settings”"
    if name not in CHOICES:
        return f"`--set {shlex.quote(f'{name}={example}')}`"
    flag = f"--{name.replace('_', '-')}"
    return f"`{flag}`" if example is True else f"`{flag} {shlex.quote(str(example))}`"
