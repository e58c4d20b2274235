"""Generates docs/cli.md from the definitions of the commands."""

import inspect
from collections.abc import Iterator
from enum import Enum
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import typer

from generated import ROOT, Files
from generated.markdown import page, prose, table
from helmspoke_cli.main import app

_INTRODUCTION = """\
# Command reference

Generated from the commands by `make generate`. `--help` on any command shows the same text."""


def files() -> Files:
    root = typer.main.get_command(app)
    commands = dict(_leaves(root, "helmspoke"))
    index = table(
        ("Command", "What it does"),
        (
            (f"[`{name}`](#{name.replace(' ', '-')})", _help(command).partition("\n\n")[0])
            for name, command in commands.items()
        ),
    )
    blocks = [_INTRODUCTION, index, "Before any command:", _parameters(root)]
    for name, command in commands.items():
        blocks += [f"## {name}", _help(command), _usage(name, command), _parameters(command)]
    yield ROOT / "docs" / "cli.md", page(blocks)


def _leaves(command: Any, name: str) -> Iterator[tuple[str, Any]]:
    if not hasattr(command, "commands"):
        yield name, command
    for word, child in getattr(command, "commands", {}).items():
        if not child.hidden:
            yield from _leaves(child, f"{name} {word}")


def _help(command: Any) -> str:
    """A command's help.

    A paragraph that begins with \\b keeps its line breaks, as in a terminal.
    """
    paragraphs = inspect.cleandoc(command.help or "").split("\n\n")
    return "\n\n".join(
        f"```text{text[1:]}\n```" if text.startswith("\b") else prose(text) for text in paragraphs
    )


def _usage(name: str, command: Any) -> str:
    arguments = [p for p in command.params if p.param_type_name == "argument"]
    words = [_spelling(p) if p.required else f"[{_spelling(p)}]" for p in arguments]
    return f"```text\n{' '.join([name, *words])} [OPTIONS]\n```"


def _parameters(command: Any) -> str:
    shown = [parameter for parameter in command.params if not parameter.hidden]
    columns = {
        "Argument or option": [f"`{_spelling(p)}`" for p in shown],
        "Variable": [f"`{p.envvar}`" if p.envvar else "" for p in shown],
        "Default": [_default(p) for p in shown],
        "Meaning": [prose(p.help or "") for p in shown],
    }
    filled = {heading: cells for heading, cells in columns.items() if any(cells)}
    return table(list(filled), zip(*filled.values(), strict=True)) if shown else ""


def _spelling(parameter: Any) -> str:
    if parameter.param_type_name == "argument":
        name = str(parameter.metavar or parameter.name.upper()).strip("[].")
        return name + ("..." if parameter.nargs == -1 else "")
    names = ", ".join([*parameter.opts, *parameter.secondary_opts])
    return names if parameter.is_flag else f"{names} {parameter.metavar or _value(parameter)}"


def _value(parameter: Any) -> str:
    kind = parameter.type_descriptor.annotation
    if get_origin(kind) is list:
        (kind,) = get_args(kind)
    if get_origin(kind) is Literal:
        return "|".join(get_args(kind))
    if issubclass(kind, Enum):
        return "|".join(member.value for member in kind)
    return {int: "NUMBER", float: "NUMBER", Path: "PATH"}.get(kind, "TEXT")


def _default(parameter: Any) -> str:
    if parameter.required:
        return "required"
    default = parameter.default.value if isinstance(parameter.default, Enum) else parameter.default
    return f"`{default}`" if default and parameter.show_default else ""
