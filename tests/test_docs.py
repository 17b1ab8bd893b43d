"""The manual's examples, names and links, against the code."""

import inspect
import json
import re
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest
import typer.main
import yaml

import milcore
from milcore.cli import commands
from milcore.mil import recipe
from tests.running import milcore_command
from tests.tiny import write_cohort

ROOT = Path(__file__).resolve().parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
CLI = typer.main.get_command(commands)
FUNCTIONS = [name for name in milcore.__all__ if inspect.isfunction(getattr(milcore, name))]

# These run, in this order. The others need a download, a GPU, a server, published data or over a few seconds.
RUN = [
    ("recipes", "train cohort.csv --out my-study"),
    ("recipes", "recipe"),
    ("recipes", "predict"),
    ("clinical-variables", "train"),
    ("clinical-variables", "predict"),
    ("clinical-variables", "evaluate"),
    ("command-line", "predict"),
    ("command-line", "export"),
    ("command-line", "import"),
    ("images", "inspect"),
    ("statistics", "evaluate"),
    ("tables", "train"),
    ("tables", "check cases.csv"),
    ("checking", "check cohort.csv"),
]

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, *languages):
    return [code for language, code in FENCE.findall(page.read_text("utf-8")) if language in languages]


def prose(page):
    return FENCE.sub("", page.read_text("utf-8"))


def command_lines(page):
    """The arguments of each `milcore` command, in a shell block or in the text."""
    lines = [line for code in blocks(page, "sh", "bash") for line in code.replace("\\\n", " ").splitlines()]
    lines += re.findall(r"`([^`]+)`", prose(page))
    found = (re.match(r"(?:\S*[/\\])?milcore ([^>]+)", line) for line in lines)
    return [shlex.split(match[1], comments=True) for match in found if match]


def values_of(option, arguments):
    return [arguments[place + 1] for place, word in enumerate(arguments[:-1]) if word == option]


@each_page
def test_commands_and_their_options_exist(page):
    for arguments in command_lines(page):
        name, *rest = arguments[2:] if arguments[0] == "--device" else arguments
        if name == "COMMAND" or name.startswith("--"):
            continue
        assert name in CLI.commands, arguments
        command = CLI.commands[name]
        command = command.commands[rest[0]] if name == "register" and rest else command
        known = {flag for each in command.params for flag in (*each.opts, *each.secondary_opts)}
        assert {word for word in rest if word.startswith("--")} <= known | {"--help"}, arguments


@each_page
def test_the_settings_in_commands_make_valid_recipes(page):
    for arguments in command_lines(page):
        # mine.yaml is the copy of radial-oct that recipes.md makes.
        name = (values_of("--recipe", arguments) or ["fast"])[0].replace("mine.yaml", "radial-oct")
        settings = dict(pair.split("=", 1) for pair in values_of("--set", arguments))
        recipe.load_recipe(name, settings)
        for key, values in (pair.split("=", 1) for pair in values_of("--grid", arguments)):
            for value in values.split(","):
                recipe.load_recipe(name, settings | {key: value})


def test_every_command_is_listed():
    assert set(CLI.commands) <= {arguments[0] for arguments in command_lines(DOCS / "command-line.md")}


def test_the_table_of_recipe_keys_is_complete():
    table = prose(DOCS / "recipes.md").partition("\n## Keys")[2].partition("\n## ")[0]
    listed = set()
    for cell in re.findall(r"^\| (`.*?) \|", table, re.MULTILINE):
        keys = re.findall(r"`(.+?)`", cell)
        group = keys[0].partition(".")[0]
        listed |= {group + key if key.startswith(".") else key.removesuffix(".COLUMN") for key in keys}
    keys = set()
    for key, value in recipe.Recipe().model_dump().items():
        keys |= {f"{key}.{inner}" for inner in value} if isinstance(value, dict) and value else {key}
    assert listed == keys - {"name", "preprocessing.version"}


