"""The public surface of whichever milcore is imported: names, arguments, flags, recipe keys and addresses."""

import dataclasses
import inspect

import typer

import milcore
from milcore.cli import commands
from milcore.locations import bundle
from milcore.mil.recipe import Recipe


def public_surface():
    things = {name: getattr(milcore, name) for name in milcore.__all__}
    return {
        "names": sorted(things),
        "functions": {name: _parameters(each) for name, each in things.items() if inspect.isfunction(each)},
        "classes": {name: _members(each) for name, each in things.items() if inspect.isclass(each)},
        "commands": {
            name: [_flag(parameter) for parameter in command.params]
            for name, command in typer.main.get_command(commands).commands.items()
        },
        "recipe_keys": sorted(_keys(Recipe().model_dump())),
        "addresses": sorted(page.stem for page in (bundle() / "pages").glob("*.py")),
    }


def _parameters(function):
    return [
        {"name": each.name, "kind": each.kind.name, "required": each.default is each.empty}
        for each in inspect.signature(function).parameters.values()
    ]


def _members(cls):
    fields = [field.name for field in dataclasses.fields(cls)] if dataclasses.is_dataclass(cls) else []
    return sorted({*fields, *(name for name in dir(cls) if not name.startswith("_"))})


def _flag(parameter):
    return {"flags": sorted([*parameter.opts, *parameter.secondary_opts]), "required": parameter.required}


def _keys(values):
    for key, value in values.items():
        yield from (f"{key}.{inner}" for inner in value) if isinstance(value, dict) and value else [key]
