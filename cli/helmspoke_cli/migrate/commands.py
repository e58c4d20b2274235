"""`helmspoke migrate flux` and `helmspoke migrate helm`.

They change nothing. The objects are printed on stdout, and the report on stderr.
"""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from helmspoke_cli.migrate.origin import confirm_origin
from helmspoke_cli.options import (
    AllNamespaces,
    Context,
    Namespace,
    Selector,
    check_name,
    on_cluster,
    pairs,
)
from helmspoke_cli.output import Format, print_document, print_lines
from helmspoke_cli.prompts import Yes
from helmspoke_core.faults import UserError

if TYPE_CHECKING:
    from helmspoke_cli.migrate.plan import MigrationPlan
    from helmspoke_core.kube.client import Kube

NEEDS_ATTENTION = 3

app = typer.Typer(no_args_is_help=True, help="Write specs that adopt Flux's or Helm's releases.")

Kubeconfig = Annotated[
    Path | None,
    typer.Option("--kubeconfig", help="The kubeconfig of the cluster to read. Unset: as kubectl."),
]
Suffix = Annotated[
    str,
    typer.Option(
        help="Added to each object's name, such as -east, to keep clusters apart on the hub. "
        "Helm's names stay.",
        show_default=False,
    ),
]
Rehearse = Annotated[
    bool,
    typer.Option(
        "--rehearse",
        help="Write releases that change nothing, and say whether adoption would upgrade.",
    ),
]
Output = Annotated[
    Literal["yaml", "json"], typer.Option("--output", "-o", help="How to print the objects.")
]


@app.command()
def flux(
    paths: Annotated[
        list[Path] | None, typer.Argument(metavar="PATH", help="The same as -f.")
    ] = None,
    filename: Annotated[
        list[Path] | None,
        typer.Option(
            "--filename", "-f", help="A file, a folder, or - for stdin. Unset: read the cluster."
        ),
    ] = None,
    cluster: Annotated[
        str | None, typer.Option(help="The TargetCluster that Flux runs in.")
    ] = None,
    remote: Annotated[
        list[str] | None,
        typer.Option(
            metavar="SECRET=CLUSTER",
            help="The TargetCluster that a kubeConfig Secret stands for. Repeatable.",
        ),
    ] = None,
    location: Annotated[
        Literal["Target", "Hub"] | None,
        typer.Option(
            case_sensitive=False,
            help="Where values and credentials are read. Unset: where they are, if that can be.",
        ),
    ] = None,
    suffix: Suffix = "",
    rehearse: Rehearse = False,
    namespace: Namespace = None,
    all_namespaces: AllNamespaces = False,
    selector: Selector = "",
    output: Output = "yaml",
    yes: Yes = False,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Turn Flux's HelmReleases and their sources into ours.

    Exits with 3 if a release was left out, or was written suspended.
    """
    from helmspoke_cli.migrate import flux_input
    from helmspoke_cli.migrate.flux import plan_flux
    from helmspoke_cli.migrate.flux_release import FluxOptions
    from helmspoke_cli.migrate.plan import ClusterFlags

    remotes = pairs("--remote", remote)
    if not (cluster or remotes):
        raise UserError("name the TargetCluster that Flux runs in with --cluster")
    _check(suffix, *filter(None, [cluster]), *remotes.values())

    async def read(kube: "Kube") -> flux_input.FluxObjects:
        scope = "" if all_namespaces else namespace or kube.default_namespace
        return await flux_input.from_cluster(kube, scope, selector)

    if files := [*(paths or ()), *(filename or ())]:
        if selector:
            raise UserError("-l selects in a cluster: with files, name only those to migrate")
        found = flux_input.from_files(files, namespace)
    else:
        confirm_origin(cluster, kubeconfig, context, yes=yes)
        found = on_cluster(kubeconfig, context, read)
    if not found:
        where = ", ".join(map(str, files)) or "the cluster (-A reads every namespace)"
        raise UserError(f"found no HelmRelease or source of Flux's in {where}")
    options = FluxOptions(
        cluster, remotes, location, suffix, rehearse, ClusterFlags(kubeconfig, context)
    )
    _present(plan_flux(found, options), output)


@app.command()
def helm(
    cluster: Annotated[
        str,
        typer.Option(help="The TargetCluster to name in the specs. --context says what is read."),
    ],
    names: Annotated[
        list[str] | None, typer.Argument(metavar="NAME", help="Helm releases. Unset: all.")
    ] = None,
    repo: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[CHART=]URL", help="The repository of one chart, or of the rest. Repeatable."
        ),
    ] = None,
    include_values: Annotated[
        bool,
        typer.Option(
            "--include-values",
            help="Put the live values, passwords and all, in the specs. Unset: refer to a Secret.",
        ),
    ] = False,
    suffix: Suffix = "",
    rehearse: Rehearse = False,
    namespace: Namespace = None,
    all_namespaces: AllNamespaces = False,
    output: Output = "yaml",
    yes: Yes = False,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Write specs for the releases that Helm has installed in a cluster.

    Exits with 3 if a release was left out, or was written suspended.
    """
    from helmspoke_cli.migrate.helm import HelmOptions, plan_helm, repositories
    from helmspoke_cli.migrate.helm_input import read_installed
    from helmspoke_cli.migrate.plan import ClusterFlags

    _check(suffix, cluster)
    cluster_flags = ClusterFlags(kubeconfig, context)
    options = HelmOptions(
        cluster, repositories(repo or ()), include_values, suffix, rehearse, cluster_flags
    )
    confirm_origin(cluster, kubeconfig, context, yes=yes)
    installed = on_cluster(
        kubeconfig,
        context,
        lambda k: read_installed(k, "" if all_namespaces else namespace or k.default_namespace),
    )
    absent = set(names or ()) - {each.record.key.name for each in installed}
    if absent or not installed:
        raise UserError(
            f"found no Helm release {', '.join(sorted(absent)) or 'at all'}: name its "
            "namespace with -n or -A, and for the sql driver set HELM_DRIVER_SQL_CONNECTION_STRING"
        )
    chosen = [each for each in installed if not names or each.record.key.name in names]
    plan = plan_helm(chosen, options)
    if not (plan.objects or plan.notes):
        typer.echo("Every release that was found is Helmspoke's already.", err=True)
    _present(plan, output)


def _check(suffix: str, *clusters: str) -> None:
    for name in clusters:
        check_name(name)
    if not re.fullmatch(r"([-a-z0-9]{0,62}[a-z0-9])?", suffix):
        raise UserError(f"--suffix {suffix!r} can't end a name: use a-z, 0-9 and '-', as in -east")


def _present(plan: "MigrationPlan", output: str) -> None:
    from helmspoke_cli.migrate.report import report
    from helmspoke_cli.yaml_text import dump_all

    if output == "json":
        print_document({"apiVersion": "v1", "kind": "List", "items": plan.objects}, Format.JSON)
    else:
        typer.echo(dump_all(plan.objects).encode(), nl=False)
    print_lines(report(plan), err=True)
    if not plan.complete:
        raise typer.Exit(NEEDS_ATTENTION)
