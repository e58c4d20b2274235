"""`helmspoke demo`: runs the guided tour on a new sandbox, and shows its progress."""

import asyncio
import contextlib
import os
import shlex
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from helmspoke_cli.sandbox import how_to_explore, require_extra
from helmspoke_core import process
from helmspoke_core.faults import UserError

if TYPE_CHECKING:
    from rich.console import Console

    from helmspoke_sandbox.tour import Reading, Tour


def demo(
    keep: Annotated[bool, typer.Option("--keep", help="Leave the sandbox running.")] = False,
) -> None:
    """Watch a release on one local cluster feed a release on another, and plan a change."""
    require_extra()
    from rich.console import Console

    from helmspoke_sandbox import programs
    from helmspoke_sandbox.sandbox import Sandbox
    from helmspoke_sandbox.tether import tethered
    from helmspoke_sandbox.tour import CLUSTERS, Tour

    for group in ("cluster", "tools"):  # Download first: the progress bars need the terminal.
        programs.ensure(group)
    console = Console(highlight=False, markup=False, emoji=False)
    sandbox = Sandbox(Path(tempfile.mkdtemp(prefix="helmspoke-demo-")))
    started = time.monotonic()
    try:
        with tethered(sandbox.layout.directory, sandbox.down):
            with _step(console, "Start a hub, and the clusters east and west") as progress:
                sandbox.up(CLUSTERS, progress=progress)
            tour = Tour(sandbox, "default")
            _show(console, tour.agents())
            present(tour, console)
    except KeyboardInterrupt:
        shutil.rmtree(sandbox.layout.directory)  # After an error, it is kept for its logs.
        raise
    console.print(f"\nDone in {time.monotonic() - started:.0f} s.", style="bold", end=" ")
    if keep:
        console.print("The sandbox is still running. To explore it, and then end it:\n")
        console.print(how_to_explore(sandbox), soft_wrap=True)
    else:
        sandbox.down()
        shutil.rmtree(sandbox.layout.directory)
        console.print("Run it with --keep to explore the clusters afterwards.")


def present(tour: "Tour", console: "Console") -> None:
    for step in tour.steps():
        with _step(console, step.title) as tour.on_progress:
            readings = step.run()
            printed = _run(*step.command, *tour.hub_flags) if step.command else ""
        _show(console, readings)
        if step.command:
            _show_command(console, step.command, printed)


def _run(*arguments: str) -> str:
    """What the command prints, with its colours."""
    argv = [sys.executable, "-m", "helmspoke_cli", *arguments]
    done = asyncio.run(process.run(argv, timeout=None, env={**os.environ, "FORCE_COLOR": "1"}))
    if done.code:
        raise UserError(f"helmspoke {arguments[0]} failed:\n{done.stdout.decode()}{done.stderr}")
    return done.stdout.decode()


def _show_command(console: "Console", arguments: Sequence[str], printed: str) -> None:
    from rich.padding import Padding
    from rich.text import Text

    text = Text.assemble(
        (f"$ helmspoke {shlex.join(arguments)}\n", "cyan"), Text.from_ansi(printed)
    )
    console.print(Padding(text, (0, 0, 0, 4), expand=False))


@contextlib.contextmanager
def _step(console: "Console", title: str) -> Iterator[Callable[[str], None]]:
    """Show a spinner with the latest detail, and then replace it by a line with the time taken."""
    from rich.text import Text

    started = time.monotonic()
    with console.status(Text(title, "bold")) as status:
        yield lambda detail: status.update(Text.assemble((title, "bold"), (f"\n{detail}", "dim")))
    elapsed = f"  {time.monotonic() - started:.1f} s"
    console.print(Text.assemble(("✓ ", "green"), (title, "bold"), (elapsed, "dim")))


def _show(console: "Console", readings: Sequence["Reading"]) -> None:
    from rich.padding import Padding
    from rich.table import Table

    table = Table.grid(padding=(0, 2))
    for style, width in (("cyan", 4), ("", 8), ("green", 22), ("dim", None)):
        table.add_column(style=style, min_width=width, no_wrap=width is not None)
    for reading in readings:
        table.add_row(reading.cluster, reading.what, reading.value, reading.origin)
    console.print(Padding(table, (0, 0, 0, 4), expand=False))
