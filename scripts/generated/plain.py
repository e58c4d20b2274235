"""Generates plain YAML for `kubectl apply -k`, by rendering the charts with default values."""

import subprocess

import yaml

from generated import ROOT, Files
from helmspoke_agent.settings import DEFAULT_NAMESPACE as AGENT_NAMESPACE
from helmspoke_hub.settings import DEFAULT_NAMESPACE as HUB_NAMESPACE
from helmspoke_sandbox.programs import ensure

_MANIFESTS = ROOT / "manifests"


def files() -> Files:
    without_crds = ["--set=crds.install=false,userRoles.install=true"]
    yield from _folder("hub", HUB_NAMESPACE, without_crds, ["../../crds"])
    yield from _folder("agent", AGENT_NAMESPACE, [], [])


def _folder(chart: str, namespace: str, flags: list[str], bases: list[str]) -> Files:
    helm = [ensure("tools") / "helm", "template", f"helmspoke-{chart}", _MANIFESTS / chart]
    # Leave out hooks: kubectl would run them at once, even one that is meant for an uninstall.
    options = [f"--namespace={namespace}", "--no-hooks", *flags]
    done = subprocess.run([*helm, *options], capture_output=True)
    if done.returncode:
        raise SystemExit(done.stderr.decode())
    metadata = {"name": namespace, "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}
    objects = [
        {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata},
        *filter(None, yaml.safe_load_all(done.stdout)),
    ]
    notice = f"# Generated from the chart in manifests/{chart} by `make generate`.\n"
    folder = _MANIFESTS / "plain" / chart
    yield folder / f"{chart}.yaml", notice + yaml.safe_dump_all(objects, sort_keys=False, width=200)
    resources = {"resources": [*bases, f"{chart}.yaml"]}
    yield folder / "kustomization.yaml", notice + yaml.safe_dump(resources)
