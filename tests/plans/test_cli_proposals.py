"""How files and arguments become proposals, and which mistakes stop a plan before it is sent."""

import base64

import pytest

from helmspoke_cli.plan.proposals import Files, is_stored, proposal, spec_of
from helmspoke_core.faults import UserError
from tests.cli import conftest

cli = conftest.cli

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
VERSIONS = {"HelmRelease": "helmspoke.io/v1", "TargetCluster": "helmspoke.io/v1"}


def body(kind, metadata=(), **fields):
    metadata = {"name": "web", **dict(metadata)}
    return {"apiVersion": VERSIONS.get(kind, "v1"), "kind": kind, "metadata": metadata, **fields}


def sent(*bodies, namespace="apps", namespaces=()):
    objects = Files.of(bodies, "apps").objects
    return spec_of(
        {ref: proposal(ref, each) for ref, each in objects.items()}, namespace, [*namespaces]
    )


def test_a_namespace_gets_its_own_objects_and_the_leader_the_clusters():
    bodies = [
        body("ConfigMap"),
        body("ConfigMap", {"namespace": "shop"}, data={"a": None}, binaryData={"b": "AA=="}),
        body("TargetCluster", {"namespace": "apps"}, spec={"access": []}),
    ]
    cluster = {"kind": "TargetCluster", "name": "web", "spec": {"access": []}}
    config_map = {"kind": "ConfigMap", "name": "web"}

    assert sent(*bodies) == {"objects": [config_map | {"data": {}}, cluster]}
    assert sent(*bodies, namespace="shop", namespaces=("apps", "shop")) == {
        "objects": [config_map | {"data": {"a": ""}, "binaryData": {"b": "AA=="}}],
        "namespaces": ["apps", "shop"],
    }


def test_two_different_objects_of_one_name_are_refused():
    one = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}

    assert len(Files.of([one, dict(one)], "apps").objects) == 1
    with pytest.raises(UserError, match="ConfigMap apps/a is in the files twice"):
        Files.of([one, one | {"data": {"b": "c"}}], "apps")


def test_other_kinds_are_counted_even_if_they_are_named_like_ours():
    flux = body("HelmRelease") | {"apiVersion": "helm.toolkit.fluxcd.io/v2"}

    files = Files.of([body("Service"), body("Service"), flux], "apps")

    assert not files.objects
    assert files.notes()[0].endswith(": 1 HelmRelease.helm.toolkit.fluxcd.io, 2 Service")


def test_a_null_is_dropped_from_a_typed_field_and_kept_in_values():
    spec = {"timeout": None, "dependsOn": [{"name": "db", "kind": None}], "values": {"a": None}}
    metadata = {"annotations": {LAST_APPLIED: "{}", "a": "b"}, "labels": None}

    [found] = sent(body("HelmRelease", metadata, spec=spec))["objects"]

    assert found["spec"] == {"dependsOn": [{"name": "db"}], "values": {"a": None}}
    assert found["annotations"] == {"a": "b"}


def test_of_a_secret_only_the_name_is_sent():
    secret = body("Secret", {"annotations": {"a": "b"}}, stringData={"c": "d"}, data={"e": "Zg=="})

    assert sent(secret) == {"objects": [{"kind": "Secret", "name": "web"}]}


SHARED = {"annotations": {"helmspoke.io/share-with": "*"}}
BY_HELM = {"annotations": {"meta.helm.sh/release-name": "all"}}
SECRET = body("Secret", type="Opaque", data={"a": base64.b64encode(b"one").decode()})
RELEASE = body("HelmRelease", BY_HELM, spec={"values": {"a": 1}})


@pytest.mark.parametrize(
    ("proposed", "stored", "equal"),
    [
        (body("Secret", stringData={"a": "one"}), SECRET, True),
        (body("Secret", data=SECRET["data"], stringData={"a": "two"}), SECRET, False),
        (body("Secret", SHARED, data=SECRET["data"]), SECRET, False),
        (body("Secret", data={"a": "not base64 é"}), SECRET, False),
        (body("Secret", data=["a"]), SECRET, False),
        (body("HelmRelease", spec={"values": {"a": 1}, "timeout": None}), RELEASE, True),
        (body("HelmRelease", spec={"values": {"a": True}}), RELEASE, False),
        (body("ConfigMap"), body("ConfigMap", SHARED), False),
    ],
)
def test_an_object_is_stored_if_applying_it_changes_nothing_for_a_release(proposed, stored, equal):
    [ref] = Files.of([proposed], "apps").objects

    assert is_stored(ref, proposed, stored) is equal


@pytest.mark.parametrize(
    ("args", "complaint"),
    [
        ("", "helmspoke plan --ref platform=my-branch"),
        ("--prune all", "give them with -f"),
        ("cluster/east", "give its file with -f"),
        ("--ref platform", "SOURCE=REF"),
        ("--ref platform=", "SOURCE=REF"),
        ("--ref Bucket/platform=main", "a Bucket has no ref"),
        ("--ref apps/git/platform=main", "is not [KIND/]"),
        ("-f nowhere.yaml", "nowhere.yaml: error: can't be read"),
        ("-f empty", "no Kubernetes object in empty"),
        ("-f typo.yaml", "typo.yaml:4: error: ConfigMap web: dta"),
        ("-f secret.yaml", "secret.yaml:3: error: Secret: metadata.name"),
    ],
)
def test_a_mistake_stops_the_plan_before_the_hub_is_asked(
    cli, tmp_path, monkeypatch, args, complaint
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty").mkdir()
    (tmp_path / "typo.yaml").write_text(
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: web}\ndta:"
    )
    (tmp_path / "secret.yaml").write_text("apiVersion: v1\nkind: Secret\nmetadata: {}")

    done = cli("plan", *args.split(), code=1)

    assert complaint in done.err
    assert not done.out
