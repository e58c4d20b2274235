"""How `migrate flux` reads and writes files."""

import json
import random

import pytest
import yaml

from helmspoke_cli.migrate import flux_input
from helmspoke_cli.yaml_text import dump, dump_all
from helmspoke_helm.values import parse_values
from tests.cli.flux_objects import GIT, SHOP, release, source


def objects_of(done):
    return {body["metadata"]["name"]: body for _, body in flux_input.objects_in(done.out, "stdout")}


def test_files_are_read_as_kubernetes_reads_them_and_no_string_is_retyped(cli):
    done = cli("migrate", "flux", "-f", SHOP, "--cluster", "east")
    objects = objects_of(done)
    assert objects["db"]["spec"]["values"] == {
        "pin": "0089",
        "build": "12e3",
        "answer": "y",
        "backupAt": "10:30:00",
        "since": "2031-04-05",
        "mode": 416,
        "motd": "Grüße aus Zürich\nsecond line\n",
    }
    assert objects["db"]["metadata"]["labels"] == {"team": "storage"}
    assert objects["web"]["spec"]["valuesYAML"] == "replicas: 2\nlimits:\n  cpu: null\n"
    assert "history from namespace shop to data" in done.err


def test_any_string_survives_being_written():
    pieces = [*"0189.eE_-+:#xoyn~<= \t\n\r\"'\\", "null", "on", "---", "...", "\x85", "\u2028"]
    pieces += ["😀", "\ufeff", "\xa0", "\x1b", "2031-04-05", ".inf"]
    rng = random.Random(7)
    texts = ["".join(rng.choices(pieces, k=rng.randint(0, 4))) for _ in range(3000)]
    values = {text: [text] for text in texts}
    assert parse_values(dump(values).encode(), "dump") == values
    assert yaml.load(dump(values), yaml.CSafeLoader) == values


@pytest.mark.parametrize(
    "encoded",
    [
        lambda objects: dump_all(objects).replace("\n", "\r\n").encode("utf-16"),
        lambda objects: dump({"apiVersion": "v1", "kind": "List", "items": objects}).encode(),
        lambda objects: "\n".join(json.dumps(each, indent=2) for each in objects).encode(),
    ],
    ids=["windows", "list", "json-stream"],
)
def test_a_folder_is_read_in_every_form_that_tools_write(cli, tmp_path, encoded):
    (tmp_path / "apps.yaml").write_bytes(encoded([source(), release(), source(GIT, "unused")]))
    (tmp_path / "template.yaml").write_text("{{ if .Values.x }}: [")
    (tmp_path / "kustomization.yaml").write_text("resources: [apps.yaml]")
    done = cli("migrate", "flux", tmp_path, "--cluster=east")
    assert list(objects_of(done)) == ["charts", "web"]


SYNC = {
    "apiVersion": "kustomize.toolkit.fluxcd.io/v1",
    "kind": "Kustomization",
    "spec": {"targetNamespace": "elsewhere"},
}


@pytest.mark.parametrize(
    ("files", "complaint"),
    [
        ({"a.yaml": dump_all([source(), release()]) + "\tx: 1"}, "a.yaml, line 23"),
        ({"a.yaml": dump_all([release(), release(interval="1m")])}, "is both in"),
        ({"a.yaml": dump(release(namespace=None))}, "give it with -n"),
        ({"a.yaml": dump(release() | {"apiVersion": "helm.fluxcd.io/v1"})}, "not a HelmRelease of"),
        ({"a.yaml": dump(release() | {"kind": None})}, "both apiVersion and kind"),
        ({"a.yaml": dump(release() | {"metadata": []})}, "metadata.name"),
        ({"a.yaml": dump(release()), "kustomization.yaml": "namespace: x"}, "kustomize build"),
        ({"a.yaml": dump(release()), "kustomization.yaml": "resources: [b.yaml]"}, "not list"),
        ({"a.yaml": dump(release()), "sync.yaml": dump(SYNC)}, "flux build kustomization"),
        ({"a.yaml": "kind: ConfigMap\napiVersion: v1"}, "found no HelmRelease"),
    ],
)
def test_input_that_could_be_misread_is_refused(cli, tmp_path, files, complaint):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    for paths in [tmp_path], sorted(tmp_path.iterdir()):
        done = cli("migrate", "flux", *paths, "--cluster=east", code=1)
        assert complaint in done.err
        assert done.out == ""
