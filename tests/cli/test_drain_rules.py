"""The pure rules of `cluster drain` and `cluster detach`: the order, and what must stay."""

import pytest

from helmspoke_cli.retire import view
from helmspoke_cli.retire.survey import survey
from helmspoke_core.api.kinds import TARGET_CLUSTER, Key
from helmspoke_helm.manifests import helm_ownership
from tests.cli.hub_objects import NOON, item, member, release, release_set, text

WHOLE_SET = {"kind": "HelmReleaseSet", "name": "mesh"}
PRODUCES = {"produces": [{"kind": "ConfigMap", "name": "conn", "as": "db-conn"}]}
OUTPUT = {"valuesFrom": [{"kind": "HelmRelease", "name": "db", "output": "conn"}]}
COPY = {"valuesFrom": [{"kind": "ConfigMap", "name": "db-conn", "location": "Hub"}]}
FAN_IN = {"valuesFrom": [WHOLE_SET | {"output": "peer"}]}


def cluster(name="east", access="*", labels=None, account=None, **spec):
    spec = {"access": [{"namespace": access, "serviceAccount": account}], **spec}
    return item(TARGET_CLUSTER, name, spec=spec, meta={"labels": labels or {}})


def installed(name, chart="any", **fields):
    return release(
        name, history=[{"name": name, "namespace": "apps", "chartName": chart}], **fields
    )


def by(name):
    return helm_ownership(Key("apps", name))


def steps(*releases):
    return [[each.meta.key.name for each in step] for step in survey(cluster(), releases).steps]


@pytest.mark.parametrize(
    ("releases", "order"),
    [
        ([release("far", cluster="west")], []),
        (
            [release("db"), release("api", needs=["db"]), release(needs=["api"]), release("logs")],
            [["logs", "web"], ["api"], ["db"]],
        ),
        ([release("db"), release(spec=OUTPUT)], [["web"], ["db"]]),
        ([release("db", spec=PRODUCES), release(spec=COPY)], [["web"], ["db"]]),
        ([member("mesh", "east"), release(needs=[WHOLE_SET])], [["web"], ["mesh-east"]]),
        ([member("mesh", "east"), release(spec=FAN_IN)], [["web"], ["mesh-east"]]),
        ([member("mesh", "east", spec=FAN_IN)], [["mesh-east"]]),
        ([release("db", spec=PRODUCES, needs=["web"]), release(spec=COPY)], [["db"], ["web"]]),
        ([release("a", needs=["b"]), release("b", needs=["a"])], [["a", "b"]]),
        (
            [installed("a", meta=by("a")), release("db", meta=by("a")), release(needs=["db"])],
            [["web"], ["db"], ["a"]],
        ),
        (
            [installed("root"), installed("agent", "helmspoke-agent", meta=by("root"))],
            [["agent"], ["root"]],
        ),
    ],
)
def test_a_release_is_deleted_before_what_it_uses(releases, order):
    assert steps(*releases) == order


def test_what_another_cluster_depends_on_stays_with_all_that_it_needs():
    releases = [release("disk"), release("db", needs=["disk"]), release("logs", needs=["disk"])]

    found = survey(cluster(), [*releases, release(cluster="west", spec=OUTPUT)])

    assert [[each.meta.key.name for each in step] for step in found.steps] == [["logs"]]
    assert {ref.key.name: str(use) for ref, use in found.needed.items()} == {
        "db": "HelmRelease apps/web on west needs it",
        "disk": "HelmRelease apps/db on east needs it",
    }
    assert view.drain_question(found) == "Cordon east, and uninstall 1 release?"


@pytest.mark.parametrize(
    ("used", "consumer", "effect"),
    [
        (release("db", spec=PRODUCES), {"spec": COPY}, "loses ConfigMap apps/db-conn"),
        (member("mesh", "east"), {"spec": FAN_IN}, "is upgraded without this cluster's outputs"),
        (release("db", spec={"suspend": True}), {"spec": OUTPUT}, "with no updates"),
        (release("db"), {"spec": OUTPUT, "meta": {"deletionTimestamp": NOON}}, "apps/db"),
    ],
)
def test_a_consumer_that_blocks_nothing_is_still_listed(used, consumer, effect):
    found = survey(cluster(), [used, release(cluster="west", **consumer)])

    assert found.steps == [[used]]
    assert effect in text(view.drain_lines(found)).partition("CONSUMER")[2]


def test_a_release_that_deploys_the_fleet_to_the_hub_is_never_uninstalled():
    deployed = helm_ownership(Key("apps", "specs"))
    own, others = release("db", meta=deployed), release_set(meta=deployed)

    found = survey(cluster(), [installed("specs"), own], [others])

    assert found.steps == [[own]]
    said = text(view.drain_lines(found))
    assert "stays: it deploys HelmReleaseSet apps/web to the hub" in said
    assert "The Helm release apps/specs deploys some of these" in said


FAR = release(cluster="west", needs=["db"])


@pytest.mark.parametrize(
    ("releases", "staying"),
    [
        (
            [
                installed("top"),
                installed("root", meta=by("top")),
                installed("fleet", meta=by("root")),
            ],
            {"top", "root", "fleet"},
        ),
        ([installed("root"), release("db", meta=by("root")), FAR], {"root", "db"}),
        (
            [release("disk"), release("db", needs=["disk"], spec={"suspend": True}), FAR],
            {"disk", "db"},
        ),
        ([release("cni"), installed("agent", "helmspoke-agent", needs=["cni"])], {"cni", "agent"}),
        ([release("disk"), release("db", needs=["disk"], spec={"suspend": True})], set()),
    ],
)
def test_a_drain_never_uninstalls_what_deploys_or_supports_a_needed_release(releases, staying):
    found = survey(cluster(), [release("logs"), *releases], [release_set(meta=by("fleet"))])

    assert {ref.key.name for ref in found.needed} == staying


@pytest.mark.parametrize(
    ("place", "kept", "cause"),
    [
        (cluster(), release(spec={"deletionPolicy": "Orphan"}), "its deletionPolicy is Orphan"),
        (cluster(), release(spec={"suspend": True}), "it is suspended"),
        (cluster(), installed("agent", "helmspoke-agent"), "it is Helmspoke itself"),
        (cluster(access="shop"), release(), "its namespace may not deploy"),
        (
            cluster(account="apps/tenant"),
            release(spec={"serviceAccountName": "admin"}),
            "the cluster doesn't allow its serviceAccountName",
        ),
    ],
)
def test_a_drain_says_what_stays_installed(place, kept, cause):
    found = survey(place, [kept])

    assert f"stays installed: {cause}" in text(view.drain_lines(found))
    assert "uninstall 0 releases" in view.drain_question(found)


@pytest.mark.parametrize(
    ("other", "warned"),
    [
        (cluster("west"), True),
        (cluster("west", labels={"ring": "0"}, cordoned=True), True),
        (cluster("west", labels={"ring": "0"}), False),
    ],
)
def test_it_warns_if_a_wave_would_lose_its_last_cluster(other, warned):
    waves = [{"name": "canary", "clusterSelector": {"matchLabels": {"ring": "0"}}}]
    web = release_set(spec={"clusterSelector": {}, "rollout": {"waves": waves}})
    east = cluster(labels={"ring": "0"})

    said = text(view.detach_lines(survey(east, [], [web], [east, other])))

    assert ("east is the only cluster in wave canary of HelmReleaseSet apps/web" in said) == warned
