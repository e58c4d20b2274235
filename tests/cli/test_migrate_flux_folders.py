"""How `migrate flux` reads files for which it knows no Flux Kustomization."""

import io
import sys

import pytest

from helmspoke_cli.yaml_text import dump, dump_all
from tests.cli.flux_objects import GIT, OCI, chart, release, source
from tests.cli.migrate_repositories import WEB, Migration, sync, with_values, write

pytestmark = pytest.mark.usefixtures("tools")

WORDS = with_values("cache: off\nat: {n: 1}\nbase: &b {port: 1}\nown: {port: 2, <<: *b}")
LISTED = {"kustomization.yaml": {"resources": ["web.yaml"]}}
NOT_THROUGH_FLUX = "may not have been through Flux"


@pytest.fixture
def migrate(cli, tmp_path):
    def run(files, *args, start=".", **options):
        return Migration(cli, write(tmp_path, files) / start, *args, **options)

    return run


@pytest.mark.parametrize("start", [".", "web.yaml"])
def test_a_file_that_a_kustomization_lists_is_read_as_kustomize_reads_it(migrate, start):
    done = migrate(LISTED | {"web.yaml": WORDS}, start=start)
    base = {"port": 1}
    assert done.values["web"] == {"cache": "off", "at": {"n": 1}, "base": base, "own": {"port": 2}}
    assert NOT_THROUGH_FLUX in done.said


def test_in_any_other_file_what_kustomize_would_read_differently_is_named(migrate):
    done = migrate({"web.yaml": WORDS})
    assert done.values["web"]["cache"] is False
    assert "spec.values.cache, spec.values.at.n, spec.values.own.<<: read as kubectl" in done.said


