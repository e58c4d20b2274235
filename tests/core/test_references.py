"""What a release refers to, and when its stored status counts as Ready."""

import pytest

from helmspoke_core.api import names
from helmspoke_core.api.kinds import HELM_RELEASE, Key, Meta
from helmspoke_core.api.references import (
    SourceUse,
    dependencies_of,
    membership_of,
    source_secrets,
    source_uses,
)
from helmspoke_core.api.release import ReleaseSpec, SourceKey
from helmspoke_core.api.sources import SOURCE_SPECS
from helmspoke_core.api.status import counts_as_ready, current_condition

CHARTS = SourceKey("HelmRepository", Key("shared", "charts"))
GIT = SourceKey("GitRepository", Key("apps", "config"))
OCI = SourceKey("OCIRepository", Key("apps", "web"))


def named(source):
    return {"kind": source.kind, **source.key._asdict()}


def chart(source, **more):
    return {"chart": {"spec": {"chart": "web", "sourceRef": named(source), **more}}}


def spec(**fields):
    default = {} if "chart" in fields else {"chartRef": {"kind": OCI.kind, "name": "web"}}
    return ReleaseSpec.model_validate({"cluster": "east", **default, **fields})


def output(release, name):
    return {"kind": "HelmRelease", "name": release, "output": name}


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, []),
        ({"dependsOn": [{"name": "db"}, {"name": "db"}]}, [("HelmRelease apps/db", [])]),
        (
            {"dependsOn": [{"name": "mesh", "namespace": "infra", "kind": "HelmReleaseSet"}]},
            [("HelmReleaseSet infra/mesh", [])],
        ),
        ({"valuesFrom": [{"kind": "Secret", "name": "db", "location": "Hub"}]}, []),
        (
            {
                "valuesFrom": [output("ca", "root"), *(output("db", each) for each in "aba")],
                "dependsOn": [{"name": "db"}],
            },
            [("HelmRelease apps/db", ["a", "b"]), ("HelmRelease apps/ca", ["root"])],
        ),
    ],
)
def test_dependencies_are_what_is_named_and_then_what_is_read(fields, expected):
    found = dependencies_of(spec(**fields), "apps")

    assert [(str(ref), outputs) for ref, outputs in found.items()] == expected


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, [SourceUse(OCI)]),
        (chart(CHARTS, version="1.x"), [SourceUse(CHARTS, "web", "1.x")]),
        (chart(CHARTS, version=""), [SourceUse(CHARTS, "web", "*")]),
        (chart(GIT, version="1.x", interval="5m"), [SourceUse(GIT, interval="5m")]),
        (
            {"valuesRef": [named(GIT) | {"optional": True}, named(OCI)]},
            [SourceUse(OCI), SourceUse(GIT, optional=True), SourceUse(OCI)],
        ),
        (
            chart(GIT) | {"valuesRef": [named(GIT)], "pins": [named(GIT) | {"revision": "abc"}]},
            [SourceUse(GIT, pin="abc")] * 2,
        ),
    ],
)
def test_the_charts_source_comes_before_those_of_values(fields, expected):
    assert source_uses(spec(**fields), "apps") == expected


SIGNED = chart(CHARTS, verify={"secretRef": {"name": "cosign"}})


@pytest.mark.parametrize(
    ("fields", "source", "source_fields", "expected"),
    [
        ({}, OCI, {}, {}),
        (
            {},
            OCI,
            {
                "secretRef": {"name": "a"},
                "certSecretRef": {"name": "b"},
                "proxySecretRef": {"name": "c"},
                "verify": {"secretRef": {"name": "d"}},
            },
            {"auth": "apps/a", "cert": "apps/b", "proxy": "apps/c", "verify": "apps/d"},
        ),
        (
            SIGNED,
            CHARTS,
            {"secretRef": {"name": "a"}},
            {"auth": "shared/a", "verify": "apps/cosign"},
        ),
        (SIGNED, OCI, {}, {}),
    ],
)
def test_a_secret_is_beside_the_object_that_names_it(fields, source, source_fields, expected):
    source_spec = SOURCE_SPECS[source.kind].model_validate({"url": "oci://a/b", **source_fields})

    found = source_secrets(spec(**fields), "apps", source, source_spec)

    assert {role: f"{s.hub_namespace}/{s.ref.name}" for role, s in found.items()} == expected


LONG = "c" * 253


@pytest.mark.parametrize(
    ("name", "label", "cluster", "member"),
    [
        pytest.param("web-east", "web", "east", "east", id="a child"),
        pytest.param(names.child_name("web", LONG), "web", LONG, LONG, id="a shortened name"),
        pytest.param("web-east", "web", None, "east", id="a child with an unreadable spec"),
        pytest.param("web-east", None, "east", None, id="no label"),
        pytest.param("web-east", "", "east", None, id="an empty label"),
        pytest.param("my-copy", "web", "east", None, id="a copy of a child"),
        pytest.param("my-copy", "web", None, None, id="a copy with an unreadable spec"),
        pytest.param("web-east", "web", "west", None, id="the name of another cluster's child"),
    ],
)
def test_a_child_has_its_sets_label_and_the_name_that_the_set_gives(name, label, cluster, member):
    labels = {} if label is None else {names.SET: label}
    meta = Meta.of(HELM_RELEASE.body(Key("apps", name), {"labels": labels}))

    assert membership_of(meta, cluster) == (member and (Key("apps", "web"), member))


def status(holds, reason="Any", *, seen=2, condition_seen=2, **more):
    ready = {"type": "Ready", "status": holds, "reason": reason}
    conditions = [ready | {"observedGeneration": condition_seen}]
    return {"observedGeneration": seen, "conditions": conditions, **more}


@pytest.mark.parametrize(
    ("stored", "current", "counts"),
    [
        ({}, False, False),
        ({"observedGeneration": 2}, False, False),
        (status("True"), True, True),
        (status("True", seen=1), False, False),
        (status("True", condition_seen=1), False, False),
        (status("False", readyDigest="a"), True, False),
        (status("Unknown", "ClusterOffline"), True, False),
        (status("Unknown", "ClusterOffline", readyDigest="a"), True, True),
        (status("Unknown", "ClusterOffline", readyDigest="a", seen=1), False, False),
    ],
)
def test_only_the_status_of_the_current_generation_counts(stored, current, counts):
    assert (current_condition(stored, 2) is not None) == current
    assert counts_as_ready(stored, 2) == counts
