"""Each door names a setting in its own words."""

import ast
import re
from dataclasses import fields
from pathlib import Path

import pytest
from typer.main import get_command

import milcore
from milcore import doors
from milcore.cli import commands
from milcore.cohort import ImportChoices, PredictionChoices
from milcore.doors import setting
from milcore.mil.recipe import Recipe
from tests.running import milcore_command

SOURCE = Path(milcore.__file__).parent
FLAG = re.compile(r"(?<![\w-])--[a-z]")
TABLE = "label,probability\nred,.2\nblue,.7\nred,.4\nblue,.6\n"


def trees(*exempt):
    for path in [*SOURCE.rglob("*.py"), *(SOURCE.parent / "pages").glob("*.py")]:
        if not any(path.is_relative_to(SOURCE / name) for name in exempt):
            yield path, ast.parse(path.read_text(encoding="utf-8"))


def settings_named(node):
    calls = (call for call in ast.walk(node) if isinstance(call, ast.Call))
    return [call.args[0] for call in calls if getattr(call.func, "id", None) == "setting"]


@pytest.mark.parametrize(
    ("given", "cli", "app", "python"),
    [
        (
            ("negative", "a b,c"),
            "`--negative 'a b,c'`",
            "the field “Negative outcome”",
            "`choices={'negative': 'a b,c'}`",
        ),
        (
            ("any_positive", True),
            "`--any-positive`",
            "the field “The outcome is given for”",
            "`choices={'any_positive': True}`",
        ),
        (("folds", 3), "`--set folds=3`", "the field “Folds”", "`settings={'folds': 3}`"),
        (("seed", 1), "`--set seed=1`", "`seed=1` under “Advanced settings”", "`settings={'seed': 1}`"),
        (("out",), "`--out`", "the field “Name of the study”", "`out`"),
    ],
)
def test_each_door_has_its_words(given, cli, app, python):
    for door, expected in {"cli": cli, "app": app, "python": python}.items():
        doors.enter(door)
        assert setting(*given) == expected


def test_doing_as_the_message_says_works_at_the_command_line_and_in_python(tmp_path, capsys):
    table = tmp_path / "risks.csv"
    table.write_text(TABLE)
    with pytest.raises(milcore.MilcoreError, match=re.escape("`choices={'positive': 'NAME'}`")):
        milcore.evaluate(table)
    assert milcore.evaluate(table, choices={"positive": "blue"}, resamples=1)
    with pytest.raises(milcore.MilcoreError, match="'postive' is not an import choice"):
        milcore.evaluate(table, choices={"postive": "blue"})
    assert "`--positive NAME`" in milcore_command(capsys, "evaluate", table)[2]


@pytest.mark.slow
def test_only_the_command_line_writes_flags():
    """A whole command to type, such as `ray start --head`, is no setting."""
    for path, tree in trees("cli", "doors.py", "ui/server.py"):
        docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
        for node in ast.walk(tree):
            if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in docstrings:
                text = re.sub(r"(`|^)(milcore|ray) [^`]*", "", node.value)
                assert not FLAG.search(text), (path, node.lineno)


@pytest.mark.slow
def test_every_setting_that_is_named_exists_and_is_worded_only_once_the_door_is_known():
    for path, tree in trees():
        for name in (name.value for name in settings_named(tree) if isinstance(name, ast.Constant)):
            assert name.partition(".")[0] in {*doors.CHOICES, *doors.OTHERS, *Recipe.model_fields}, path
        assert not any(settings_named(node) for node in tree.body if isinstance(node, ast.Assign)), path


def test_the_flags_fields_and_arguments_exist():
    program = get_command(commands)
    flags = {flag for part in (program, *program.commands.values()) for p in part.params for flag in p.opts}
    widgets = "".join(path.read_text(encoding="utf-8") for path in (SOURCE / "ui").rglob("*.py"))
    assert set(doors.CHOICES) <= {field.name for field in fields(ImportChoices) + fields(PredictionChoices)}
    for name in (*doors.CHOICES, *doors.RECIPE_KEYS, *doors.OTHERS):
        doors.enter("cli")
        assert set(re.findall(r"--[a-z-]+", setting(name))) <= flags
        doors.enter("app")
        assert not FLAG.search(setting(name))
        for label in re.findall("“(.*)”", setting(name)):
            assert f'"{label}"' in widgets or f'field("{name}")' in widgets