def test_without_kustomize_a_plain_list_of_files_is_still_read(migrate, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert migrate(LISTED | {"web.yaml": WEB}).suspended == []
    assert migrate(LISTED | {"web.yaml": WORDS}, code=3).suspended == ["web"]
    changing = {"kustomization.yaml": {"resources": ["web.yaml"], "namespace": "b"}}
    assert "nor kubectl was found" in migrate(changing, code=1).said


def test_a_file_that_is_named_alone_gets_its_generators_hash(migrate):
    reference = {"kind": "ConfigMap", "fieldSpecs": [{"path": "spec/valuesFrom/name"}]}
    files = {
        "app/web.yaml": release(valuesFrom=[{"kind": "ConfigMap", "name": "site"}]),
        "others.yaml": [source(), source(GIT), release("db")],
        "names.yaml": {"nameReference": [reference]},
        "kustomization.yaml": {
            "namespace": "apps",
            "resources": ["app/web.yaml", "others.yaml"],
            "configMapGenerator": [{"name": "site", "literals": ["values.yaml=a: b"]}],
            "configurations": ["names.yaml"],
        },
    }
    done = migrate(files, start="app/web.yaml")
    assert [each["metadata"]["name"] for each in done.objects] == ["charts", "web"]
    name = done.specs["web"]["valuesFrom"][0]["name"]
    assert (name[:5], len(name)) == ("site-", 15)
    assert f"names ConfigMap {name} after its content" in done.said


def test_an_overlay_is_built_and_its_base_is_not_converted_as_well(migrate):
    patch = {"patch": dump(release() | {"spec": {"values": {"a": 1}}})}
    files = {
        "base/web.yaml": WEB,
        "base/off.yaml": release("off"),
        "base/kustomization.yaml": LISTED["kustomization.yaml"],
        "east/kustomization.yaml": {"resources": ["../base"], "patches": [patch]},
    }
    assert migrate(files, start="east").values == {"web": {"a": 1}}
    done = migrate(files)
    assert done.values == {"web": {"a": 1}}
    assert "off.yaml - it is not converted" in done.said


BUILT = {"kustomize.toolkit.fluxcd.io/name": "apps"}


@pytest.mark.parametrize(
    ("text", "labels", "flags", "written", "code", "words"),
    [
        ("${HOME}", {}, [], "${HOME}", 3, "pass --literal"),
        ("${HOME} $${1}", {}, ["--literal"], "${HOME} $${1}", 0, ""),
        ("${HOME} $${1}", BUILT, [], "${HOME} $${1}", 0, "kept as text"),
        ("$${1} $${HOME} $$", {}, [], "${1} ${HOME} $", 0, "each $$ is written as $"),
        ("pa$$word", {}, [], "pa$$word", 0, "$$ is kept"),
    ],
)
def test_a_dollar_is_read_as_flux_would(migrate, text, labels, flags, written, code, words):
    body = release(values={"a": text})
    body["metadata"]["labels"] = labels
    done = migrate({"web.yaml": [source(), body]}, *flags, code=code)
    assert done.values == {"web": {"a": written}}
    assert words in done.said
    assert (NOT_THROUGH_FLUX in done.said) is not bool(labels)


def test_a_kustomization_on_standard_input_is_said_not_to_be_followed(cli, monkeypatch):
    text = dump_all([source(), release(), sync()])
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    done = Migration(cli, "-f", "-")
    assert "Kustomization flux-system/apps - it is not followed" in done.said


def test_objects_saved_from_a_cluster_are_taken_as_they_are(migrate):
    saved = [each | {"status": {"a": 1}} for each in (source(), release(), sync(namePrefix="a"))]
    assert migrate({"all.yaml": saved}).said == "Wrote 1 HelmRepository, 1 HelmRelease."


@pytest.mark.parametrize(("spec", "suspended"), [({}, []), ({"targetNamespace": "b"}, ["web"])])
def test_a_folder_that_was_copied_out_of_its_repository_is_still_read(migrate, spec, suspended):
    done = migrate(
        {"ks.yaml": sync(path="./far/app", **spec), "app/web.yaml": WEB}, code=3 if suspended else 0
    )
    assert (list(done.specs), done.suspended) == (["web"], suspended)
    assert "its path ./far/app does not exist" in done.said


DB, TEMPLATE = release("db"), dump(release("db")).replace("name: db", "name: {{ .Release.Name }}")
UNUSABLE = {
    "template of the chart": {"c/Chart.yaml": "name: c", "c/templates/db.yaml": TEMPLATE},
    "it is a template, not YAML": {"db.yaml": TEMPLATE},
    "indent with spaces": {"db.yaml": dump(DB) + "\ta: b"},
    "save it as UTF-8": {"db.yaml": dump(DB).encode() + b"# \xe9"},
    "write HelmRelease": {"db.yaml": DB | {"kind": "Helmrelease"}},
    "write HelmRepository": {"db.yaml": source() | {"kind": "HelmRepositry"}},
    "write Kustomization": {"db.yaml": sync() | {"kind": "Kustomisation"}},
    "is in source.toolkit.fluxcd.io": {"db.yaml": DB | {"kind": GIT}},
    "correct its apiVersion": {"db.yaml": source() | {"apiVersion": "source.fluxcd.io/v1"}},
    "give it with -n": {"db.yaml": release("db", None)},
    "If it is a patch": {"db.yaml": DB | {"spec": {"chart": {"spec": {"version": "3"}}}}},
    "is both in": {"db.yaml": [DB, release("db", timeout="1m")]},
    "kustomize says": {
        "db/db.yaml": DB,
        "db/kustomization.yaml": {"resources": ["db.yaml"], "patches": [{"patch": "x"}]},
    },
    "db/kustomization.yaml, line 1": {"db/db.yaml": DB, "db/kustomization.yaml": "resources: ["},
    "this ResourceSet": {
        "db.yaml": {
            "apiVersion": "fluxcd.controlplane.io/v1",
            "kind": "ResourceSet",
            "spec": {"resources": [DB]},
        }
    },
}


@pytest.mark.parametrize("cause", UNUSABLE)
def test_what_cannot_be_used_is_named_and_the_rest_is_converted(migrate, cause):
    done = migrate({"web.yaml": WEB} | UNUSABLE[cause], code=3)
    assert (list(done.specs), done.suspended) == (["web"], [])
    assert cause in done.said


def test_a_patch_that_nothing_applied_suspends_its_release(migrate):
    done = migrate({"a.yaml": release() | {"spec": {"values": {"a": 1}}}, "b.yaml": WEB}, code=3)
    assert done.suspended == ["web"]
    assert "a.yaml, line 1 looks like a patch of it" in done.said


def test_a_source_with_no_namespace_goes_where_its_release_looks_for_it(migrate):
    ref = {"kind": OCI, "name": "charts", "namespace": "ops"}
    objects = [source(OCI, namespace=None), release(namespace=None, chart=None, chartRef=ref)]
    done = migrate({"web.yaml": objects}, "-n", "apps")
    assert [each["metadata"]["namespace"] for each in done.objects] == ["ops", "apps"]
    assert "names no namespace" in done.said


def test_a_source_of_the_same_name_elsewhere_is_suggested(migrate):
    done = migrate({"web.yaml": [source(namespace="ops"), release()]}, code=3)
    assert "If it is meant to be HelmRepository ops/charts" in done.said


@pytest.mark.parametrize(
    ("kind", "given", "kept", "words"),
    [
        (GIT, {"provider": "github", "secretRef": {"name": "app"}}, ["provider"], ""),
        (GIT, {"provider": "generic", "serviceAccountName": "a"}, [], ""),
        ("Bucket", {"provider": "gcp"}, ["provider"], "identity of source-controller"),
        (
            GIT,
            {"provider": "azure", "serviceAccountName": "a"},
            ["provider", "serviceAccountName"],
            "target namespace",
        ),
        ("HelmRepository", {"provider": "aws"}, [], ""),
    ],
)
def test_a_cloud_identity_is_carried_over(migrate, kind, given, kept, words):
    done = migrate({"web.yaml": [source(kind, **given), release(chart=chart(kind))]})
    spec = done.objects[0]["spec"]
    fields = {name: spec[name] for name in ("provider", "serviceAccountName") if name in spec}
    assert fields == {name: given[name] for name in kept}
    assert words in done.said
