"""The read model, over objects in memory of which a user may read only some."""

import sys

import pytest

from helmspoke_core.api.kinds import TARGET_CLUSTER, Key, Ref
from helmspoke_core.fleet.diagnosis import Retry, next_retry, remedy
from helmspoke_core.fleet.graph import build_graph
from helmspoke_core.fleet.objects import command_argument
from helmspoke_core.fleet.reader import blocker_chain, with_dependencies
from tests.cli.hub_objects import Cached, item, member, release, release_set
from tests.harness import run


def states(objects):
    return [f"{each.meta.key.name}:{each.state}" for each in objects]


WEB = release("web", "DependencyNotReady", needs=["api"])
FLEET = [
    WEB,
    release("api", "DependencyNotReady", needs=[{"kind": "HelmReleaseSet", "name": "db"}]),
    release_set("db", "ClusterOffline"),
    member("db", "east"),
    member("db", "west", "ClusterOffline"),
    item(TARGET_CLUSTER, "west", "NotEnrolled"),
]
WAITING = ["web:DependencyNotReady", "api:DependencyNotReady"]
OFFLINE = [*WAITING, "db:ClusterOffline", "db-west:ClusterOffline"]


@pytest.mark.parametrize(
    ("hidden", "chain"),
    [
        ([], [*OFFLINE, "west:NotEnrolled"]),
        (["west"], OFFLINE),
        (["db"], [*WAITING, "db:Forbidden"]),
    ],
)
async def test_a_chain_goes_as_far_as_the_user_may_read(hidden, chain):
    assert states(await blocker_chain(Cached(FLEET, hidden), WEB)) == chain


async def test_a_chain_ends_where_it_would_repeat():
    api = release("api", "DependencyNotReady", needs=["web"])

    assert states(await blocker_chain(Cached([WEB, api]), WEB)) == WAITING


async def test_a_graph_shows_nothing_beyond_an_object_that_the_user_may_not_read():
    graph = build_graph(await with_dependencies(Cached(FLEET, ["api"]), [WEB]))

    assert states(graph.nodes.values()) == ["api:Forbidden", "web:DependencyNotReady"]


def test_a_release_that_only_has_a_sets_label_is_not_its_child():
    copy = release("copy", "InvalidSpec", meta={"labels": {"helmspoke.io/set": "web"}})

    graph = build_graph([release_set("web"), member("web", "east"), copy])

    assert states(graph.nodes.values()) == ["copy:InvalidSpec", "web:Ready"]
    assert remedy(copy).endswith("helmreleases.helmspoke.io copy")


def test_a_templates_dependencies_are_those_that_all_clusters_share():
    template = {
        "dependsOn": [{"name": "db-${cluster.name}"}, {"name": "ca", "fromANewerHub": True}],
        "valuesFrom": [{"kind": "HelmRelease", "name": "dns", "output": "${cluster.name}"}],
    }

    found = release_set(spec={"template": {"spec": template}}).dependencies

    assert {ref.key.name: read for ref, read in found.items()} == {
        "ca": [],
        "dns": ["${cluster.name}"],
    }


@pytest.mark.parametrize(
    ("cause", "retry"),
    [
        (release(), Retry.NOT_NEEDED),
        (release(reason="DependencyNotReady"), Retry.NOT_NEEDED),
        (release(reason="Suspended"), Retry.NOT_NEEDED),
        (release(reason="AgentTooOld", stalled="AgentTooOld"), Retry.NEVER),
        (release(reason="UpgradeFailed", nextRetry="2030-01-01T12:05:40Z"), Retry.SCHEDULED),
        (release(reason="ArtifactFailed"), Retry.WITHIN_A_MINUTE),
        (release(reason="ValuesError"), Retry.ON_CHANGE),
    ],
)
def test_when_an_object_is_tried_again(cause, retry):
    assert next_retry(cause) is retry


@pytest.mark.parametrize(
    ("kind", "namespace", "argument"),
    [
        ("HelmRelease", "apps", "-n apps a"),
        ("HelmReleaseSet", "apps", "-n apps set/a"),
        ("TargetCluster", "", "cluster/a"),
        ("GitRepository", "apps", "-n apps gitrepository/a"),
    ],
)
def test_how_a_command_names_an_object(kind, namespace, argument):
    assert command_argument(Ref(kind, Key(namespace, "a"))) == argument


def test_the_read_model_loads_no_terminal_library():
    modules = "changes, diagnosis, graph, objects, reader, summaries"
    code = f"import sys; from helmspoke_core.fleet import {modules}; print(*sys.modules)"

    loaded = set(run(sys.executable, "-c", code).stdout.split())

    assert "helmspoke_core.fleet.reader" in loaded
    assert not loaded & {"typer", "rich", "click", "helmspoke_cli"}
