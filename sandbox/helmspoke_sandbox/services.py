"""Defines the command line and environment of each service in a sandbox."""

import os
import random
import secrets
import site
import socket
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from helmspoke_core.faults import UserError
from helmspoke_core.process import clean_environment
from helmspoke_sandbox.layout import Installation, Layout
from helmspoke_sandbox.processes import Service

_CONTROLLERS = (
    "clusterrole-aggregation",
    "cronjob",
    "daemonset",
    "deployment",
    "disruption",
    "garbage-collector",
    "job",
    "namespace",
    "persistentvolumeclaim-protection",
    "replicaset",
    "resourcequota",
    "serviceaccount",
    "statefulset",
    "ttl-after-finished",
)

_QUICK_GO = {"GOGC": "400"}
"""A Go program then uses more memory, but starts faster and takes less CPU."""

# These are below the kernel's ephemeral ports, so that no client takes the port of a stopped
# service.
_PORTS = iter(random.SystemRandom().sample(range(15000, 32000), 4000))


def free_address() -> str:
    """A loopback `host:port` that is free now, and that this function has not returned before."""
    for port in _PORTS:
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        return f"127.0.0.1:{port}"
    raise UserError("found no free port on 127.0.0.1: check that the loopback interface is up")


def environment(layout: Layout) -> dict[str, str]:
    """An environment with the sandbox's programs first on PATH, and none of the user's config."""
    env = clean_environment()
    direct = ",".join(filter(None, ["127.0.0.1", env.get("NO_PROXY") or env.get("no_proxy")]))
    return {
        **env,
        **{name: value for name, value in os.environ.items() if name.startswith("PYTHON")},
        "PYTHONUSERBASE": site.getuserbase(),
        "PATH": f"{layout.bin}{os.pathsep}{env.get('PATH', os.defpath)}",
        "HOME": str(layout.state / "home"),
        "NO_PROXY": direct,
        "no_proxy": direct,
    }


def etcd(layout: Layout, programs: Path) -> Service:
    url, peer = f"http://{free_address()}", f"http://{free_address()}"
    argv = [
        str(programs / "etcd"),
        f"--data-dir={layout.private('etcd')}",
        f"--listen-client-urls={url}",
        f"--advertise-client-urls={url}",
        f"--listen-peer-urls={peer}",
        f"--initial-advertise-peer-urls={peer}",
        f"--initial-cluster=default={peer}",
        "--unsafe-no-fsync",
        "--experimental-watch-progress-notify-interval=5s",  # As kubeadm sets it.
    ]
    return Service("etcd", argv, environment(layout) | _QUICK_GO, url, "/health")


def apiserver(layout: Layout, programs: Path, cluster: str, etcd_url: str) -> Service:
    name, address = f"apiserver-{cluster}", free_address()
    keys = layout.private(name)
    argv = [
        str(programs / "kube-apiserver"),
        f"--etcd-servers={etcd_url}",
        f"--etcd-prefix=/{cluster}-{secrets.token_hex(4)}",  # A rebuilt cluster starts empty.
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        f"--secure-port={address.partition(':')[2]}",
        "--endpoint-reconciler-type=none",
        f"--tls-cert-file={keys / 'tls.crt'}",
        f"--tls-private-key-file={keys / 'tls.key'}",
        f"--token-auth-file={keys / 'tokens.csv'}",
        "--authorization-mode=RBAC",
        "--service-account-issuer=https://kubernetes.default.svc",
        f"--service-account-key-file={keys / 'accounts.key'}",
        f"--service-account-signing-key-file={keys / 'accounts.key'}",
        "--service-cluster-ip-range=10.96.0.0/16",
        "--disable-admission-plugins=ServiceAccount",
        "--enable-priority-and-fairness=false",
        "--shutdown-send-retry-after",  # Otherwise open watches delay the shutdown for a minute.
    ]
    return Service(name, argv, environment(layout) | _QUICK_GO, f"https://{address}", "/readyz")


