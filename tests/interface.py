"""Today's commands, flags and config keys, read from the code."""

from functools import cache
from importlib.metadata import entry_points

import click

from ensemble.commands import main
from ensemble.runs.config import _ConfigFile


def commands(group=main, prefix=""):
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        if isinstance(command, click.Group):
            yield from commands(command, f"{name} ")
        else:
            yield prefix + name, command


@cache
def options_by_command():
    return {
        name: [parameter for parameter in command.params if isinstance(parameter, click.Option)]
        for name, command in commands()
    }


@cache
def config_tables():
    """The keys of each table: `file`, `file data`, a kind such as `flair`, or `flair vectors`."""
    kinds = {kind.name: kind.load().Settings for kind in entry_points(group="ensemble.taggers")}
    tables = {}
    for name, model in {"file": _ConfigFile, **kinds}.items():
        schema = model.model_json_schema()
        tables[name] = list(schema["properties"])
        for inner in schema.get("$defs", {}).values():
            kind = inner["properties"].get("kind", {}).get("const", "data")
            tables[f"{name} {kind}"] = list(inner["properties"])
    return tables
