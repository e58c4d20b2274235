"""Small Flux repositories, as test input."""

import json

from helmspoke_cli.yaml_text import dump, dump_all
from helmspoke_sandbox.publish import write_files
from tests.cli.flux_objects import GIT, release, source

FLUX = "flux-system"
WEB = dump_all([source(), release()])


def sync(name="apps", path="./apps", origin=FLUX, namespace=FLUX, **spec):
    """A Flux Kustomization."""
    ref = {"kind": GIT, "name": origin}
    return {
        "apiVersion": "kustomize.toolkit.fluxcd.io/v1",
        "kind": "Kustomization",
        "metadata": {"name": name, "namespace": namespace},
        "spec": {"interval": "1h", "prune": True, "path": path, "sourceRef": ref, **spec},
    }


def git(name=FLUX, url="https://git.example/fleet", branch="main", **spec):
    return source(GIT, name, FLUX, url=url, ref={"branch": branch}, **spec)


def bootstrap(folder="clusters/east", **spec):
    """The files that `flux bootstrap` writes, without the controllers."""
    return {
        f"{folder}/{FLUX}/gotk-sync.yaml": [git(**spec), sync(FLUX, f"./{folder}")],
        f"{folder}/{FLUX}/kustomization.yaml": {"resources": ["gotk-sync.yaml"]},
    }


def holder(kind, name, namespace=FLUX, **fields):
    """A ConfigMap or a Secret."""
    metadata = {"name": name, "namespace": namespace}
    return {"apiVersion": "v1", "kind": kind, "metadata": metadata, **fields}


def setting(path, value, kind="HelmRelease", **target):
    """An entry of `patches` that sets one field."""
    patch = json.dumps([{"op": "add", "path": path, "value": value}])
    return {"target": {"kind": kind, **target}, "patch": patch}


def with_values(text):
    """A source and a release, whose values are this YAML text exactly."""
    return WEB + "  values:\n" + "".join(f"    {line}\n" for line in text.splitlines())


def write(folder, files):
    """Write files. A map is one YAML document, and a list is several."""
    forms = {dict: dump, list: dump_all}
    texts = {name: forms.get(type(body), lambda same: same)(body) for name, body in files.items()}
    return write_files(folder, texts)


class Migration:
    """The result of `migrate flux`."""

    def __init__(self, cli, *args, code=0, cluster="east"):
        done = cli("migrate", "flux", *args, f"--cluster={cluster}", "-o", "json", code=code)
        self.objects = json.loads(done.out)["items"] if done.out else []
        self.said = " ".join(done.err.partition("In this order")[0].split())
        releases = [each for each in self.objects if each["kind"] == "HelmRelease"]
        self.specs = {each["metadata"]["name"]: each["spec"] for each in releases}
        self.values = {name: spec.get("values") for name, spec in self.specs.items()}
        self.suspended = [name for name, spec in self.specs.items() if spec.get("suspend")]