def controllers(layout: Layout, programs: Path, cluster: str) -> Service:
    argv = [
        str(programs / "kube-controller-manager"),
        f"--kubeconfig={layout.kubeconfig(cluster)}",
        f"--controllers={','.join(f'{name}-controller' for name in _CONTROLLERS)}",
        "--leader-elect=false",
        "--secure-port=0",
        "--kube-api-qps=1000",
        "--kube-api-burst=2000",
    ]
    return Service(f"controllers-{cluster}", argv, environment(layout) | _QUICK_GO)


def nodes(layout: Layout) -> Service:
    kubeconfigs = sorted(map(str, layout.kubeconfigs.iterdir()))
    argv = [sys.executable, "-m", "helmspoke_sandbox.nodes", *kubeconfigs]
    return Service("nodes", argv, environment(layout))


def registry(layout: Layout) -> Service:
    address = free_address()
    argv = [str(layout.bin / "crane"), "registry", "serve", f"--address={address}"]
    return Service("registry", argv, environment(layout), f"http://{address}", "/v2/")


def server(layout: Layout, kind: str, root: Path) -> Service:
    address = free_address()
    port = address.partition(":")[2]
    argv = [sys.executable, "-m", "helmspoke_sandbox.servers", kind, port, str(root)]
    return Service(kind, argv, environment(layout), f"http://{address}")


def hub(
    layout: Layout, installation: Installation, kubeconfig: Path, args: Sequence[str]
) -> Service:
    sessions, enrolment = free_address(), free_address()
    flags = [
        f"--kubeconfig={kubeconfig}",
        f"--namespace={installation.hub_namespace}",
        f"--name={installation.name}",
        f"--listen={sessions}",
        f"--address={sessions}",
        f"--enroll-listen={enrolment}",
        f"--enroll-address={enrolment}",
        f"--webhook-listen={free_address()}",
    ]
    return _helmspoke_service(layout, installation.hub, "hub", [*flags, *args], "/readyz")


def agent(
    layout: Layout, installation: Installation, cluster: str, kubeconfig: Path, args: Sequence[str]
) -> Service:
    name = installation.agent(cluster)
    flags = [
        f"--kubeconfig={kubeconfig}",
        f"--namespace={installation.agent_namespace}",
        f"--token-file={layout.private(name) / 'token'}",
        f"--cache-dir={layout.private(name) / 'cache'}",
    ]
    service = _helmspoke_service(layout, name, "agent", [*flags, *args], "/healthz")
    # As in the agent's image.
    allocator = {"MALLOC_ARENA_MAX": "1", "MALLOC_MMAP_THRESHOLD_": "1048576"}
    return replace(service, env={**service.env, **allocator})


def replica(layout: Layout, original: Service, name: str, args: Sequence[str]) -> Service:
    """A second replica of a hub or an agent, with its own identity, metrics port and cache."""
    metrics = free_address()
    own = [f"--identity={name}", f"--metrics-listen={metrics}"]
    if any(arg.startswith("--cache-dir=") for arg in original.argv):
        own.append(f"--cache-dir={layout.private(name) / 'cache'}")
    if any(arg.partition("=")[0] == "--listen" for arg in args):  # It shares no port, then.
        own.append(f"--webhook-listen={free_address()}")
    argv = [*original.argv, *own, *args]
    return replace(original, name=name, argv=argv, url=f"http://{metrics}", pids=())


def _helmspoke_service(
    layout: Layout, name: str, command: str, flags: Sequence[str], health: str
) -> Service:
    metrics = free_address()
    argv = [sys.executable, "-m", "helmspoke_cli", command]
    argv += [f"--identity={name}", f"--metrics-listen={metrics}", *flags]
    settings = {
        variable: value
        for variable, value in os.environ.items()
        if variable.startswith(("HELMSPOKE_", "HELM_DRIVER")) and variable != "HELMSPOKE_TOKEN"
    }
    return Service(name, argv, {**environment(layout), **settings}, f"http://{metrics}", health)
