"""`helmspoke sandbox`: real local clusters with a hub and agents, and no Docker."""

import shutil
import sysconfig
from importlib.util import find_spec
from pathlib import Path
from shlex import quote
from typing import TYPE_CHECKING, Annotated

import typer

from helmspoke_core.faults import UserError

if TYPE_CHECKING:
    from helmspoke_sandbox.sandbox import Sandbox

app = typer.Typer(help="Run real clusters, a hub and agents on this machine.", no_args_is_help=True)

Directory = Annotated[Path, typer.Option("--dir", help="The sandbox's folder.", file_okay=False)]
Name = Annotated[
    str, typer.Argument(help="hub, agent-east, apiserver-east, git, registry, files, ...")
]


@app.command()
def up(
    directory: Directory,
    clusters: Annotated[
        str, typer.Option(help="Target clusters. `hub` enrols the management cluster itself.")
    ] = "east,west",
    agent_arg: Annotated[
        list[str] | None, typer.Option(help="An argument for every agent. Repeatable.")
    ] = None,
    hub_arg: Annotated[
        list[str] | None, typer.Option(help="An argument for the hub. Repeatable.")
    ] = None,
) -> None:
    """Start a sandbox, and return once every cluster is Connected."""
    require_extra()
    from helmspoke_sandbox.sandbox import Sandbox

    sandbox = Sandbox(directory)
    names = [name.strip() for name in clusters.split(",") if name.strip()]
    sandbox.up(names, hub_arg or (), agent_arg or (), progress=_say)
    typer.echo(f"The sandbox is up, and {sandbox.layout.description} describes it.\n")
    typer.echo(how_to_explore(sandbox))


@app.command()
def stop(
    name: Name,
    directory: Directory,
    kill: Annotated[bool, typer.Option("--kill", help="SIGKILL its process group.")] = False,
) -> None:
    """Stop one service with SIGTERM, and wait for it to end."""
    _existing(directory).stop(name, kill=kill)


@app.command()
def start(name: Name, directory: Directory) -> None:
    """Start a stopped service again, on the same ports."""
    _existing(directory).start(name)


@app.command()
def down(directory: Directory) -> None:
    """End every process of a sandbox. Its folder stays, with the logs."""
    _existing(directory).down()


def require_extra() -> None:
    if not find_spec("rattler"):
        raise UserError("the sandbox is an extra: install the package as `helmspoke[sandbox]`")


def how_to_explore(sandbox: "Sandbox") -> str:
    layout = sandbox.layout
    path = [
        str(layout.bin),
        *([] if shutil.which("helmspoke") else [sysconfig.get_path("scripts")]),
    ]
    lines = [
        f'export PATH={quote(":".join(path))}:"$PATH"',
        f"export KUBECONFIG={quote(':'.join(map(str, _hub_first(layout.kubeconfigs))))}",
        "kubectl get helmspoke -A",
        "kubectl config get-contexts    # one for each cluster",
        f"ls {quote(str(layout.logs))}",
        f"helmspoke sandbox down --dir {quote(str(layout.directory))}",
    ]
    return "\n".join(f"  {line}" for line in lines)


def _hub_first(folder: Path) -> list[Path]:
    """The kubeconfigs, with the hub's first: kubectl takes its context from the first file."""
    return sorted(folder.iterdir(), key=lambda path: (path.name != "hub", path.name))


def _existing(directory: Path) -> "Sandbox":
    require_extra()
    from helmspoke_sandbox.sandbox import Sandbox

    sandbox = Sandbox(directory)
    if not sandbox.processes.folder.is_dir():
        raise UserError(f"{directory} holds no sandbox: give the --dir that `sandbox up` had")
    return sandbox


def _say(step: str) -> None:
    typer.echo(step, err=True)
