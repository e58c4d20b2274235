"""Yes-or-no questions to the person at the terminal.

Questions go to stderr, so that stdout stays what a pipe expects. A script is never asked: each
command decides with `can_ask` whether it then goes on or wants `--yes`.
"""

import os
import sys
from typing import Annotated

import typer

from helmspoke_cli.output import render
from helmspoke_core.faults import UserError

Yes = Annotated[bool, typer.Option("--yes", "-y", help="Don't ask.")]


def can_ask() -> bool:
    """Whether somebody would see a question, and could answer it.

    Some CI systems give a job a terminal that nobody sits at. They set CI.
    """
    if os.environ.get("CI", "").lower() not in ("", "0", "false"):
        return False
    return all(stream is not None and stream.isatty() for stream in (sys.stdin, sys.stderr))


def ask(question: str) -> bool:
    """Ask on the terminal. Only `y` and `yes` agree. It blocks: call it outside the event loop."""
    typer.echo(render(f"{question} [y/N]") + " ", err=True, nl=False)
    answer = sys.stdin.readline()
    if not answer.endswith("\n"):
        typer.echo(err=True)
    return answer.strip().lower() in ("y", "yes")


def confirm(question: str, *, yes: bool, required: bool = True) -> None:
    """Return if `--yes` was given or the user agrees, and raise `UserError` otherwise.

    With nobody to ask, it returns unless the answer is `required`.
    """
    if yes:
        return
    if not can_ask():
        if required:
            raise UserError(f"there is no terminal to ask on ({question}): to agree, add --yes")
    elif not ask(question):
        raise UserError("not confirmed, so nothing was changed")
