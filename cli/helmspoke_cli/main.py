"""The command's entry point. For a fast start, commands import large libraries only when run."""

import io
import sys
from typing import Annotated

import typer

from helmspoke_cli import alert, ca, cluster, sandbox, services
from helmspoke_cli.bootstrap.command import bootstrap
from helmspoke_cli.check.command import check
from helmspoke_cli.cleanup import cleanup
from helmspoke_cli.console.command import ui
from helmspoke_cli.demo import demo
from helmspoke_cli.migrate import commands as migrate
from helmspoke_cli.operate.commands import get, graph, reconcile, suspend, wait, why
from helmspoke_cli.options import Output
from helmspoke_cli.output import Format, print_document, printable
from helmspoke_cli.plan.command import plan
from helmspoke_cli.revisions import commands as revisions
from helmspoke_core.faults import UserError

_SHARED_FLAGS = ("--kubeconfig", "--context", "--namespace", "-n")

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 100},
)
app.command()(get.get)
app.command()(why.why)
app.command()(graph.graph)
app.command()(ui)
app.command()(check)
app.command()(plan)
app.command()(reconcile.reconcile)
app.command()(suspend.suspend)
app.command()(suspend.resume)
app.command()(wait.wait)
app.command()(revisions.approve)
app.command()(revisions.rollback)
app.command()(revisions.history)
app.command()(bootstrap)
app.command()(services.hub)
app.command()(services.agent)
app.add_typer(cluster.app, name="cluster")
app.add_typer(alert.app, name="alert")
app.add_typer(ca.app, name="ca")
app.command()(cleanup)
app.add_typer(migrate.app, name="migrate")
app.add_typer(sandbox.app, name="sandbox")
app.command()(demo)


@app.command()
def version(
    client: Annotated[
        bool, typer.Option("--client", help="Accepted as in kubectl. No cluster is asked anyway.")
    ] = False,
    output: Output = Format.TABLE,
) -> None:
    """Show this command's version. `helmspoke get clusters` shows those of the agents."""
    from helmspoke_core.version import VERSION

    if output is Format.TABLE:
        typer.echo(f"helmspoke {VERSION}")
    else:
        print_document({"version": VERSION}, output)


def _print_version(asked: bool) -> None:
    if asked:
        version()
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Helm releases on many clusters, from one hub."""


def _command_first(args: list[str]) -> list[str]:
    """Move shared flags behind the command, so that `helmspoke -n apps get` works as in kubectl."""
    start = 0
    while start < len(args) and args[start].partition("=")[0] in _SHARED_FLAGS:
        start += 1 if "=" in args[start] else 2
    end = start + 1
    if args[start:end] and args[start] in {group.name for group in app.registered_groups}:
        end += 1
    return [*args[start:end], *args[:start], *args[end:]]


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Not every terminal has ✓.
    try:
        app(_command_first(sys.argv[1:]), prog_name="helmspoke")
    except UserError as error:
        typer.echo(f"error: {printable(str(error), keep_lines=True)}", err=True)
        sys.exit(1)
