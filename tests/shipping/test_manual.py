"""A real API server accepts each manifest in the manual, and the charts each values file."""

import json
import re

import pytest
import yaml

from helmspoke_sandbox.publish import write_files
from helmspoke_sandbox.rest import ApiError
from helmspoke_sandbox.shipped import MANIFESTS
from tests.harness import Client, eventually, run
from tests.shipping.pages import PAGES, ROOT, named_files, yaml_blocks

# Other projects' kinds, for which the sandbox has no CRDs, and Chart.yaml.
FOREIGN = re.compile(r"(fluxcd\.io|cert-manager\.io|kustomize\.config\.k8s\.io)/|^v2$")
TEMPLATE = re.compile(r"\{\{-? *[.$a-z]")
VARIABLE = r"\$(?:\{[A-Z_]+\}|[A-Z_]+)"
DRY_RUN = {"dryRun": "All", "fieldValidation": "Strict", "fieldManager": "manual", "force": "true"}


def manifests(blocks):
    texts = (text for text in blocks if "apiVersion:" in text and not TEMPLATE.search(text))
    documents = (each for text in texts for each in re.split(r"^---.*\n", text, flags=re.M))
    parsed = (yaml.safe_load(filled_in(document)) for document in documents)
    whole = (each for each in parsed if isinstance(each, dict) and "apiVersion" in each)
    return [each for each in whole if not FOREIGN.search(each["apiVersion"])]


def completed(blocks):
    """A block that has only a `spec` is part of a release, or of a set if its fields are."""
    release = {"chart": {"spec": {"chart": "a", "sourceRef": {"kind": "Bucket", "name": "a"}}}}
    for spec in (yaml.safe_load(text)["spec"] for text in blocks if text.startswith("spec:")):
        if spec.keys() & {"clusterSelector", "template", "overrides", "rollout", "paused"}:
            kind, rest = "HelmReleaseSet", {"clusterSelector": {}, "template": {"spec": release}}
        else:
            kind, rest = "HelmRelease", {"cluster": "a", **({} if "chartRef" in spec else release)}
        yield {"apiVersion": "helmspoke.io/v1", "kind": kind, "spec": rest | spec}


def filled_in(document):
    """A shell variable stands for a name or, where it begins a URL, for a server's address."""
    scheme = "oci" if "\nkind: OCIRepository" in document else "https"
    document = re.sub(rf'(url: "?){VARIABLE}', rf"\1{scheme}://example.com/a", document)
    return re.sub(VARIABLE, "example", document)


def refusals(cluster, documents):
    """What the server says against each, as if it were in the client's namespace."""
    found = []
    for document in documents:
        metadata = {k: v for k, v in document.get("metadata", {}).items() if k != "namespace"}
        metadata.setdefault("name", "unnamed")
        kind = f"{document['kind']}.{document['apiVersion'].rpartition('/')[0]}".rstrip(".")
        body = json.loads(json.dumps(document | {"metadata": metadata}, default=str))
        try:
            path = cluster.path(kind, metadata["name"])
            cluster.request("PATCH", path, body, DRY_RUN, "application/apply-patch+yaml")
        except ApiError as error:
            found.append(f"{document['kind']} {metadata['name']}: {error.message}")
    return found


def test_every_manifest_in_the_manual_and_the_examples_is_valid(fleet):
    blocks = {page: yaml_blocks(page) for page in PAGES}
    by_file = {page: [*manifests(found), *completed(found)] for page, found in blocks.items()}
    by_file |= {f: manifests([f.read_text()]) for f in ROOT.glob("examples/**/manifests/*.yaml")}

    refused = {str(path): refusals(fleet.hub, documents) for path, documents in by_file.items()}

    assert {path: problems for path, problems in refused.items() if problems} == {}
    assert len(by_file[ROOT / "docs" / "install.md"]) == 2


@pytest.mark.parametrize(
    ("right", "wrong", "complaint"),
    [
        ("createNamespace:", "createNamespaces:", "createNamespaces"),
        ("cluster: east", "cluster: east\n  storageNamespace: a", "is not supported"),
        ("helmspoke.io/v1\nkind: HelmRelease", "helmspoke.io/v2\nkind: HelmRelease", "/v2"),
    ],
)
def test_a_slip_in_a_page_would_be_found(fleet, right, wrong, complaint):
    blocks = [block.replace(right, wrong) for block in yaml_blocks(ROOT / "docs" / "install.md")]
    (refusal,) = refusals(fleet.hub, manifests(blocks))
    assert complaint in refusal


@pytest.mark.parametrize("chart", ["hub", "agent"])
def test_the_charts_take_the_manuals_values(tools, chart):
    files = named_files(f"{chart}-values.yaml")
    for _, values in files:
        run("helm", "template", MANIFESTS / chart, "-f-", stdin=values)
    assert files


def test_the_plain_manifests_install_through_the_manuals_overlays(sandbox, tmp_path):
    write_files(tmp_path, dict(named_files(r"my-\w+/kustomization.yaml")))
    (tmp_path / "manifests").symlink_to(MANIFESTS)
    sandbox.add_cluster("plain")
    try:
        hub = Client(sandbox.layout, "plain", "helmspoke-system")
        agent = hub.within("helmspoke-agent")
        hub.kubectl("apply", "--validate=strict", "-k", tmp_path / "my-hub")
        agent.kubectl("apply", "--validate=strict", "-k", tmp_path / "my-agent")

        # Their namespaces enforce the restricted level, so a Pod exists only if it meets that.
        pods = [eventually(lambda home=home: home.list("Pod"))[0] for home in (hub, agent)]
        containers = [pod["spec"]["containers"][0] for pod in pods]
        assert all(each["image"].startswith("registry.example.com/") for each in containers)
        assert containers[0]["args"][-1] == "--enroll-address=hub.example.com:8444"
        assert hub.list("Job") == []  # The chart's hook for an uninstall must not run now.
        assert hub.get("Service", "helmspoke-hub")["spec"]["type"] == "LoadBalancer"
        assert len(hub.list("CustomResourceDefinition")) == len(list(MANIFESTS.glob("crds/*.yaml")))
    finally:
        sandbox.remove_cluster("plain")
