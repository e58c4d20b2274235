"""`helmspoke demo`: runs the guided tour on a new sandbox, or the console on the showcase."""

import asyncio
import contextlib
import os
import shlex
import shutil
import signal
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

    from helmspoke_cli.console.settings import ConsoleSettings
    from helmspoke_sandbox.sandbox import Sandbox
    from helmspoke_sandbox.showcase import Showcase
    from helmspoke_sandbox.tour import Reading, Tour

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_TO_TRY = (
    "Open the rollout storefront, read the plan of what waits, and approve it.",
    "See why newsletter waits: follow its chain to the Pod that crashes.",
    "Open the graph, and follow the outputs of orders-db across three clusters.",
)


def demo(
    keep: Annotated[bool, typer.Option("--keep", help="Leave the sandbox running.")] = False,
    ui: Annotated[
        bool,
        typer.Option("--ui", help="Deploy a small fleet, and show it in the console until Ctrl-C."),
    ] = False,
    no_open: Annotated[
        bool, typer.Option("--no-open", help="With --ui: print the address, and open no browser.")
    ] = False,
    listen: Annotated[
        str,
        typer.Option(
            metavar="HOST:PORT",
            show_default=False,
            help="With --ui: where to serve the console. Unset: as `helmspoke ui`.",
        ),
    ] = "",
) -> None:
    """Watch a release on one local cluster feed a release on another, and plan a change.

    With --ui, explore a fleet of four local clusters in a browser instead.
    """
    if not ui and (no_open or listen):
        raise UserError("--no-open and --listen are for the console: add --ui")
    require_extra()
    from rich.console import Console

    console = Console(highlight=False, markup=False, emoji=False)
    if ui:
        from helmspoke_cli.console.settings import ConsoleSettings

        _showcase(console, ConsoleSettings(listen=listen, no_open=no_open), keep)
    else:
        _tour(console, keep)


def _tour(console: "Console", keep: bool) -> None:
    from helmspoke_sandbox.tour import CLUSTERS, Tour

    with _new_sandbox() as sandbox:
        started = time.monotonic()
        with _step(console, "Start a hub, and the clusters east and west") as progress:
            sandbox.up(CLUSTERS, progress=progress)
        tour = Tour(sandbox, "default")
        _show(console, tour.agents())
        present(tour, console)
    console.print(f"\nDone in {time.monotonic() - started:.0f} s.", style="bold", end=" ")
    if keep:
        _say_how_to_explore(console, sandbox)
    else:
        _remove(sandbox)
        console.print("Run it with --keep to explore the clusters afterwards.")


def _showcase(console: "Console", settings: "ConsoleSettings", keep: bool) -> None:
    from helmspoke_cli.console import listening
    from helmspoke_sandbox.layout import MANAGEMENT
    from helmspoke_sandbox.showcase import CLUSTERS, Showcase

    listening.listen(settings).close()  # Refuse a bad address now, and not in half a minute.
    with _new_sandbox() as sandbox:
        with _step(console, "Start a hub, and the clusters east, west and north") as progress:
            sandbox.up(CLUSTERS, progress=progress)
        present(Showcase(sandbox), console)
        # As a setting, the path would be in every command that a page shows.
        os.environ["KUBECONFIG"] = str(sandbox.layout.kubeconfig(MANAGEMENT))
        asyncio.run(_serve(console, settings, keep))
        for number in _STOP_SIGNALS:  # A second Ctrl-C must not interrupt what is left to do.
            signal.signal(number, signal.SIG_IGN)
        if not keep:
            _remove(sandbox)
    console.print("\nThe console has stopped.", style="bold", end=" ")
    if keep:
        _say_how_to_explore(console, sandbox)
        console.print("\nAfter the two exports, `helmspoke ui` opens the console again.")
    else:
        console.print("The sandbox is removed.")


async def _serve(console: "Console", settings: "ConsoleSettings", keep: bool) -> None:
    """Serve the console until a signal comes."""
    from helmspoke_cli.console.server import open_browser, serving
    from helmspoke_core import logs

    logs.configure("warning", "text")
    stop = asyncio.Event()
    for number in _STOP_SIGNALS:
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with serving(settings) as address:
        console.print("\nThe console is at", style="bold", end=" ")
        console.print(address, style="cyan", soft_wrap=True)
        console.print("\nSome things to try:")
        for suggestion in _TO_TRY:
            console.print(f"  - {suggestion}")
        kubeconfig = shlex.quote(os.environ["KUBECONFIG"])
        console.print("\nThe commands that it shows work in another terminal, after:")
        console.print(f"  export KUBECONFIG={kubeconfig}", soft_wrap=True)
        afterwards = "leaves the sandbox running" if keep else "removes the sandbox"
        console.print(f"\nCtrl-C stops the console, and {afterwards}.")
        if not settings.no_open:
            open_browser(address)
        await stop.wait()


@contextlib.contextmanager
def _new_sandbox() -> Iterator["Sandbox"]:
    """A sandbox that is yet to start. It ends if the block fails, or this process is killed."""
    from helmspoke_sandbox import programs
    from helmspoke_sandbox.sandbox import Sandbox
    from helmspoke_sandbox.tether import tethered

    for group in ("cluster", "tools"):  # Download first: the progress bars need the terminal.
        programs.ensure(group)
    sandbox = Sandbox(Path(tempfile.mkdtemp(prefix="helmspoke-demo-")))
    try:
        with tethered(sandbox.layout.directory, sandbox.down):
            yield sandbox
    except KeyboardInterrupt:
        shutil.rmtree(sandbox.layout.directory)  # After an error, it is kept for its logs.
        raise


def _remove(sandbox: "Sandbox") -> None:
    sandbox.down()
    shutil.rmtree(sandbox.layout.directory)


def _say_how_to_explore(console: "Console", sandbox: "Sandbox") -> None:
    console.print("The sandbox is still running. To explore it, and then end it:\n")
    console.print(how_to_explore(sandbox), soft_wrap=True)


def present(tour: "Tour | Showcase", console: "Console") -> None:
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