def test_the_api_table_gives_the_real_signatures():
    listed = dict(re.findall(r"^\| `(\w+)\((.*?)\)` \|", prose(DOCS / "command-line.md"), re.MULTILINE))
    real = {}
    for name in FUNCTIONS:
        parameters = inspect.signature(getattr(milcore, name)).parameters.values()
        bare = inspect.Signature([inspect.Parameter(each.name, each.kind) for each in parameters])
        real[name] = str(bare).strip("()")
    assert listed == real


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_docstring_explains_each_parameter(name):
    function = getattr(milcore, name)
    explained = re.findall(r"^    (\w+): ", inspect.getdoc(function).partition("Args:")[2], re.MULTILINE)
    assert explained == list(inspect.signature(function).parameters)


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.+)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_resolve(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_the_papers_parts_are_where_the_manual_says():
    paths = re.findall(r"`([\w/-]+(?:\.py|\.yaml|/))`", prose(DOCS / "papers.md"))
    assert [path for path in paths if path != "milcore/" and not (ROOT / "milcore" / path).exists()] == []


def test_every_screenshot_is_shown_and_small():
    manual = "".join(map(prose, PAGES))
    for picture in (DOCS / "screenshots").iterdir():
        assert f"screenshots/{picture.name})" in manual
        assert picture.stat().st_size < 150_000, picture.name


@pytest.fixture
def examples_folder(tmp_path, tiny_settings, monkeypatch):
    """The working folder, with the files that the examples name. In it, `fast` trains a tiny encoder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MILCORE_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(recipe, "BUILT_IN", shutil.copytree(recipe.BUILT_IN, tmp_path / "recipes"))
    fast = recipe.load_recipe("fast", tiny_settings | {"methods": "instance-mean", "validation": "kfold"})
    settings = fast.model_dump(mode="json") | {"format": recipe.FORMAT, "epochs": 2}
    recipe.recipe_file("fast").write_text(yaml.safe_dump(settings))

    cohort = pd.read_csv(write_cohort(tmp_path, patients=24))
    grades = {"benign": ["2", "3", "4b"], "malignant": ["4a", "4c", "5"]}
    cohort["birads"] = [grades[row.label][row.age // 3 % 3] for row in cohort.itertuples()]
    cohort.to_csv("cohort.csv", index=False)
    cohort.drop(columns="label").to_csv("cases.csv", index=False)
    cohort.to_csv("new.csv", index=False)
    Path("predictions.csv").write_text(blocks(DOCS / "tables.md", "csv")[1])

    names = [f"patient_{Path(image).name}" for image in cohort["image"]]
    for image, name in zip(cohort["image"], names, strict=True):
        shutil.copy(image, name)
    cohort[["patient", "label"]].drop_duplicates().to_csv("patients.csv", index=False)
    pd.DataFrame({"file": names, "grade": cohort.index % 3}).to_csv("grades.csv", index=False)

    Path("scans").mkdir()
    for image, name in zip(cohort["image"], ("first.png", "second.png"), strict=False):
        shutil.copy(image, Path("scans", name))
    shutil.make_archive("export", "zip", "scans")


def promised_keys(command):
    """The keys that the manual's table says its JSON always has."""
    rows = re.findall(
        r"^\| (`.*?) \| (.*) \|$", prose(DOCS / "command-line.md").partition("Main keys")[2], re.M
    )
    cell = next(keys for commands, keys in rows if command in commands.replace("`", "").split(", "))
    always = re.split("; if |, and `file`", cell)[0]
    return set(re.findall(r"[a-z_]+", " ".join(re.findall(r"`(.+?)`", always))))


def keys_in(document):
    if isinstance(document, dict):
        return set(document) | keys_in(list(document.values()))
    return set().union(*map(keys_in, document)) if isinstance(document, list) else set()


def test_the_examples_run_and_give_what_the_manual_says(examples_folder, capsys):
    checked = set()
    for page, start in RUN:
        lines = command_lines(DOCS / f"{page}.md")
        arguments = next(each for each in lines if shlex.join(each).startswith(start))
        command = "predict with a table" if (page, start) == ("recipes", "predict") else arguments[0]
        # A command's first example is asked for JSON. Its later ones run as written.
        as_json = command not in ("train", "recipe", *checked)
        code, out, err = milcore_command(capsys, *arguments, *["--json"] * as_json)
        assert code == 0, (arguments, out, err)
        if as_json:
            assert promised_keys(command) <= keys_in(json.loads(out)), arguments
            checked.add(command)
    row = next(
        line for line in prose(DOCS / "command-line.md").splitlines() if line.startswith("| `open_study")
    )
    for attribute in re.findall(r"`([a-z_]+)`", row):
        assert getattr(milcore.open_study("my-study"), attribute) is not None
    for page in sorted(set(PAGES) - {DOCS / "architecture.md"}):  # tests/ui runs that one.
        for code in blocks(page, "python"):
            exec(compile(code, page.name, "exec"), {})
    assert "second.png" in capsys.readouterr().out
