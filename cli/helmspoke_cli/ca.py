"""`helmspoke ca`: replacing the hub's CA without cutting off an agent."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from helmspoke_cli.cluster import HubNamespace
from helmspoke_cli.options import Context, Kubeconfig, Output, on_cluster
from helmspoke_cli.output import Format, print_document, print_table
from helmspoke_core.faults import UserError
from helmspoke_core.phrases import list_some
from helmspoke_hub.settings import DEFAULT_NAMESPACE

if TYPE_CHECKING:
    from helmspoke_core.api.base import Json
    from helmspoke_core.installation.keyring import Keyring
    from helmspoke_core.kube.client import Kube

app = typer.Typer(no_args_is_help=True, help="Show and rotate the hub's certificate authority.")


@app.command()
def status(
    hub_namespace: HubNamespace = DEFAULT_NAMESPACE,
    output: Output = Format.TABLE,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """List the CAs that the hub trusts, and the clusters whose agents last used each."""

    async def work(kube: "Kube") -> "list[Json]":
        _, ring = await _read(kube, hub_namespace)
        used = await _ca_of_each_cluster(kube, hub_namespace)
        return [
            {
                "id": ca.id,
                "state": "Current" if ca is ring.current else "Replaced",
                "expires": ca.expires.date().isoformat(),
                "clusters": [cluster for cluster, id_ in used.items() if id_ == ca.id],
            }
            for ca in ring.authorities
        ]

    found = on_cluster(kubeconfig, context, work)
    if output is Format.TABLE:
        rows = [[ca["id"], ca["state"], ca["expires"], list_some(ca["clusters"])] for ca in found]
        print_table(["ID", "STATE", "EXPIRES", "CLUSTERS"], rows)
    else:
        print_document({"authorities": found}, output)


@app.command()
def rotate(
    hub_namespace: HubNamespace = DEFAULT_NAMESPACE,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Make a new CA. Agents move to it as they connect; the old one stays trusted meanwhile."""
    from helmspoke_core.installation.enrolment import read_hub_info
    from helmspoke_core.installation.keyring import save_keyring
    from helmspoke_core.pki import Authority

    async def work(kube: "Kube") -> str:
        info = await read_hub_info(kube, hub_namespace)
        if supplied := info.get("caSecret"):
            raise UserError(
                f"the hub takes its CA from Secret {hub_namespace}/{supplied}: renew that one, "
                "and the hub will follow"
            )
        secret, ring = await _read(kube, hub_namespace)
        ring = ring.rotated(Authority.create(info["name"]), datetime.now(UTC))
        await save_keyring(kube, hub_namespace, ring, secret)
        return ring.current.id

    typer.echo(
        f"CA {on_cluster(kubeconfig, context, work)} is now current: back it up. When "
        "`helmspoke ca status` shows every cluster on it, run `helmspoke ca retire`."
    )


@app.command()
def retire(
    force: Annotated[
        bool, typer.Option("--force", help="Go ahead though some agents must then enrol again.")
    ] = False,
    hub_namespace: HubNamespace = DEFAULT_NAMESPACE,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Stop trusting every CA but the current one."""
    from helmspoke_core.installation.keyring import Keyring, save_keyring

    async def work(kube: "Kube") -> str:
        secret, ring = await _read(kube, hub_namespace)
        if not ring.previous:
            return f"CA {ring.current.id} is the only one: there is nothing to retire."
        used = await _ca_of_each_cluster(kube, hub_namespace)
        behind = [cluster for cluster, id_ in used.items() if id_ != ring.current.id]
        if behind and not force:
            raise UserError(
                f"the agents of {list_some(behind)} have not moved to CA {ring.current.id}: wait "
                "until they connect, or use --force and enrol them again"
            )
        await save_keyring(kube, hub_namespace, Keyring(ring.current), secret)
        return f"Only CA {ring.current.id} is trusted now."

    typer.echo(on_cluster(kubeconfig, context, work))


async def _read(kube: "Kube", hub_namespace: str) -> "tuple[Json, Keyring]":
    from helmspoke_core.api.kinds import SECRET, Key
    from helmspoke_core.installation.keyring import CA_SECRET, open_keyring

    if (secret := await kube.get(SECRET, Key(hub_namespace, CA_SECRET))) is None:
        raise UserError(
            f"Secret {hub_namespace}/{CA_SECRET} does not exist: start the hub, or name its "
            "namespace with --hub-namespace"
        )
    return secret, open_keyring(secret)


async def _ca_of_each_cluster(kube: "Kube", hub_namespace: str) -> dict[str, str | None]:
    """For each enrolled cluster, the CA of the certificate that its agent last connected with."""
    from helmspoke_core.api.kinds import TARGET_CLUSTER, Meta
    from helmspoke_core.installation.enrolment import enrolment_of, read_hub_info

    name = (await read_hub_info(kube, hub_namespace))["name"]
    used = {}
    for cluster in await kube.list(TARGET_CLUSTER):
        if enrolment_of(meta := Meta.of(cluster), name):
            agents = cluster.get("status", {}).get("agents", ())
            ours = (agent.get("ca") for agent in agents if agent["installation"] == name)
            used[meta.key.name] = next(ours, None)
    return used
